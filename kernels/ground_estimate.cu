// The ground's plane. src/stages/ground/estimate.rs is the specification.
#include "ground.cuh"

#define COLUMNS 64
#define ROWS 48
#define TRIALS 512
#define REFITS 3
#define MISSING (-1)
#define LEVELS ((float)LEVELS_PER_PIXEL)
#define LEAST_PARALLAX_PX 2.0f
#define TOLERANCE_PX 0.4f
#define TOLERANCE_SHARE 0.012f
#define BEHIND 5.0f
#define REACH_COLUMNS 16
#define REACH_ROWS 8
#define LEAST_AREA 24
#define EDGE_LEVELS (4 * LEVELS_PER_PIXEL)
#define BEND_PER_SIGMA 1.95f
#define ALL_WEIGHT (COLUMNS * ROWS * 5 / 2)
#define LEAST_SUPPORT (ALL_WEIGHT / 40)
#define TRIAL_THREADS (4 * WARP)

typedef long long i64;

struct Search {
    int first_x, first_y, stride_x, stride_y;
    Vec3 up;
    float least_cosine, lowest, highest, mounted_height;
};

struct Trial {
    Vec3 plane;
    int score;
};

INLINE int warp_sum(int value) {
#if AMPERE
    return __reduce_add_sync(ALL_LANES, value);
#else
    for (int gap = WARP / 2; gap > 0; gap /= 2) value += __shfl_xor_sync(ALL_LANES, value, gap);
    return value;
#endif
}

KERNEL void ground_samples(Setup setup, Search search, Plane<Match> matches, Plane<i16> samples) {
    int column = thread_x(), row = thread_y();
    int x = search.first_x + column * search.stride_x, y = search.first_y + row * search.stride_y;
    Match found = matches.contains(x, y) ? matches(x, y) : make_match(0, OUTSIDE, 0);
    samples(column, row) = is_valid(found) && setup.parallax(found) >= LEAST_PARALLAX_PX ? level_of(found) : MISSING;
}

INLINE bool admit(const Setup& setup, const Search& search, Vec3 plane, float& height, Vec3& up) {
    float a = plane.x / (LEVELS * (float)search.stride_x);
    float b = plane.y / (LEVELS * (float)search.stride_y);
    float central = setup.parallax_base + plane.z / LEVELS + a * (setup.cx - (float)search.first_x) + b * (setup.cy - (float)search.first_y);
    Vec3 gradient = {a, b, central / setup.focal};
    float length = sqrtf(dot(gradient, gradient));
    height = setup.baseline / length;
    up = {-gradient.x / length, -gradient.y / length, -gradient.z / length};
    return dot(up, search.up) >= search.least_cosine && height >= search.lowest && height <= search.highest;
}

INLINE int weight_of(int column) { return 1 + min(column, COLUMNS - 1 - column) / 8; }

// 1 for a sample on the plane, -1 for one far behind it, and 0 for any other.
INLINE int compare(const Setup& setup, Vec3 plane, int column, int row, int level) {
    float error = (float)level - dot(plane, {(float)column, (float)row, 1.0f});
    float tolerance = fmaxf(TOLERANCE_SHARE * ((float)level + setup.parallax_base * LEVELS), TOLERANCE_PX * LEVELS);
    return level == MISSING ? 0 : fabsf(error) <= tolerance ? 1 : error < -BEHIND * tolerance ? -1 : 0;
}

INLINE u32 shuffle(u32& state) {
    state = state * 747796405u + 2891336453u;
    return ((state ^ (state >> 16)) * 0x7FEB352Du) >> 12;
}

