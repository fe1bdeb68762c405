// The coarse match that finds what is too near. src/stages/near is the specification.
#include "common.cuh"

#define BLOCK (CELL / 2)
#define PLACES_PER_CELL (CELL / STEP)
#define PLACES (CELLS * PLACES_PER_CELL)
#define SAMPLES (PLACES + SLACK)
#define STEP_PX (STEP * UNIT)

// A finding is one word: disparity, kind.
typedef u32 Finding;
enum Kind { UNCLEAR, BEHIND, WITHIN, LIKELY, NEAR };

INLINE int disparity_of(Finding finding) { return (i16)finding; }
INLINE int kind_of(Finding finding) { return finding >> 16; }

INLINE int climbed(int rise) {
    int rungs = 0;
#pragma unroll
    for (int i = 0; i < FLAT; i++) rungs += rise >= (int)((u64)RUNGS >> 8 * i & 0xff);
    return rungs;
}

// One block to a row of blocks.
KERNEL void near_samples(Plane<u8> gray, Plane<u8> samples, int spread) {
    const int COLUMNS = STEP * SAMPLES + 2 * BLOCK;
    __shared__ i16 sums[COLUMNS];
    int top = ((int)blockIdx.x * BLOCK - OVERHANG_Y) * UNIT;
    for (int column = threadIdx.x; column < COLUMNS; column += blockDim.x) {
        int left = (column - OVERHANG_X) * UNIT, sum = 0;
        for (int at = 0; at < BLOCK * UNIT * UNIT; at++) sum += gray.clamped(left + at % UNIT, top + at / UNIT);
        sums[column] = sum / (UNIT * UNIT);
    }
    __syncthreads();
    auto slope = [&](int column) {
        int rise = 0;
#pragma unroll
        for (int i = 0; i < BLOCK; i++) rise += sums[column + BLOCK + i] - sums[column + i];
        return FLAT + climbed(rise) - climbed(-rise);
    };
    for (int at = threadIdx.x; at < SAMPLES; at += blockDim.x) {
        int column = STEP * at + 1, west = slope(column - spread), own = slope(column), east = slope(column + spread);
        samples(at, 2 * blockIdx.x) = min(min(west, own), east);
        samples(at, 2 * blockIdx.x + 1) = max(max(west, own), east);
    }
}

// Half a window: for each of its three rows a word of four samples. The fourth word is free.
static_assert(WINDOW_X == 8 && WINDOW_Y == 3, "a window is two halves");
#define HALF_PLACES WINDOW_X

INLINE uint4 half_window(Plane<u8> samples, int place, int first_row) {
    auto word = [&](int row) {
        const u8* from = &samples(place, first_row + 2 * row);
        return (u32)(from[0] | from[2] << 8 | from[4] << 16 | from[6] << 24);
    };
    return make_uint4(word(0), word(1), word(2), 0);
}

INLINE u32 distance(uint4 a, uint4 b) { return __vsadu4(a.x, b.x) + __vsadu4(a.y, b.y) + __vsadu4(a.z, b.z); }

// A best is its cost above its place, so that the least is the first of the cheapest.
#define PLACE_BITS 16
#define NO_BEST (0xffu << PLACE_BITS)
#define LEADS(lead, cost, rival) (100 * ((cost) + lead##_MARGIN) < lead##_PERCENT * (rival))

