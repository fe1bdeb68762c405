// The map's cells and their scan. src/stages/ground/{classify,scan}.rs are the specification.
#include "ground.cuh"

#define OBSTACLE_STEPS2 0.2f
#define OBSTACLE_PIXELS 16.0f
#define DOUBT 0.5f
#define MOST_SMEAR 8
#define WARP_GRADE 0.01f
#define LEVEL_NOISES 2.0f
#define STEP_REACH_M 0.2f
#define STRIDE_M 0.1f
#define STRIDES 40
#define HOLE_SHARE 0.35f
#define HOLE_SIGMAS 1.5f
#define HOLE_NOISES 5.5f
#define HOLLOW 0.65f
#define RING_RADIUS 1.3f
#define MARGIN_STRIDE 0.16f
#define SUNKEN 0.04f
#define HIDDEN 2.0f
#define RAISED 0.06f
#define MAYBE_DROP_OFF 5
#define MAYBE_OBSTACLE 6
#define NO_PATCH (Patch{UNSEEN, UNSEEN, 0})

INLINE float meters(int millimeters) { return (float)millimeters * (1.0f / MM_PER_M); }

struct Evidence {
    const Setup& setup;
    const Pose& pose;
    const Plane<Patch>& patches;
    const Plane<u32>& areas;
    Place place;
    float spread;

    INLINE bool is_peak(u32 area) const {
        int smear = max((int)fminf(2.0f * spread * place.range * setup.cells_per_m, (float)MOST_SMEAR), 1);
        u32 most = 0;
        for (int step = -smear; step <= smear; step++) most = max(most, setup.beyond(areas, place, (float)step * setup.resolution, 0u));
        return most / 2 <= area;
    }

    INLINE float surroundings(float most) const {
        const float ring[4][2] = {{1.0f, 0.0f}, {0.707f, 0.707f}, {0.0f, 1.0f}, {-0.707f, 0.707f}};
        float radius = RING_RADIUS * setup.hole, sum = 0.0f, count = 0.0f;
#pragma unroll
        for (int i = 0; i < 8; i++) {
            float sign = i % 2 ? -1.0f : 1.0f;
            float x = place.x + sign * ring[i / 2][0] * radius, y = place.y + sign * ring[i / 2][1] * radius;
            int through_mm = setup.value_at(patches, x, y, NO_PATCH).through_mm;
            if (through_mm != UNSEEN) sum += fminf(meters(through_mm), most), count += 1.0f;
        }
        return sum / fmaxf(count, 1.0f);
    }

    INLINE bool is_behind_obstacle() const {
        int highest_mm = UNSEEN;
#pragma unroll
        for (int stride = 1; stride <= 4; stride++) {
            highest_mm = max(highest_mm, (int)setup.beyond(patches, place, (float)-stride * STRIDE_M, NO_PATCH).through_mm);
        }
        return meters(highest_mm) > setup.step;
    }

    INLINE float noise() const { return pose.height * spread * (pose.noise / SIGMA_PX); }

    INLINE bool is_level(float height) const {
        return fabsf(height) <= fmaxf(LOWEST_STEP * setup.step, WARP_GRADE * place.range + LEVEL_NOISES * noise());
    }

    INLINE float hole_depth() const {
        float least = pose.height * spread * (fmaxf(HOLE_SIGMAS * SIGMA_PX, HOLE_NOISES * pose.noise * (1.0f + pose.noise)) / SIGMA_PX);
        return fmaxf(fminf(HOLE_SHARE * setup.hole * pose.height / place.range, setup.step), least);
    }

    INLINE bool walks_down(float height, float cos, float sin, float doubtful_area) const {
        float stride = fmaxf(STRIDE_M, setup.resolution);
        float dx = (sin * place.out_y - cos * place.out_x) * stride, dy = -(sin * place.out_x + cos * place.out_y) * stride;
        float most_rise = 2.0f * stride * setup.max_grade + fmaxf(pose.height * spread, LEVEL_NOISES * noise());
        float last = height, before_last = height;
        for (int step = 1; step <= STRIDES; step++) {
            float x = place.x + dx * (float)step, y = place.y + dy * (float)step;
            int height_mm = setup.value_at(patches, x, y, NO_PATCH).height_mm;
            float here = meters(height_mm), area = (float)setup.value_at(areas, x, y, 0u);
            if (height_mm == UNSEEN || fabsf(here - before_last) > most_rise || area >= doubtful_area) break;
            if (is_level(here)) return true;
            before_last = last, last = here;
        }
        return false;
    }

    INLINE bool is_on_step() const {
        float reach = fmaxf(STEP_REACH_M, setup.resolution);
        float most = fmaxf(setup.step, 2.0f * reach * setup.max_grade) + noise();
        auto steps = [&](float dx, float dy) {
            int one = setup.value_at(patches, place.x + dx, place.y + dy, NO_PATCH).height_mm;
            int other = setup.value_at(patches, place.x - dx, place.y - dy, NO_PATCH).height_mm;
            return one != UNSEEN && other != UNSEEN && fabsf(meters(one) - meters(other)) > most;
        };
        return steps(reach, 0.0f) | steps(0.0f, reach);
    }

    INLINE bool is_ground(float height, float doubtful_area) const {
        auto walks = [&](float cos, float sin) { return walks_down(height, cos, sin, doubtful_area); };
        return is_level(height) || walks(1.0f, 0.0f) || walks(0.94f, 0.342f) || walks(0.94f, -0.342f) || walks(0.707f, 0.707f) || walks(0.707f, -0.707f);
    }

