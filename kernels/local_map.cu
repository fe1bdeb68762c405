// The map that remembers. src/mapping/{fuse,spot,view,relief}.rs are the specification.
#include "ground_findings.cuh"

struct Tally {
    u8 possible, sure;

    INLINE void add(int weight, bool is_sure) {
        possible = (u8)min(possible + weight, MOST_SUM), sure = (u8)min(sure + (is_sure ? weight : 0), MOST_SUM);
    }
    INLINE void refute(int weight) { possible = (u8)max(possible - 2 * weight, 0), sure = (u8)max(sure - 2 * weight, 0); }
};

struct Hold {
    signed char dx, dy;
    u8 kind, witness;
};

// The kind of a hold that `local_keep` has yet to seek. Its way holds the slices.
#define UNSOUGHT 255

struct Spot {
    float height;
    u16 fresh, slices;
    Hold hold;
    Tally stands, drops;
    u8 sharpness, paint, height_weight, ground;

    INLINE Verdict cell() const {
        if (stands.sure >= FIRM) return OBSTACLE;
        if (drops.sure >= FIRM) return DROP_OFF;
        if (stands.possible > 0 || drops.possible > 0 || ground == 0) return UNKNOWN;
        return paint > 0 ? LINE : ground & NEAR ? FREE : OPEN;
    }
};

struct Linear {
    float by_column, by_row, base;

    INLINE float at(float column, float row) const { return by_column * column + by_row * row + base; }
};

struct View {
    Setup setup;
    Stance stance;
    Linear on_ground[3], on_body[3];
    float across[2];
    int shift[2];
    float image[2];
    int tile_px;
    float hole_range, clear_m;
    u32 wear, vouching, witness, has_moved;
};

struct Sample {
    u32 verdicts, slices;
    float height;

    INLINE bool has(Verdict verdict) const { return verdicts >> verdict & 1; }
    INLINE bool is_ground() const { return (verdicts & ~GROUND) == 0; }
};

enum Rays { BLOCKED, NOT_IN_VIEW, UNSURE, SKY, THROUGH };

struct Frame {
    const View& view;
    const Plane<Finding>& findings;
    const Plane<u16>& tiles;

    INLINE Finding finding_at(float column, float row) const {
        return view.setup.value_at(findings, view.on_ground[0].at(column, row), view.on_ground[1].at(column, row), Finding{OUT_OF_VIEW << SLICES, 0});
    }

    INLINE u32 slices_at(float column, float row) const { return finding_at(column, row).marks & ((1 << SLICES) - 1); }

    // A whole warp seeks one cell's hold, each lane in its share of the places.
    INLINE Hold hold(float column, float row, u32 slices) const {
        constexpr int ALONG = 2 * NEAR_STRIDES + 1, PLACES = (2 * ACROSS_STRIDES + 1) * ALONG;
        auto outward = [](int turn) { return (float)((turn + 1) / 2 * (turn % 2 == 0 ? STRIDE_CELLS : -STRIDE_CELLS)); };
        auto way = [&](int place) {
            float across = outward(place / ALONG), along = outward(place % ALONG);
            return make_int2((int)(across * view.across[0] - along * view.across[1]), (int)(across * view.across[1] + along * view.across[0]));
        };
        int first = PLACES;
#pragma unroll 6
        for (int turn = 0; turn < (PLACES + WARP - 1) / WARP; turn++) {
            int place = turn * WARP + threadIdx.x % WARP;
            if (holds(column + (float)way(place).x, row + (float)way(place).y, slices)) first = min(first, place);
        }
        for (int gap = 1; gap < WARP; gap *= 2) first = min(first, __shfl_xor_sync(ALL_LANES, first, gap));
        if (first == PLACES) return {0, 0, 0, 0};
        return {(signed char)way(first).x, (signed char)way(first).y, (u8)(first / ALONG < ALONG ? NEAR_HOLD : FAR_HOLD), (u8)view.witness};
    }

    INLINE bool holds(float column, float row, u32 slices) const {
        u32 below = ((slices & (0u - slices)) - 1) | 1, there = slices_at(column, row), bridged = 0;
        for (int gap = 0; gap < GAP_SLICES; gap++) bridged |= there >> gap;
        return (bridged & below) == below;
    }

