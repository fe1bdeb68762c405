// What the image says about each cell. src/stages/ground/{upright,surface}.rs are the specification.
#include "ground.cuh"

#define ROW_STRIDE 2
#define LOWEST_SIGMAS 3.0f
#define LEAST_PARALLAX_PX (20.0f * SIGMA_PX)
#define DEEPEST_FOOT 3.0f
#define NEAR_FOOT 0.5f
#define GAP 10.0f
#define STEEP_GRADE 0.3f
#define MOST_AREA_STEPS 20000.0f

INLINE bool is_steep(const Setup& setup, const Pose& pose, const Plane<Match>& matches, Vec3 point, float range) {
    bool is_high = point.z > setup.step + 0.25f * setup.max_grade * range;
    auto look = [&](float foot, float gap) {
        Sight sight = setup.sight(pose, matches, point.x, point.y, foot);
        Match below = matches(sight.x, sight.y);
        if (!sight.inside || !is_valid(below)) return is_high;
        float short_by = 1.0f - sight.parallax / fmaxf(setup.parallax(below), SIGMA_PX);
        float rise = point.z - foot - short_by * (pose.height - foot), run = short_by * range;
        return rise > (setup.max_grade + STEEP_GRADE) * run || run > gap;
    };
    return look(point.z - clamp(point.z, setup.step, DEEPEST_FOOT * setup.step), infinity()) ||
           (is_high && look(point.z - NEAR_FOOT * setup.step, GAP * setup.step));
}

KERNEL void map_upright(Setup setup, Plane<Pose> poses, Plane<Match> matches, Plane<u32> areas) {
    int x = thread_x(), y = thread_y() * ROW_STRIDE;
    if (!matches.contains(x, y)) return;
    Match found = matches(x, y);
    Pose pose = poses(0, 0);
    float parallax = setup.parallax(found);
    if (pose.source == NONE || !is_valid(found) || parallax < LEAST_PARALLAX_PX) return;
    Vec3 ray = {(float)x - setup.cx, (float)y - setup.cy, setup.focal};
    float scale = setup.baseline / parallax;
    float fall = -dot(pose.up, ray) * scale, z = pose.height - fall;
    if (z < LOWEST_STEP * setup.step || z > setup.robot_height || z * parallax < LOWEST_SIGMAS * sigma_px(found) * fall) return;
    float dx = dot(pose.forward, ray) * scale, dy = dot(pose.left, ray) * scale;
    Vec3 point = {setup.camera_x + dx, setup.camera_y + dy, z};
    u32* cell = setup.cell(areas, point.x, point.y);
    float area = fminf(scale * scale * (ROW_STRIDE * AREA_STEPS_PER_M2), MOST_AREA_STEPS);
    if (cell && is_steep(setup, pose, matches, point, sqrtf(dx * dx + dy * dy))) atomicAdd(cell, (u32)(area + 1.0f));
}

#define HIGHEST_M 30.0f
#define CLIMBS 6
#define ERROR_STEPS 256.0f
#define WORST_ERROR_PX 1024.0f
#define NOISE_SIGMAS 1.5f
#define ROUGHNESS 0.15f
#define STEP_SIGMAS 4.0f
// The neighboring threads that share one cell's probes.
#define TEAM 4
// A `Fit`'s three counts share a word. A cell has at most 20 by 20 probes.
#define COUNT_BITS 10
#define COUNT_MASK ((1 << COUNT_BITS) - 1)

INLINE i16 millimeters(float height) { return (i16)(clamp(height, -HIGHEST_M, HIGHEST_M) * MM_PER_M); }

KERNEL void map_surface(Setup setup, int probes, Plane<Pose> poses, Plane<Match> matches, Plane<u8> paint, Plane<Patch> patches) {
    int column = thread_x() / TEAM, row = thread_y(), member = threadIdx.x % TEAM;
    if (!patches.contains(column, row)) return;
    u32 team = ((1u << TEAM) - 1) << (threadIdx.x - member);
    Pose pose = poses(0, 0);
    Place place = setup.place(column, row);
    Patch patch = {UNSEEN, UNSEEN, 0};
    bool in_reach = pose.source == SEEN && !(STEP_SIGMAS * pose.height * setup.spread(setup.depth(pose, place)) > setup.step);
    int all = probes * probes;
    float spacing = setup.resolution / (float)probes, height = 0.0f;
    auto offset = [&](int probe) { return ((float)probe + 0.5f) * spacing - 0.5f * setup.resolution; };

    for (int climb = 0; climb < CLIMBS && in_reach; climb++) {
        Sight middle = setup.sight(pose, matches, place.x, place.y, height);
        if (!middle.inside) break;
        float tolerance = fmaxf(SIGMA_PX, NOISE_SIGMAS * pose.noise) + ROUGHNESS * setup.step * middle.parallax / pose.height;
        int counts = 0, error_steps = 0;
        for (int j = member; j < probes; j += TEAM) {
#pragma unroll 4
            for (int i = 0; i < probes; i++) {
                Sight sight = setup.sight(pose, matches, place.x + offset(i), place.y + offset(j), height);
                Match found = matches(sight.x, sight.y);
                int painted = paint(sight.x, sight.y) != 0;
                float error = clamp(setup.parallax(found) - sight.parallax, -WORST_ERROR_PX, WORST_ERROR_PX);
                int agrees = fabsf(error) <= 2.0f * tolerance;
                bool measured = sight.inside && is_valid(found);
                counts += measured ? 1 | agrees << COUNT_BITS | (agrees & painted) << 2 * COUNT_BITS : 0;
                error_steps += measured ? (int)(error * ERROR_STEPS) : 0;
            }
        }
        for (int gap = 1; gap < TEAM; gap *= 2) {
            counts += __shfl_xor_sync(team, counts, gap);
            error_steps += __shfl_xor_sync(team, error_steps, gap);
        }
        int measured = counts & COUNT_MASK, agreeing = (counts >> COUNT_BITS) & COUNT_MASK, painted = counts >> 2 * COUNT_BITS;
        if (2 * measured < all) break;
        float error = (float)error_steps / (ERROR_STEPS * (float)measured);
        height += (pose.height - height) * error / fmaxf(middle.parallax + error, SIGMA_PX);
        if (climb == 0) patch.through_mm = millimeters(height);
        if (fabsf(error) <= tolerance) {
            if (4 * agreeing >= 3 * all) patch.height_mm = millimeters(height), patch.painted = painted >= probes;
            break;
        }
    }
    if (member == 0) patches(column, row) = patch;
}