INLINE bool draw(const Plane<i16>& samples, u32 state, Vec3& plane) {
    auto nearby = [&](int reach) { return (int)(shuffle(state) % (2 * reach + 1)) - reach; };
    int column = shuffle(state) % COLUMNS, row = shuffle(state) % ROWS;
    int x1 = nearby(REACH_COLUMNS), y1 = nearby(REACH_ROWS), x2 = nearby(REACH_COLUMNS), y2 = nearby(REACH_ROWS);
    auto level = [&](int x, int y) { return samples.contains(column + x, row + y) ? (int)samples(column + x, row + y) : MISSING; };
    int origin = level(0, 0), level1 = level(x1, y1), level2 = level(x2, y2);
    int rise1 = level1 - origin, rise2 = level2 - origin, area = x1 * y2 - x2 * y1;
    plane.x = (float)(rise1 * y2 - rise2 * y1) / (float)area;
    plane.y = (float)(x1 * rise2 - x2 * rise1) / (float)area;
    plane.z = (float)origin - plane.x * (float)column - plane.y * (float)row;
    return origin != MISSING && level1 != MISSING && level2 != MISSING && abs(area) >= LEAST_AREA;
}

// One block per trial. In each warp, every lane makes one of the trial's draws.
KERNEL void __launch_bounds__(TRIAL_THREADS) ground_trials(Setup setup, Search search, Plane<i16> samples, Plane<Trial> trials) {
    __shared__ int scores[TRIAL_THREADS / WARP];
    constexpr int ROW_STEP = TRIAL_THREADS / COLUMNS;
    int lane = threadIdx.x % WARP, column = threadIdx.x % COLUMNS, first_row = threadIdx.x / COLUMNS;
    int levels[ROWS / ROW_STEP];
#pragma unroll
    for (int i = 0; i < ROWS / ROW_STEP; i++) levels[i] = samples(column, first_row + i * ROW_STEP);

    Vec3 plane, up;
    float height;
    bool admissible = draw(samples, blockIdx.x * WARP + lane, plane) && admit(setup, search, plane, height, up);
    u32 found = __ballot_sync(ALL_LANES, admissible);
    if (found == 0) {
        if (threadIdx.x == 0) trials(blockIdx.x, 0) = Trial{};
        return;
    }
    int first = __ffs(found) - 1;
    plane = {__shfl_sync(ALL_LANES, plane.x, first), __shfl_sync(ALL_LANES, plane.y, first), __shfl_sync(ALL_LANES, plane.z, first)};

    int score = 0;
#pragma unroll
    for (int i = 0; i < ROWS / ROW_STEP; i++) {
        int verdict = compare(setup, plane, column, first_row + i * ROW_STEP, levels[i]);
        score += verdict > 0 ? 2 : verdict;
    }
    score = warp_sum(score * weight_of(column));
    if (lane == 0) scores[threadIdx.x / WARP] = score;
    __syncthreads();
    if (threadIdx.x == 0) trials(blockIdx.x, 0) = {plane, 1 + ALL_WEIGHT + scores[0] + scores[1] + scores[2] + scores[3]};
}

enum Moment { W, X, Y, D, XX, XY, YY, XD, YD, BEHIND_WEIGHT, BEND, BENDS, MOMENTS };

INLINE bool fit(const i64* sums, Vec3& plane) {
    auto covariance = [&](Moment ab, Moment a, Moment b) { return (float)(sums[W] * sums[ab] - sums[a] * sums[b]); };
    float xx = covariance(XX, X, X), xy = covariance(XY, X, Y), yy = covariance(YY, Y, Y);
    float xd = covariance(XD, X, D), yd = covariance(YD, Y, D);
    float weight = (float)sums[W], determinant = xx * yy - xy * xy;
    if (sums[W] < LEAST_SUPPORT || determinant <= weight * weight * (xx + yy)) return false;
    plane.x = (xd * yy - yd * xy) / determinant;
    plane.y = (yd * xx - xd * xy) / determinant;
    plane.z = ((float)sums[D] - plane.x * (float)sums[X] - plane.y * (float)sums[Y]) / weight;
    return true;
}

INLINE Pose make_pose(u32 source, float height, Vec3 up, float support, float noise, const Setup& setup) {
    float level = sqrtf(1.0f - up.z * up.z), cos = setup.cos_yaw, sin = setup.sin_yaw;
    Vec3 ahead = {-up.z * up.x / level, -up.z * up.y / level, level};
    Vec3 aside = {up.y / level, -up.x / level, 0.0f};
    Vec3 forward = {cos * ahead.x - sin * aside.x, cos * ahead.y - sin * aside.y, cos * ahead.z - sin * aside.z};
    Vec3 left = {sin * ahead.x + cos * aside.x, sin * ahead.y + cos * aside.y, sin * ahead.z + cos * aside.z};
    return {source, height, forward, left, up, support, noise};
}

