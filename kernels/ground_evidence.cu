// What the image says about each cell. src/stages/ground/{surface,standing}.rs are the specification.
#include "ground_cells.cuh"
#include "ground_smooth.cuh"
#include "noise.cuh"

// A `Fit`'s five counts share a word. A cell has at most 20 by 20 probes.
#define COUNT_BITS 10
enum Count { MEASURED, WITH_TEXTURE, AGREEING, PAINTED, HIDING };

INLINE u64 one(Count count, bool holds) { return (u64)holds << count * COUNT_BITS; }
INLINE int count_of(u64 counts, Count count) { return (int)(counts >> count * COUNT_BITS) & ((1 << COUNT_BITS) - 1); }
INLINE i16 millimeters(float height) { return (i16)(clamp(height, -HIGHEST_M, HIGHEST_M) * MM_PER_M); }

KERNEL void map_surface(Setup setup, int probes, Plane<Stance> poses, Plane<Match> matches, Plane<Band> bands, Plane<u8> paint, Plane<Patch> patches) {
    int column = thread_x() / TEAM, row = thread_y(), member = threadIdx.x % TEAM;
    if (!patches.contains(column, row)) return;
    u32 team = ((1u << TEAM) - 1) << (threadIdx.x - member);
    Stance pose = poses(0, 0);
    Place place = setup.place(column, row);
    Patch patch = NO_PATCH;
    bool in_reach = pose.source != NONE && !(STEP_SIGMAS * pose.height * setup.spread(setup.depth(pose, place)) > setup.step);
    int all = probes * probes;
    float spacing = setup.resolution / (float)probes, height = 0.0f, step_share = setup.step / pose.height;
    float stretch = fmaxf(LEAST_ROWS * (place.range * place.range / (setup.focal * pose.height)) * setup.cells_per_m - 1.0f, 0.0f);
    auto offset = [&](int probe) { return ((float)probe + 0.5f) * spacing - 0.5f * setup.resolution; };

    for (int climb = 0; climb < CLIMBS && in_reach; climb++) {
        Sight middle = setup.sight(pose, matches, place.x, place.y, height);
        if (!middle.inside) break;
        if (climb == 0) {
            Match found = matches(middle.x, middle.y);
            patch.in_view = (float)middle.x >= middle.parallax && !is_too_near(found) && reason_of(found) != MASKED;
        }
        float tolerance = fmaxf(SIGMA_PX, NOISE_SIGMAS * pose.noise) + ROUGHNESS * setup.step * middle.parallax / pose.height;
        u64 counts = 0;
        int error_steps = 0;
        for (int j = member; j < probes; j += TEAM) {
#pragma unroll 4
            for (int i = 0; i < probes; i++) {
                float out = stretch * offset(i + j < probes ? i + j : i + j - probes);
                Sight sight = setup.sight(pose, matches, place.x + offset(i) + out * place.out_x, place.y + offset(j) + out * place.out_y, height);
                Match found = matches(sight.x, sight.y);
                Band band = band_at(bands, sight.x, sight.y);
                bool painted = paint(sight.x, sight.y) != 0 && !band_at(bands, sight.x, max(sight.y - BLUR_ROWS, 0)).may_stand() &&
                               !band_at(bands, sight.x, min(sight.y + BLUR_ROWS, bands.height - 1)).may_stand();
                float error = clamp(setup.parallax(found) - sight.parallax, -WORST_ERROR_PX, WORST_ERROR_PX);
                bool agrees = fabsf(error) <= 2.0f * tolerance, hides = error > 2.0f * tolerance + step_share * sight.parallax;
                if (sight.inside && is_valid(found) && !band.may_stand()) {
                    counts += one(MEASURED, true) | one(WITH_TEXTURE, band.kind == TEXTURED) | one(AGREEING, agrees) |
                              one(PAINTED, agrees && painted) | one(HIDING, hides);
                    error_steps += (int)(error * ERROR_STEPS);
                }
            }
        }
        for (int gap = 1; gap < TEAM; gap *= 2) {
            counts += __shfl_xor_sync(team, counts, gap);
            error_steps += __shfl_xor_sync(team, error_steps, gap);
        }
        int measured = count_of(counts, MEASURED);
        if (2 * measured < all) break;
        float error = (float)error_steps / (ERROR_STEPS * (float)measured);
        height += (pose.height - height) * error / fmaxf(middle.parallax + error, SIGMA_PX);
        if (climb == 0) patch.through_mm = millimeters(height), patch.textured = 2 * count_of(counts, WITH_TEXTURE) >= all;
        if (fabsf(error) <= tolerance) {
            if (4 * count_of(counts, AGREEING) >= 3 * all && count_of(counts, HIDING) == 0) {
                patch.height_mm = millimeters(height), patch.painted = count_of(counts, PAINTED) >= probes;
            }
            break;
        }
    }
    if (member == 0) patches(column, row) = patch;
}

struct Point {
    bool counts;
    Vec3 at;
    float dx, dy, pixel, before, beyond, noise;

    INLINE u32 area(u32 pixels) const { return (u32)(fminf(pixel * pixel * ((float)pixels * AREA_STEPS_PER_M2), MOST_AREA_STEPS) + 1.0f); }
};

struct Ballot {
    const Setup& setup;
    Stance pose;
    const Plane<Match>& matches;
    const Plane<Patch>& patches;
    const Plane<Votes>& votes;

