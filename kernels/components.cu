// Removal of small patches, by union-find: first within tiles in shared memory, then across their
// borders. A pixel's name is y << 16 | x, and a patch's root is its lowest name.
#include "common.cuh"

#if MASK
typedef u8 Pixel;
INLINE bool is_member(Pixel pixel) { return pixel != 0; }
INLINE bool counts(Pixel pixel) { return pixel >= 128; }
INLINE bool joins(Pixel a, Pixel b, int) { return a && b; }
INLINE Pixel removed(Pixel) { return 0; }
#define NOTHING 0
#else
typedef Match Pixel;
INLINE bool is_member(Pixel pixel) { return is_valid(pixel); }
INLINE bool counts(Pixel pixel) { return is_valid(pixel); }
INLINE bool joins(Pixel a, Pixel b, int step) { return is_valid(a | b) && abs(level_of(a) - level_of(b)) <= step; }
INLINE Pixel removed(Pixel pixel) { return reject(pixel, SPECKLE); }
#define NOTHING make_match(0, OUTSIDE, 0)
#endif

// The parent of a pixel that needs no more work: not a member, or in a patch that is large within its tile.
#define SETTLED 0xffffffffu
#define ROWS_PER_WARP 4

INLINE Pixel pixel_at(Plane<Pixel> image, int x, int y) { return image.contains(x, y) ? image(x, y) : NOTHING; }
INLINE u32 name_of(int x, int y) { return y << 16 | x; }
INLINE u32& named(Plane<u32> plane, u32 name) { return plane(name & 0xffff, name >> 16); }

// Puts a and b in one tree. It only ever lowers parents, atomically, so any number may run at once.
template <typename Parent>
INLINE void unite(u32 a, u32 b, Parent parent) {
    while (a != b) {
        u32 high = max(a, b), low = min(a, b);
        u32 former = atomicMin(&parent(high), low);
        if (former == high) return;
        a = former;
        b = low;
    }
}

template <typename Parent>
INLINE u32 root_of(u32 name, Parent parent) {
    for (u32 up = parent(name); up != name; up = parent(name)) name = up;
    return name;
}

// Points each member at its root within the tile, and gives that root the patch's count.
// Only the first pixel of each run in a row takes part in the trees.
KERNEL void components_label(Plane<Pixel> image, Plane<u32> parents, Plane<u32> totals, u32 min_pixels, int step) {
    __shared__ u32 local_parents[TILE_HEIGHT * WARP], local_totals[TILE_HEIGHT * WARP];
    auto parent = [&](u32 index) -> u32& { return local_parents[index]; };
    int lane = threadIdx.x, first_row = threadIdx.y * ROWS_PER_WARP;
    int left = blockIdx.x * WARP, top = blockIdx.y * TILE_HEIGHT, x = left + lane;

    // Entry 0 is the row above this warp's.
    Pixel pixels[ROWS_PER_WARP + 1];
    u32 runs[ROWS_PER_WARP + 1], starts[ROWS_PER_WARP + 1];
#pragma unroll
    for (int i = 0; i <= ROWS_PER_WARP; i++) pixels[i] = first_row + i > 0 ? pixel_at(image, x, top + first_row + i - 1) : NOTHING;
#pragma unroll
    for (int i = 0; i <= ROWS_PER_WARP; i++) {
        Pixel west = __shfl_up_sync(ALL_LANES, (u32)pixels[i], 1);
        starts[i] = __ballot_sync(ALL_LANES, lane == 0 || !joins(pixels[i], west, step));
        u32 row_start = (first_row + i - 1) * WARP;
        runs[i] = row_start + 31 - __clz(starts[i] & (ALL_LANES >> (31 - lane)));
        if (i > 0) {
            local_parents[row_start + lane] = row_start + lane;
            local_totals[row_start + lane] = 0;
        }
    }
    __syncthreads();

#pragma unroll
    for (int i = 1; i <= ROWS_PER_WARP; i++) {
        bool north = joins(pixels[i], pixels[i - 1], step);
        // Two runs need joining once: not where the pixel to the west has done it.
        u32 links = __ballot_sync(ALL_LANES, north), repeats = links << 1 & ~starts[i] & ~starts[i - 1];
        if ((links & ~repeats) >> lane & 1) unite(runs[i], runs[i - 1], parent);
#if MASK
#pragma unroll
        for (int side = -1; side <= 1; side += 2) {
            int other = min(max(lane + side, 0), WARP - 1);
            u32 run = __shfl_sync(ALL_LANES, is_member(pixels[i - 1]) ? runs[i - 1] : SETTLED, other);
            if (is_member(pixels[i]) && !north && run != SETTLED) unite(runs[i], run, parent);
        }
#endif
    }
    __syncthreads();

    u32 roots[ROWS_PER_WARP + 1];
#pragma unroll
    for (int i = 1; i <= ROWS_PER_WARP; i++) {
        roots[i] = root_of(runs[i], parent);
        u32 counted = __ballot_sync(ALL_LANES, counts(pixels[i])) >> lane, later = starts[i] >> lane >> 1;
        u32 run_bits = later ^ (later - 1);
        if (!(starts[i] >> lane & 1) || !is_member(pixels[i])) continue;
        // A run that comes in from the tile to the west has had its bonus there.
        bool goes_on = RUN_BONUS && lane == 0 && joins(pixels[i], pixel_at(image, x - 1, top + first_row + i - 1), step);
        atomicAdd(&local_totals[roots[i]], (u32)__popc(counted & run_bits) + (goes_on ? 0 : RUN_BONUS));
    }
    __syncthreads();

#pragma unroll
    for (int i = 1; i <= ROWS_PER_WARP; i++) {
        int y = top + first_row + i - 1;
        if (!image.contains(x, y)) continue;
        u32 total = local_totals[roots[i]], root = name_of(left + roots[i] % WARP, top + roots[i] / WARP);
        bool open = is_member(pixels[i]) && total < min_pixels;
        parents(x, y) = open ? root : SETTLED;
        if (open) totals(x, y) = root == name_of(x, y) ? total : 0;
    }
}