    INLINE bool is_clear_around(float column, float row, bool wholly) const {
        if (!(GROUND >> (finding_at(column, row).marks >> SLICES) & 1)) return false;
        u32 slices = 0, verdicts = 0;
        for (int dy = -STRIDE_CELLS; dy <= STRIDE_CELLS; dy++) {
#pragma unroll
            for (int dx = -STRIDE_CELLS; dx <= STRIDE_CELLS; dx++) {
                u32 marks = finding_at(column + (float)dx, row + (float)dy).marks;
                slices |= marks & ((1 << SLICES) - 1), verdicts |= 1u << (marks >> SLICES);
            }
        }
        return slices == 0 && !(wholly && verdicts >> OUT_OF_VIEW & 1);
    }

    INLINE Sample sample(float column, float row) const {
        Sample found = {0, 0, 0.0f};
        int sum_mm = 0, deepest_mm = 0;
#pragma unroll
        for (int corner = 0; corner < 4; corner++) {
            float x = column + (corner & 1 ? SAMPLE_CELLS : -SAMPLE_CELLS), y = row + (corner & 2 ? SAMPLE_CELLS : -SAMPLE_CELLS);
            Finding finding = finding_at(x, y);
            deepest_mm = min(deepest_mm, (int)finding.height_mm);
            found.verdicts |= 1u << (finding.marks >> SLICES), found.slices |= finding.marks & ((1 << SLICES) - 1), sum_mm += finding.height_mm;
        }
        found.height = (float)(found.is_ground() ? sum_mm : 4 * deepest_mm) * (0.25f / MM_PER_M);
        return found;
    }

    INLINE Vec3 optical(float dx, float dy, float z) const {
        const Stance& pose = view.stance;
        Vec3 way = {dx, dy, z - pose.height};
        return {dot(way, {pose.forward.x, pose.left.x, pose.up.x}), dot(way, {pose.forward.y, pose.left.y, pose.up.y}),
                dot(way, {pose.forward.z, pose.left.z, pose.up.z})};
    }

    INLINE int rays(float dx, float dy, float low, float high) const {
        const Setup& setup = view.setup;
        Vec3 from = optical(dx, dy, low), to = optical(dx, dy, high);
        if (fminf(from.z, to.z) <= NEAREST_M) return NOT_IN_VIEW;
        float from_x = from.x * (setup.focal / from.z) + setup.cx + 0.5f, from_y = from.y * (setup.focal / from.z) + setup.cy + 0.5f;
        float to_x = to.x * (setup.focal / to.z) + setup.cx + 0.5f, to_y = to.y * (setup.focal / to.z) + setup.cy + 0.5f;
        float passed = setup.focal * setup.baseline / (fmaxf(from.z, to.z) + PASSED_CELLS * setup.resolution) - SIGMA_PX;
        float span = fmaxf(fabsf(to_x - from_x), fabsf(to_y - from_y));
        int steps = (int)fminf(span / (float)view.tile_px + 1.0f, (float)MOST_TILES), least = THROUGH;
        for (int step = 0; step <= steps; step++) {
            float share = (float)step / (float)steps, x = from_x + (to_x - from_x) * share, y = from_y + (to_y - from_y) * share;
            int seen = NOT_IN_VIEW;
            if (x >= 0.0f && y >= 0.0f && x < view.image[0] && y < view.image[1]) {
                u32 tile = tiles((int)x / view.tile_px, (int)y / view.tile_px), kind = tile >> TILE_KIND_SHIFT;
                float parallax = (float)(tile & ((1 << TILE_KIND_SHIFT) - 1)) * (1.0f / TILE_STEPS_PER_PX);
                seen = parallax > passed ? BLOCKED : kind == TILE_MEASURED ? THROUGH : kind == TILE_BLANK ? SKY : UNSURE;
            }
            least = min(least, seen);
        }
        return least;
    }

    INLINE bool is_gone(const Spot& spot, float column, float row, float dx, float dy, const Sample& found) const {
        float thickness = view.setup.robot_height / (float)SLICES, floor = fmaxf(found.height, -view.setup.step) + view.setup.step;
        int support = (int)(floor / thickness) - 1;
        bool is_seen = found.is_ground() || spot.stands.possible < FIRM;
        bool is_loose = spot.hold.kind != NO_HOLD && is_clear_around(column + (float)spot.hold.dx, row + (float)spot.hold.dy, spot.hold.witness != view.witness);
        int for_resting = is_loose && spot.hold.kind == NEAR_HOLD ? NOT_IN_VIEW : UNSURE, for_hanging = for_resting;
        if (for_resting == UNSURE && !(is_loose && spot.stands.sure < FIRM) && spot.stands.possible >= FIRM) {
            for_hanging = is_clear_around(column, row, false) ? SKY : THROUGH;
        }
        for (int slice = 0; slice < SLICES; slice++) {
            if (!(spot.slices >> slice & 1)) continue;
            int seen = rays(dx, dy, fmaxf((float)slice * thickness, floor), fmaxf((float)(slice + 1) * thickness, floor));
            bool rests = slice - support <= GAP_SLICES;
            if (seen < (rests ? for_resting : for_hanging)) return false;
            support = rests ? slice : support, is_seen |= seen == THROUGH;
        }
        return is_seen;
    }

