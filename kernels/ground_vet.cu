// Keeps the paint that lies on the ground. src/stages/ground/vet.rs is the specification.
#include "ground_smooth.cuh"

// The threads that share a pixel's neighbors, chords and directions.
constexpr int MEMBERS = 8;
static_assert(DIRECTIONS % MEMBERS == 0, "the members share the directions evenly");

struct View {
    const Setup& setup;
    const Stance& pose;
    const Plane<Match>& matches;
    const Plane<Band>& bands;
    const Plane<u8>& paint;
    int side;

    INLINE static int member() { return threadIdx.x % MEMBERS; }
    INLINE static u32 team() { return ((1u << MEMBERS) - 1) << (threadIdx.x - member()); }

    INLINE bool lying(int x, int y, float& parallax) const {
        Match found = matches(x, y);
        Band own = band_at(bands, x, y), above = band_at(bands, x, max(y - BLUR_ROWS, 0)), under = band_at(bands, x, min(y + BLUR_ROWS, bands.height - 1));
        if (is_too_near(found) || own.may_stand() || above.may_stand() || under.may_stand()) return false;
        float level = -dot(pose.up, setup.ray((float)x, (float)y)) * setup.baseline / pose.height;
        parallax = setup.parallax(found);
        float least_lead = LOWEST_SIGMAS * fmaxf(SIGMA_PX, pose.noise) + LOWEST_STEP * setup.step / pose.height * parallax;
        if (!is_valid(found) || own.kind != TEXTURED || parallax - level < least_lead) {
            parallax = level;
            return level > 0.0f;
        }
        float rate = setup.baseline / pose.height, way = clamp(DESCENT_PX / rate, NEAREST_BELOW_PX, FARTHEST_BELOW_PX);
        Match below = matches.clamped((int)((float)x - way * pose.up.x), (int)((float)y - way * pose.up.y));
        float descent = way * rate * (pose.up.x * pose.up.x + pose.up.y * pose.up.y);
        if (is_valid(below)) return setup.parallax(below) - parallax > LEAST_DESCENT * descent;
        return (parallax - level) * pose.height < setup.max_grade * setup.focal * setup.baseline;
    }

    INLINE int pixel(int at) const { return at * side + side / 2; }

    INLINE Vec3 place(int x, int y, float drop) const {
        Vec3 ray = setup.ray((float)pixel(x), (float)pixel(y));
        float scale = drop / fmaxf(-dot(pose.up, ray), SIZED_PX);
        return {ray.x * scale, ray.y * scale, ray.z * scale};
    }

    // In groups with no early end, so that the loads overlap.
    INLINE int run(int x, int y, int dx, int dy) const {
        const int GROUP = 8;
        for (int first = 1; first < CHORD_PX; first += GROUP) {
            int end = CHORD_PX;
#pragma unroll
            for (int step = first + GROUP - 1; step >= first; step--) {
                int column = x + step * dx, row = y + step * dy;
                if (!(paint.contains(column, row) && paint(column, row))) end = min(end, step);
            }
            if (end < CHORD_PX) return end - 1;
        }
        return CHORD_PX - 1;
    }

    INLINE bool is_wide(int x, int y, float drop) const {
        int turn = member() / 2, dx = turn != 1, dy = turn == 3 ? -1 : turn != 0, way = member() % 2 ? 1 : -1;
        int own = run(x, y, way * dx, way * dy), other = __shfl_xor_sync(team(), own, 1), behind = way < 0 ? own : other, steps = own + other - BLUR_PX;
        Vec3 from = place(x - behind * dx, y - behind * dy, drop), to = place(x + (steps - behind) * dx, y + (steps - behind) * dy, drop);
        Vec3 chord = {to.x - from.x, to.y - from.y, to.z - from.z};
        return __all_sync(team(), steps > 0 && dot(chord, chord) > WIDEST_M * WIDEST_M);
    }

    INLINE bool is_paint(Vec3 point, float way, float cos, float sin) const {
        float x = point.x + way * (cos * pose.forward.x + sin * pose.left.x), y = point.y + way * (cos * pose.forward.y + sin * pose.left.y);
        float z = point.z + way * (cos * pose.forward.z + sin * pose.left.z);
        float column = x * (setup.focal / z) + setup.cx + 0.5f, row = y * (setup.focal / z) + setup.cy + 0.5f;
        bool is_in_view = z > 0.0f && column >= 0.0f && row >= 0.0f && column < (float)matches.width && row < (float)matches.height;
        return !is_in_view || paint((int)column / side, (int)row / side);
    }

    INLINE bool goes_on(Vec3 point) const {
        float cos = 1.0f, sin = 0.0f;
        for (int round = 0; round < DIRECTIONS / MEMBERS; round++) {
            for (int turn = 0; turn < (round ? MEMBERS : member() + 1); turn++) {
                float turned = cos * TURN_COS - sin * TURN_SIN;
                sin = sin * TURN_COS + cos * TURN_SIN, cos = turned;
            }
            if (__any_sync(team(), is_paint(point, 0.5f * ONWARD_M, cos, sin) & is_paint(point, ONWARD_M, cos, sin))) return true;
        }
        return false;
    }

    INLINE bool lies(int x, int y, float& parallax) const { return lying(min(pixel(x), matches.width - 1), min(pixel(y), matches.height - 1), parallax); }

    // For a pixel that lies on the ground at this parallax.
    INLINE bool is_line(int x, int y, float parallax) const {
        int column = min(pixel(x), matches.width - 1), row = min(pixel(y), matches.height - 1), turn = member();
        int way = (turn & 1 ? -RIM_PX : RIM_PX) * (turn & 2 ? 2 : 1), near_x = x + (turn & 4 ? 0 : way), near_y = y + (turn & 4 ? way : 0);
        float unused;
        if (__any_sync(team(), paint.contains(near_x, near_y) && paint(near_x, near_y) && !lies(near_x, near_y, unused))) return false;
        Vec3 ray = setup.ray((float)column, (float)row);
        float scale = setup.baseline / parallax;
        Vec3 point = {ray.x * scale, ray.y * scale, ray.z * scale};
        return parallax < SIZED_PX || (!is_wide(x, y, -dot(pose.up, point)) && goes_on(point));
    }
};

// A block lists its painted pixels, and its teams take them in turn. Its rows lie far apart, since paint lies close together.
KERNEL void line_ground(Setup setup, int side, Plane<Stance> poses, Plane<Match> matches, Plane<Band> bands, Plane<u8> paint, Plane<u8> kept) {
    constexpr int THREADS = 8 * WARP;
    __shared__ int listed[THREADS], count;
    __shared__ float parallaxes[THREADS];
    const int thread = threadIdx.y * WARP + threadIdx.x, x = thread_x(), y = threadIdx.y * gridDim.y + blockIdx.y;
    const Stance pose = poses(0, 0);
    const u8 own = kept.contains(x, y) ? kept(x, y) = paint(x, y) : 0;
    if (thread == 0) count = 0;
    __syncthreads();
    const View view = {setup, pose, matches, bands, paint, side};
    if (own && pose.source == SEEN) {
        float parallax;
        if (view.lies(x, y, parallax)) {
            const int at = atomicAdd(&count, 1);
            listed[at] = y << 16 | x, parallaxes[at] = parallax;
        } else {
            kept(x, y) = 0;
        }
    }
    __syncthreads();
    for (int at = thread / MEMBERS; at < count; at += THREADS / MEMBERS) {
        const int column = listed[at] & 0xffff, row = listed[at] >> 16;
        if (!view.is_line(column, row, parallaxes[at]) && View::member() == 0) kept(column, row) = 0;
    }
}