// One block, with a thread per trial. Every thread solves each fit, which saves a barrier.
KERNEL void __launch_bounds__(TRIALS) ground_pose(Setup setup, Search search, Plane<i16> samples, Plane<Trial> trials, Plane<Pose> pose) {
    constexpr int WARPS = TRIALS / WARP, ROW_STEP = TRIALS / COLUMNS;
    __shared__ int warp_best[WARPS];
    __shared__ int warp_sums[WARPS][MOMENTS];
    __shared__ i64 sums[MOMENTS];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, x = threadIdx.x % COLUMNS, first_row = threadIdx.x / COLUMNS;
    int levels[ROWS / ROW_STEP], bends[ROWS / ROW_STEP];
#pragma unroll
    for (int i = 0; i < ROWS / ROW_STEP; i++) {
        int y = first_row + i * ROW_STEP;
        int before = x > 0 ? samples(x - 1, y) : MISSING, after = x < COLUMNS - 1 ? samples(x + 1, y) : MISSING;
        levels[i] = samples(x, y);
        bends[i] = before == MISSING || after == MISSING ? EDGE_LEVELS + 1 : abs(before - 2 * levels[i] + after);
    }

    int best = trials(threadIdx.x, 0).score * TRIALS + threadIdx.x;
    for (int gap = WARP / 2; gap > 0; gap /= 2) best = max(best, __shfl_xor_sync(ALL_LANES, best, gap));
    if (lane == 0) warp_best[warp] = best;
    __syncthreads();
    for (int other = 0; other < WARPS; other++) best = max(best, warp_best[other]);
    Vec3 plane = trials(best % TRIALS, 0).plane;

    bool found = best >= TRIALS;
    for (int refit = 0; refit < REFITS && found; refit++) {
        int own[MOMENTS] = {};
#pragma unroll
        for (int i = 0; i < ROWS / ROW_STEP; i++) {
            int y = first_row + i * ROW_STEP, d = levels[i], verdict = compare(setup, plane, x, y, d);
            int w = verdict > 0 ? weight_of(x) : 0;
            own[W] += w, own[Y] += w * y, own[D] += w * d, own[YY] += w * y * y, own[YD] += w * y * d;
            own[BEHIND_WEIGHT] += verdict < 0 ? weight_of(x) : 0;
            if (verdict > 0 && bends[i] <= EDGE_LEVELS) own[BEND] += bends[i], own[BENDS] += 1;
        }
        own[X] = own[W] * x, own[XX] = own[X] * x, own[XY] = own[Y] * x, own[XD] = own[D] * x;
#pragma unroll
        for (int moment = 0; moment < MOMENTS; moment++) {
            int sum = warp_sum(own[moment]);
            if (lane == 0) warp_sums[warp][moment] = sum;
        }
        __syncthreads();
        if (threadIdx.x < MOMENTS) {
            i64 sum = 0;
            for (int other = 0; other < WARPS; other++) sum += warp_sums[other][threadIdx.x];
            sums[threadIdx.x] = sum;
        }
        __syncthreads();
        found = fit(sums, plane);
    }
    if (threadIdx.x != 0) return;

    Vec3 up;
    float height;
    bool mounted = search.mounted_height > 0.0f;
    if (found && admit(setup, search, plane, height, up) && (mounted || sums[BEHIND_WEIGHT] < sums[W])) {
        float noise = (float)sums[BEND] / ((float)max((int)sums[BENDS], 1) * (BEND_PER_SIGMA * LEVELS));
        pose(0, 0) = make_pose(SEEN, height, up, (float)sums[W] / (float)ALL_WEIGHT, noise, setup);
    } else {
        pose(0, 0) = mounted ? make_pose(MOUNTING, search.mounted_height, search.up, 0.0f, 0.0f, setup) : Pose{};
    }
}