// A warp takes TILE cells of a row. All its lanes read the same place, and SLICES warps share the places. A window's
// east half is the west half of the cell two further on, at the warp's next place.
static_assert(TILE + 2 == WARP && SLICES == HALF_PLACES, "lanes share their halves");
KERNEL void __launch_bounds__(WARP * SLICES)
    near_search(Plane<u8> left, Plane<u8> right, Plane<u8> body, Plane<Finding> findings, int least_shift, int greatest_shift) {
    __shared__ uint4 cells[CELLS + 2], least[PLACES + HALF_PLACES], greatest[PLACES + HALF_PLACES];
    __shared__ u32 bests[3][WARP], rivals[WARP];
    int lane = threadIdx.x, slice = threadIdx.y, y = blockIdx.y, x = min((int)blockIdx.x * TILE + lane, CELLS - 1);
    auto place_of = [](int cell, int shift) { return min(max(PLACES_PER_CELL * cell - shift, 0), PLACES); };
    bool is_scout = y % SCOUT_EVERY == 0;
    int first = place_of(x, greatest_shift), end = place_of(x, least_shift - 1);
    int sought = is_scout ? PLACES : place_of(blockIdx.x * TILE + TILE - 1, least_shift - 1);

    // The claims on a near place reach one place past it.
    for (int at = slice * WARP + lane; at < min(sought + 1, PLACES) + HALF_PLACES; at += WARP * SLICES) {
        uint4 low = half_window(right, at, 4 * y), high = half_window(right, at, 4 * y + 1);
        low.w = distance(low, high);
        least[at] = low;
        greatest[at] = high;
    }
    for (int at = slice * WARP + lane; at < CELLS + 2; at += WARP * SLICES) cells[at] = half_window(left, PLACES_PER_CELL * at, 4 * y);
    if (slice == 0) bests[0][lane] = bests[1][lane] = bests[2][lane] = NO_BEST, rivals[lane] = 0xff;
    __syncthreads();

    // The distances to both ends of an interval add up to its length and twice the distance to it.
    auto half_cost = [&](uint4 half, int place) {
        uint4 low = least[place];
        return distance(half, low) + distance(half, greatest[place]) - low.w;
    };
    auto cost = [&](uint4 west, uint4 east, int place) { return (half_cost(west, place) + half_cost(east, place + HALF_PLACES)) / 2; };
    uint4 west = cells[min((int)blockIdx.x * TILE + lane, CELLS + 1)], east = cells[x + 2];
    u32 near = NO_BEST, within = NO_BEST, behind = NO_BEST;
    u32 half = half_cost(west, slice);
#pragma unroll 4
    for (int place = slice; place < sought; place += SLICES) {
        u32 next = half_cost(west, place + HALF_PLACES), here = (half + __shfl_down_sync(ALL_LANES, next, 2)) / 2 << PLACE_BITS | place;
        half = next;
        if (place < first) near = min(near, here);
        else if (place < end) within = min(within, here);
        else if (is_scout) behind = min(behind, here);
    }
    atomicMin(&bests[0][lane], near);
    atomicMin(&bests[1][lane], within);
    atomicMin(&bests[2][lane], behind);
    __syncthreads();

    near = bests[0][lane], within = bests[1][lane], behind = bests[2][lane];
    u32 near_cost = near >> PLACE_BITS, within_cost = within >> PLACE_BITS;
    int near_place = (u16)near;
    const bool is_own = lane < TILE && blockIdx.x * TILE + lane < CELLS;
    if (is_own && LEADS(LIKELY, near_cost, within_cost)) {
        // At each shift, one cell claims one of the four places around the near one.
        u32 claim = 0xff;
        for (int shift = max(least_shift, -PLACES) + slice; shift <= min(greatest_shift, PLACES); shift += SLICES) {
            int reach = near_place + 1 + shift, cell = reach / PLACES_PER_CELL, place = PLACES_PER_CELL * cell - shift;
            if (reach >= 0 && cell < CELLS && place >= 0 && place < PLACES) claim = min(claim, cost(cells[cell], cells[cell + 2], place));
        }
        atomicMin(&rivals[lane], claim);
    }
    __syncthreads();
    if (slice != 0 || !is_own) return;

    auto found = [&](Kind kind, u32 best) { return (Finding)(u16)((PLACES_PER_CELL * x - (u16)best) * STEP_PX) | kind << 16; };
    uint4 flat = make_uint4(FLAT * 0x01010101u, FLAT * 0x01010101u, FLAT * 0x01010101u, 0);
    u32 blank = distance(west, flat) + distance(east, flat), rival = min(within_cost, rivals[lane]);
    int partners = body(near_place / PLACES_PER_CELL, y) | body.clamped((near_place + PLACES_PER_CELL - 1) / PLACES_PER_CELL, y);
    bool may_be_near = within != NO_BEST && !(partners & IN_RIGHT);
    Finding finding = 0;
    if (LEADS(CLEAR, behind >> PLACE_BITS, min(min(near_cost, within_cost), blank))) finding = found(BEHIND, behind);
    else if (may_be_near && LEADS(LIKELY, near_cost, rival)) finding = found(LEADS(CLEAR, near_cost, rival) ? NEAR : LIKELY, near);
    else if (LEADS(WITHIN, within_cost, min(min(near_cost, behind >> PLACE_BITS), blank))) finding = found(WITHIN, within);
    findings(x, y) = body(x, y) & IN_LEFT ? 0 : finding;
}