    INLINE Point point(float x, float y, float parallax, float sigma) const {
        Vec3 ray = setup.ray(x, y);
        float pixel = setup.baseline / parallax, spread = sigma / parallax, fall = -dot(pose.up, ray) * pixel;
        float dx = dot(pose.forward, ray) * pixel, dy = dot(pose.left, ray) * pixel;
        Vec3 at = {setup.camera_x + dx, setup.camera_y + dy, pose.height - fall};
        return {parallax >= LEAST_PARALLAX_PX && at.z <= setup.robot_height, at, dx, dy, pixel, SIGMAS_BEFORE * spread, SIGMAS_BEYOND * spread,
                LOWEST_SIGMAS * spread * fall};
    }

    // Whether a point lies more than `least` over its cell's ground, or `unseen` if there is none.
    INLINE bool is_over(const Point& point, float least, bool unseen) const {
        int height_mm = setup.value_at(patches, point.at.x, point.at.y, NO_PATCH).height_mm;
        return height_mm == UNSEEN ? unseen : point.at.z - meters(height_mm) > least;
    }

    INLINE bool is_overhead(const Point& point) const { return is_over(point, fmaxf(setup.step, point.noise), false); }

    INLINE bool is_steep(const Point& point) const {
        Vec3 at = point.at;
        float range = sqrtf(point.dx * point.dx + point.dy * point.dy);
        bool is_high = at.z > setup.step + 0.25f * setup.max_grade * range;
        auto look = [&](float foot, float gap) {
            Sight sight = setup.sight(pose, matches, at.x, at.y, foot);
            Match below = matches(sight.x, sight.y);
            if (!sight.inside || !is_valid(below)) return is_high;
            float short_by = 1.0f - sight.parallax / fmaxf(setup.parallax(below), SIGMA_PX);
            float rise = at.z - foot - short_by * (pose.height - foot), run = short_by * range;
            return rise > (setup.max_grade + STEEP_GRADE) * run || run > gap;
        };
        return look(at.z - clamp(at.z, setup.step, DEEPEST_FOOT * setup.step), infinity()) ||
               (is_high && look(at.z - NEAR_FOOT * setup.step, GAP * setup.step));
    }

    INLINE void cast(const Point& point, Votes vote) const {
        if (Votes* sums = setup.cell(votes, point.at.x, point.at.y)) {
            if (vote.area) atomicAdd(&sums->area, vote.area);
            if (vote.blank) atomicAdd(&sums->blank, vote.blank);
        }
        float cells = fmaxf(point.before, point.beyond) * fmaxf(fabsf(point.dx), fabsf(point.dy)) * setup.cells_per_m;
        int steps = (int)fminf(cells + 1.0f, (float)MOST_SMEAR);
        u32 slice = 1u << (u32)clamp(point.at.z * (float)SLICES / setup.robot_height, 0.0f, (float)(SLICES - 1));
        Votes* last = nullptr;
        for (int step = -steps; step <= steps; step++) {
            float share = (step < 0 ? point.before : point.beyond) * ((float)step / (float)steps);
            Votes* sums = setup.cell(votes, point.at.x + share * point.dx, point.at.y + share * point.dy);
            if (sums && sums != last) atomicAdd(&sums->pixels, vote.pixels), atomicOr(&sums->slices, slice);
            last = sums;
        }
    }

    INLINE void count_strip(float x, float y, Band band, int level) const {
        if (band.may_stand()) {
            Point found = point(x, y, band.parallax, BAND_SIGMA_PX);
            if (found.counts && (band.kind == FOOT || is_over(found, setup.step, true))) {
                float lead = (float)band.lead * (1.0f / LEVELS_PER_PIXEL);
                found.before = fmaxf(found.before, lead / (band.parallax + lead));
                cast(found, {band.kind == TWO_ENDS ? found.area(STRIP_PX) : 0u, STRIP_PX, STRIP_PX});
            }
        }
        if (level != UNMEASURED) {
            Point found = point(x, y, setup.parallax_of(level), SIGMA_PX);
            if (found.counts && is_overhead(found)) cast(found, {0, STRIP_PX, 0});
        }
    }

    INLINE void count_match(int x, int y, Band band) const {
        Match match = matches(x, y);
        bool is_near = is_too_near(match);
        if (!is_near && !(is_valid(match) && band.kind == TEXTURED)) return;
        Point found = point((float)x, (float)y, setup.parallax(match), is_near ? NEAR_SIGMA_PX : own_sigma_px(match));
        if (!(found.counts && found.at.z >= fmaxf(found.noise, LOWEST_STEP * setup.step))) return;
        if (is_overhead(found)) found.beyond = fmaxf(found.beyond, SIGMAS_BEYOND * OVERHANG_SIGMA_PX / setup.parallax(match));
        else if (!is_near && !is_steep(found)) return;
        cast(found, {found.area(ROW_STRIDE), ROW_STRIDE, 0});
    }
};

// The first threads of a strip also count the strips of their rows.
KERNEL void map_standing(Setup setup, Plane<Stance> poses, Plane<Match> matches, Plane<Band> bands, Plane<u16> levels, Plane<Patch> patches,
                         Plane<Votes> votes) {
    int x = thread_x(), y = thread_y() * ROW_STRIDE, column = x / STRIP_PX, row = y + x % STRIP_PX;
    if (!matches.contains(x, y)) return;
    Ballot ballot = {setup, poses(0, 0), matches, patches, votes};
    ballot.count_match(x, y, band_at(bands, x, y));
    if (row < y + ROW_STRIDE && bands.contains(column, row)) ballot.count_strip(middle_px(column), (float)row, bands(column, row), levels(column, row));
}