    INLINE Verdict enter(Spot& spot, float column, float row) const {
        const Setup& setup = view.setup;
        Sample found = sample(column, row);
        float dx = view.on_ground[0].at(column, row) - setup.camera_x, dy = view.on_ground[1].at(column, row) - setup.camera_y;
        float range = sqrtf(dx * dx + dy * dy), sigma = fmaxf(setup.spread(optical(dx, dy, 0.0f).z) * range, NEAREST_M * setup.resolution);
        int weight = (int)clamp(0.5f * (float)MOST_WEIGHT * setup.resolution / sigma, 1.0f, (float)MOST_WEIGHT);

        if (found.slices) {
            spot.hold = holds(column, row, found.slices) ? Hold{0, 0, NEAR_HOLD, (u8)view.witness}
                                                         : Hold{(signed char)found.slices, (signed char)(found.slices >> 8), UNSOUGHT, 0};
            spot.stands.add(weight, found.has(OBSTACLE));
            spot.slices |= (u16)found.slices, spot.sharpness = (u8)max((int)spot.sharpness, weight);
            if (found.has(OBSTACLE)) spot.ground = 0;
        } else if (spot.slices && 2 * weight >= spot.sharpness && is_gone(spot, column, row, dx, dy, found)) {
            spot.stands.refute(weight);
            if (spot.stands.possible == 0) spot.slices = 0;
        }
        float plane = view.on_ground[2].at(column, row);
        float known = spot.height_weight > 0 ? spot.height : view.on_body[2].at(column, row);
        bool is_overhead = plane - known > setup.step;
        bool drops = found.has(DROP_OFF) && !is_overhead;
        if (drops || (found.has(MAY_DROP) && !is_overhead)) spot.drops.add(weight, drops), spot.ground = 0;
        if (found.has(LINE)) {
            spot.paint = (u8)min(spot.paint + weight, MOST_SUM);
        } else if (found.is_ground()) {
            spot.paint = (u8)max(spot.paint - weight, 0);
        }
        if (found.is_ground()) {
            bool is_near = range <= view.hole_range;
            spot.drops.refute(is_near ? weight : 0);
            spot.ground = (u8)(view.witness | (is_near ? NEAR : spot.ground & NEAR)), spot.fresh = FRESH;
            if (!spot.slices) spot.sharpness = 0;
            int sum = spot.height_weight + weight;
            spot.height += (plane + found.height - spot.height) * ((float)weight / (float)sum);
            spot.height_weight = (u8)min(sum, MOST_SUM);
        }
        return found.has(OBSTACLE) ? OBSTACLE : drops ? DROP_OFF : UNKNOWN;
    }
};

struct Corner {
    float x, y;
};

INLINE bool is_under_robot(const Plane<Corner>& footprint, float x, float y) {
    bool is_inside = false;
    Corner last = footprint(footprint.width - 1, 0);
    for (int index = 0; index < footprint.width; index++) {
        Corner corner = footprint(index, 0);
        is_inside ^= (corner.y > y) != (last.y > y) && x < corner.x + (last.x - corner.x) * (y - corner.y) / (last.y - corner.y);
        last = corner;
    }
    return is_inside;
}