INLINE int agreeing(Plane<Finding> findings, int x, int y) {
    int own = disparity_of(findings(x, y)), count = 0;
#pragma unroll
    for (int dy = -CLUSTER_REACH; dy <= CLUSTER_REACH; dy++)
#pragma unroll
        for (int dx = -CLUSTER_REACH; dx <= CLUSTER_REACH; dx++) {
            Finding other = findings.contains(x + dx, y + dy) ? findings(x + dx, y + dy) : 0;
            count += kind_of(other) == NEAR && abs(disparity_of(other) - own) <= CLUSTER_PLACES * STEP_PX;
        }
    return count;
}

KERNEL void near_clusters(Plane<Finding> leads, Plane<Finding> findings) {
    int x = thread_x(), y = thread_y();
    if (!leads.contains(x, y)) return;
    Finding own = leads(x, y);
    bool is_lone = kind_of(own) == NEAR && agreeing(leads, x, y) < CLUSTER_CELLS;
    findings(x, y) = is_lone ? (own & 0xffff) | LIKELY << 16 : own;
}

// A tally is one word with a count for each kind from WITHIN on.
#define COUNT_BITS 10
static_assert((2 * DOUBT_X + 1) * (2 * DOUBT_Y + 1) < 1 << COUNT_BITS, "the counts fit");

// One block to a row, and one thread to a cell.
KERNEL void near_verdicts(Plane<Finding> findings, Plane<Match> verdicts, int min_disparity, int max_disparity) {
    __shared__ u32 columns[CELLS];
    int x = threadIdx.x, y = blockIdx.x;
    u32 tally = 0;
#pragma unroll
    for (int dy = -DOUBT_Y; dy <= DOUBT_Y; dy++) {
        int kind = findings.contains(x, y + dy) ? kind_of(findings(x, y + dy)) : UNCLEAR;
        if (kind >= WITHIN) tally += 1 << COUNT_BITS * (kind - WITHIN);
    }
    columns[x] = tally;
    __syncthreads();
    tally = 0;
    for (int at = max(x - DOUBT_X, 0); at <= min(x + DOUBT_X, CELLS - 1); at++) tally += columns[at];
    auto count = [&](Kind kind) { return tally >> COUNT_BITS * (kind - WITHIN) & ((1 << COUNT_BITS) - 1); };
    auto level = [&](int disparity) { return min((disparity - min_disparity) * LEVELS_PER_PIXEL, 0xffff); };
    Finding own = findings(x, y);
    bool seems_near = kind_of(own) >= LIKELY;
    bool is_beside = false;
#pragma unroll
    for (int at = 0; at < 9; at++) is_beside |= kind_of(findings.clamped(x + at % 3 - 1, y + at / 3 - 1)) == NEAR;
    Match verdict = make_match(0, AMBIGUOUS, 0);
    if (count(NEAR) == 0) verdict = 0;
    else if (seems_near && agreeing(findings, x, y) > 0) verdict = beyond(NEAR_END, level(disparity_of(own)));
    else if (seems_near || is_beside || (kind_of(own) != WITHIN && OUTNUMBER * (count(NEAR) + count(LIKELY)) > count(WITHIN)))
        verdict = make_match(level(max_disparity + 1), OUT_OF_RANGE, 0);
    verdicts(x, y) = verdict;
}

// Four pixels to a thread.
KERNEL void near_veto(Plane<Match> matches, Plane<Match> verdicts, Plane<Match> out) {
    int quad = thread_x(), y = thread_y();
    if (!out.contains(4 * quad, y)) return;
    uint4 m = matches.row_as<uint4>(y)[quad];
    Match verdict = verdicts(4 * quad / (CELL * UNIT), y / (CELL * UNIT));
    auto overruled = [&](Match found) {
        bool is_doubted = reason_of(verdict) == OUT_OF_RANGE && reason_of(found) != NO_TEXTURE;
        if (is_too_near(verdict) || is_doubted) return verdict;
        return reason_of(found) == FILLED ? reject(found, AMBIGUOUS) : found;
    };
    out.row_as<uint4>(y)[quad] = is_valid(verdict) ? m : make_uint4(overruled(m.x), overruled(m.y), overruled(m.z), overruled(m.w));
}