// This thread's pixel on its tile's border, and the step that leads out of the tile.
struct Border {
    int x, y, dx, dy;
};

INLINE Border border_pixel() {
    int left = blockIdx.x * WARP, top = blockIdx.y * TILE_HEIGHT, i = threadIdx.x;
    if (i < WARP) return {left + i, top, 0, -1};
    if (i < 2 * WARP) return {left + i - WARP, top + TILE_HEIGHT - 1, 0, 1};
    if (i < 2 * WARP + TILE_HEIGHT) return {left, top + i - 2 * WARP, -1, 0};
    return {left + WARP - 1, top + i - 2 * WARP - TILE_HEIGHT, 1, 0};
}

// Joins small patches across borders. One that touches a large patch is counted as large itself.
KERNEL void components_join(Plane<Pixel> image, Plane<u32> parents, Plane<u32> totals, u32 min_pixels, int step) {
    Border at = border_pixel();
    if (!image.contains(at.x, at.y)) return;
    u32 mine = parents(at.x, at.y);
    if (mine == SETTLED) return;
    for (int side = -MASK; side <= MASK; side++) {
        int x = at.x + (at.dx ? at.dx : side), y = at.y + (at.dy ? at.dy : side);
        if (!joins(image(at.x, at.y), pixel_at(image, x, y), step)) continue;
        u32 theirs = parents(x, y);
        if (theirs == SETTLED) atomicMax(&named(totals, mine), min_pixels);
        else if (at.dx + at.dy < 0) unite(mine, theirs, [&](u32 name) -> u32& { return named(parents, name); });
    }
}

// Moves the counts of the trees that were joined to their roots. Each such tree has a pixel on a border,
// which is its first root or still points at it. Taking a count out makes sure that it moves once.
KERNEL void components_count(Plane<Pixel> image, Plane<u32> parents, Plane<u32> totals, u32 min_pixels, int) {
    Border at = border_pixel();
    if (!image.contains(at.x, at.y) || parents(at.x, at.y) == SETTLED) return;
    auto parent = [&](u32 name) -> u32& { return named(parents, name); };
    u32 name = name_of(at.x, at.y), root = root_of(name, parent), total = 0;
    if (name != root) total += atomicExch(&named(totals, name), 0u);
    if (parent(name) != root) total += atomicExch(&named(totals, parent(name)), 0u);
    // A count stops growing once it is enough, so it cannot overflow.
    if (total > 0 && atomicAdd(&named(totals, root), total) >= min_pixels) atomicMin(&named(totals, root), min_pixels);
}

KERNEL void components_remove(Plane<Pixel> image, Plane<u32> parents, Plane<u32> totals, u32 min_pixels, int, Plane<Pixel> kept) {
    struct __align__(4 * sizeof(Pixel)) Quad {
        Pixel pixels[4];
    };
    int quad = thread_x(), y = thread_y();
    if (!image.contains(4 * quad, y)) return;
    Quad out = image.row_as<Quad>(y)[quad];
    uint4 four = parents.row_as<uint4>(y)[quad];
    u32 names[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
    for (int i = 0; i < 4; i++) {
        if (4 * quad + i >= image.width || names[i] == SETTLED) continue;
        u32 root = root_of(names[i], [&](u32 name) -> u32& { return named(parents, name); });
        if (named(totals, root) < min_pixels) out.pixels[i] = removed(out.pixels[i]);
    }
    kept.row_as<Quad>(y)[quad] = out;
}