KERNEL void local_fuse(Plane<View> views, Plane<Finding> findings, Plane<u16> tiles, Plane<Corner> footprint, Plane<Spot> kept, Plane<Spot> spots,
                       Plane<u8> cells) {
    int column = thread_x(), row = thread_y();
    if (!cells.contains(column, row)) return;
    const View view = views(0, 0);
    Spot spot = {};
    if (kept.contains(column + view.shift[0], row + view.shift[1])) spot = kept(column + view.shift[0], row + view.shift[1]);
    if (view.has_moved) spot.hold.witness = 0;
    spot.fresh = (u16)(spot.fresh > view.wear ? spot.fresh - view.wear : 0);
    if (spot.fresh == 0 || (spot.ground & view.vouching) == 0) spot.ground = 0;
    Verdict found = view.witness ? Frame{view, findings, tiles}.enter(spot, (float)column, (float)row) : UNKNOWN;
    float x = view.on_body[0].at((float)column, (float)row), y = view.on_body[1].at((float)column, (float)row);
    bool is_under = view.vouching & TRODDEN && is_under_robot(footprint, x, y);
    if (is_under) spot.stands = spot.drops = Tally{0, 0}, spot.slices = 0, spot.sharpness = 0, found = UNKNOWN;
    if (is_under || x * x + y * y < view.clear_m * view.clear_m) {
        spot.ground = TRODDEN | NEAR, spot.fresh = FRESH;
        if (spot.height_weight == 0) spot.height = view.on_body[2].at((float)column, (float)row), spot.height_weight = 1;
    }
    spots(column, row) = spot, cells(column, row) = (u8)(found != UNKNOWN ? found : spot.cell());
}

// A warp's cells lie far apart, since those that need a search lie close together.
KERNEL void local_keep(Plane<View> views, Plane<Finding> findings, Plane<u16> tiles, Plane<Spot> spots, Plane<Spot> kept) {
    const int lane = threadIdx.x % WARP, at = 2 * (thread_x() / WARP + lane / 2 * (gridDim.x * blockDim.x / WARP)) + lane % 2;
    const int column = at % spots.width, row = at / spots.width;
    Spot spot = row < spots.height ? spots(column, row) : Spot{};
    const u32 slices = (u8)spot.hold.dx | (u8)spot.hold.dy << 8;
    for (u32 waiting = __ballot_sync(ALL_LANES, spot.hold.kind == UNSOUGHT); waiting; waiting &= waiting - 1) {
        const auto its = [&](int value) { return __shfl_sync(ALL_LANES, value, __ffs(waiting) - 1); };
        const int x = its(column), y = its(row);
        const Hold hold = Frame{views(0, 0), findings, tiles}.hold((float)x, (float)y, its(slices));
        if (lane == __ffs(waiting) - 1) spots(column, row).hold = spot.hold = hold;
    }
    if (row < spots.height) kept(column, row) = spot;
}

KERNEL void local_relief(float resolution, int reach, Plane<Spot> spots, Plane<u8> cells, Plane<float> heights, Plane<float> slopes) {
    int column = thread_x(), row = thread_y();
    if (!cells.contains(column, row)) return;
    auto is_ground = [&](int dx, int dy) { return cells.contains(column + dx, row + dy) && (GROUND >> cells(column + dx, row + dy) & 1); };
    float own = spots(column, row).height;
    bool has_slope = is_ground(0, 0);
    auto grade = [&](int dx, int dy) {
        bool has_ahead = is_ground(dx, dy), has_behind = is_ground(-dx, -dy);
        float ahead = has_ahead ? spots(column + dx, row + dy).height : own, behind = has_behind ? spots(column - dx, row - dy).height : own;
        has_slope &= has_ahead || has_behind;
        return (ahead - behind) / ((float)(max(has_ahead + has_behind, 1) * reach) * resolution);
    };
    float x = grade(reach, 0), y = grade(0, reach);
    heights(column, row) = is_ground(0, 0) ? own : not_a_number();
    slopes(column, row) = has_slope ? sqrtf(x * x + y * y) : not_a_number();
}

KERNEL void local_along(int reach, Plane<u8> cells, Plane<u16> along) {
    int column = thread_x(), row = thread_y(), least = NONE_NEAR;
    if (!cells.contains(column, row)) return;
#pragma unroll 8
    for (int other = max(column - reach, 0); other <= min(column + reach, cells.width - 1); other++) {
        int cell = cells(other, row);
        if (cell == OBSTACLE || cell == DROP_OFF) least = min(least, (other - column) * (other - column));
    }
    along(column, row) = (u16)least;
}

KERNEL void local_distance(float resolution, int reach, Plane<u16> along, Plane<float> distances) {
    int column = thread_x(), row = thread_y(), least = NONE_NEAR;
    if (!along.contains(column, row)) return;
#pragma unroll 8
    for (int other = max(row - reach, 0); other <= min(row + reach, along.height - 1); other++) {
        least = min(least, along(column, other) + (other - row) * (other - row));
    }
    distances(column, row) = least <= reach * reach ? sqrtf((float)least) * resolution : infinity();
}