    INLINE u8 cell(Patch patch, u32 area, float depth) const {
        float pixel = depth / setup.focal;
        float least_area = AREA_STEPS_PER_M2 * fmaxf(OBSTACLE_STEPS2 * setup.step * setup.step, OBSTACLE_PIXELS * pixel * pixel);
        if ((float)area >= least_area && is_peak(area)) return OBSTACLE;
        if ((float)area >= DOUBT * least_area) return MAYBE_OBSTACLE;
        float dip = hole_depth();
        float through = patch.through_mm == UNSEEN ? 0.0f : meters(patch.through_mm);
        if (through < -HOLLOW * dip) {
            float fall = fminf(surroundings(dip), 0.0f) - through;
            if (fall > HOLLOW * dip) return fall > dip && !is_behind_obstacle() ? DROP_OFF : MAYBE_DROP_OFF;
        }
        if (patch.height_mm != UNSEEN && !is_on_step() && is_ground(meters(patch.height_mm), DOUBT * least_area)) return patch.painted ? LINE : FREE;
        return through < -(setup.step + 2.0f * WARP_GRADE * place.range + dip) ? DROP_OFF : UNKNOWN;
    }
};

KERNEL void map_cells_draft(Setup setup, Plane<Pose> poses, Plane<Patch> patches, Plane<u32> areas, Plane<u8> draft) {
    int column = thread_x(), row = thread_y();
    if (!draft.contains(column, row)) return;
    Pose pose = poses(0, 0);
    Place place = setup.place(column, row);
    float depth = setup.depth(pose, place);
    Evidence evidence = {setup, pose, patches, areas, place, setup.spread(depth)};
    draft(column, row) = evidence.cell(patches(column, row), areas(column, row), depth);
}

INLINE bool near_hazard(const Setup& setup, const Plane<Patch>& patches, const Plane<u8>& draft, Place place, Patch patch) {
    constexpr u32 HOLES = 1u << DROP_OFF | 1u << MAYBE_DROP_OFF, OBSTACLES = 1u << OBSTACLE | 1u << MAYBE_OBSTACLE;
    float through = patch.through_mm == UNSEEN ? 0.0f : meters(patch.through_mm), stride = MARGIN_STRIDE * setup.hole;
    u32 around = 0, beside = 0;
    bool beside_hidden = false;
#pragma unroll
    for (int out = -4; out <= 2; out++) {
#pragma unroll
        for (int aside = -3; aside <= 3; aside++) {
            float along = (float)out * stride, across = (float)aside * stride;
            float x = place.x + place.out_x * along - place.out_y * across;
            float y = place.y + place.out_y * along + place.out_x * across;
            u32 kind = 1u << setup.value_at(draft, x, y, (u8)UNKNOWN);
            around |= kind;
            if (out <= 1 && abs(aside) <= 2) beside |= kind;
            if (out == 0 && abs(aside) == 1) {
                Patch other = setup.value_at(patches, x, y, NO_PATCH);
                beside_hidden |= other.height_mm == UNSEEN && meters(other.through_mm) > HIDDEN * setup.step;
            }
        }
    }
    return beside_hidden || ((through < -SUNKEN * setup.step ? around : beside) & HOLES) || (through > RAISED * setup.step && (around & OBSTACLES));
}

KERNEL void map_cells_margin(Setup setup, Plane<Patch> patches, Plane<u8> draft, Plane<u8> cells, Plane<i16> heights) {
    int column = thread_x(), row = thread_y();
    if (!draft.contains(column, row)) return;
    u8 cell = draft(column, row);
    Patch patch = patches(column, row);
    bool ground = cell == FREE || cell == LINE;
    bool taken_back = ground && near_hazard(setup, patches, draft, setup.place(column, row), patch);
    cells(column, row) = taken_back || cell > LINE ? (u8)UNKNOWN : cell;
    heights(column, row) = ground && !taken_back ? patch.height_mm : UNSEEN;
}

struct Reach {
    int first, last;
    float stride, half_beam;
};

struct Beam {
    float range_m, seen_m;
};

struct Direction {
    float cos, sin;
};

#define NO_HIT 0x7fffffff

// One block per beam, whose threads take its steps in turns.
KERNEL void map_scan(Setup setup, Reach reach, Plane<u8> cells, Plane<Direction> directions, Plane<Beam> beams) {
    __shared__ int hit, seen;
    Direction way = directions(blockIdx.x, 0);
    if (threadIdx.x == 0) hit = NO_HIT, seen = 0;
    __syncthreads();
    for (int first = reach.first; first <= reach.last; first += blockDim.x) {
        int step = first + threadIdx.x, sideways = (int)((float)step * reach.half_beam + 0.5f);
        float range = (float)step * reach.stride;
        u32 kinds = 0;
        for (int side = -sideways; side <= sideways && step <= reach.last; side++) {
            float aside = (float)side * reach.stride;
            kinds |= 1u << setup.value_at(cells, way.cos * range - way.sin * aside, way.sin * range + way.cos * aside, (u8)UNKNOWN);
        }
        if (kinds & (1u << OBSTACLE | 1u << DROP_OFF)) atomicMin(&hit, step);
        __syncthreads();
        if ((kinds & (1u << FREE | 1u << LINE)) && step < hit) atomicMax(&seen, step);
        __syncthreads();
    }
    if (threadIdx.x != 0) return;
    float range = hit != NO_HIT ? (float)hit * reach.stride : seen > 0 ? infinity() : not_a_number();
    beams(blockIdx.x, 0) = {range, (float)seen * reach.stride};
}
