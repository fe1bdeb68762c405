// What the learned matcher takes from the images and from SGM.
#pragma once
#include "learned.cuh"

constexpr int BLOCK_WIDTH = 32, BLOCK_HEIGHT = 8, WINDOW = 2 * DETAIL_REACH + 1;

// For each pixel of the thread's half, the sum of the magnitudes in its window. The block's first half is at `corner`.
template <typename T>
INLINE void boxed(Plane<T> plane, int2 corner, int (&sums)[4]) {
    constexpr int PAIRS = BLOCK_WIDTH + DETAIL_REACH, ROWS = 2 * BLOCK_HEIGHT + WINDOW - 1;
    __shared__ u32 tile[ROWS][PAIRS];
    for (int i = threadIdx.y * BLOCK_WIDTH + threadIdx.x; i < ROWS * PAIRS; i += BLOCK_WIDTH * BLOCK_HEIGHT) {
        const int x = 2 * (corner.x + i % PAIRS) - DETAIL_REACH, y = 2 * corner.y + i / PAIRS - DETAIL_REACH;
        tile[i / PAIRS][i % PAIRS] = abs((int)plane.clamped(x, y)) | abs((int)plane.clamped(x + 1, y)) << 16;
    }
    __syncthreads();
    each<4>([&](int pixel) { sums[pixel] = 0; });
    each<WINDOW + 1>([&](int row) {
        const u32* pairs = tile[2 * threadIdx.y + row] + threadIdx.x;
        u32 all = 0;
        each<DETAIL_REACH + 1>([&](int i) { all = __dp2a_lo(pairs[i], 0x0101u, all); });
        const int first = all - (pairs[DETAIL_REACH] >> 16), second = all - (pairs[0] & 0xffff);
        if (row < WINDOW) sums[0] += first, sums[1] += second;
        if (row > 0) sums[2] += first, sums[3] += second;
    });
}

KERNEL void learned_relief(Plane<u8> gray, Plane<i16> relief) {
    const int x = thread_x(), y = thread_y();
    int sums[4];
    boxed(gray, {x - (int)threadIdx.x, y - (int)threadIdx.y}, sums);
    if (!relief.contains(2 * x, 2 * y)) return;
    each<4>([&](int pixel) { sums[pixel] = DETAIL_AREA * gray.clamped(2 * x + pixel % 2, 2 * y + pixel / 2) - sums[pixel]; });
    each<2>([&](int row) { relief.row_as<u32>(2 * y + row)[x] = __byte_perm(sums[2 * row], sums[2 * row + 1], 0x5410); });
}

KERNEL void learned_picture(Plane<u32> rgb, Plane<i16> relief, Features<16> picture, Features<1> detail) {
    const int x = thread_x() - MARGIN_CELLS, y = thread_y() - MARGIN_ROWS;
    int values[4];
    boxed(relief, {x - (int)threadIdx.x, y - (int)threadIdx.y}, values);
    if (x >= picture.width() + MARGIN_CELLS || y >= picture.height() + MARGIN_ROWS) return;
    u32 pixels[4];
    each<4>([&](int pixel) { pixels[pixel] = SIGNED_ZERO * 0x01010101u; });
    if (picture.contains(x, y)) {
        each<4>([&](int pixel) {
            const int column = 2 * x + pixel % 2, row = 2 * y + pixel / 2;
            const int value = divided(relief(column, row) * DETAIL_AREA * ONE, values[pixel] + LEAST_CONTRAST);
            values[pixel] = within(value, -SIGNED_ZERO, SIGNED_ZERO - 1);
            pixels[pixel] = (rgb.clamped(column, row) >> 1 & 0x7f7f7f) | (values[pixel] + SIGNED_ZERO) << 24;
        });
        each<2>([&](int row) { *detail.at<u16>(2 * x, 2 * y + row) = __byte_perm(values[2 * row], values[2 * row + 1], 0x40); });
    }
    *picture.at<uint4>(x, y) = {pixels[0], pixels[1], pixels[2], pixels[3]};
}

struct __align__(8) Measured {
    Half half;
    u32 reasons;
};

// A block takes a square of halves, whose side is the bits of a word.
KERNEL void __launch_bounds__(WARP * WARP)
learned_measured(Plane<Match> sgm, Plane<Measured> measured, Plane<u32> in_rows, Plane<u32> in_columns) {
    __shared__ u32 rows[WARP];
    const int x = thread_x(), y = thread_y();
    int valid[4], levels[4], sure = 0;
    u32 reasons = 0;
    each<4>([&](int pixel) {
        const Match found = sgm.clamped(2 * x + pixel % 2, 2 * y + pixel / 2);
        const int why = reason_of(found);
        valid[pixel] = why == VALID, levels[pixel] = level_of(found), sure += valid[pixel] * (confidence_of(found) + 128);
        reasons += 2 * packed(why == NO_TEXTURE, why == AMBIGUOUS, why == OCCLUDED, why == OUT_OF_RANGE);
    });
    const bool inside = measured.contains(x, y);
    if (inside) measured(x, y) = {{(i16)(sure ? pick(valid, levels) : MISSING), (i16)(sure >> 5)}, reasons};
    const u32 row = __ballot_sync(ALL_LANES, inside && sure);
    if (threadIdx.x == 0) rows[threadIdx.y] = row;
    if (threadIdx.x == 0 && inside) in_rows(blockIdx.x, y) = row;
    __syncthreads();
    const u32 column = __ballot_sync(ALL_LANES, rows[threadIdx.x] >> threadIdx.y & 1);
    const int at = blockIdx.x * WARP + threadIdx.y;
    if (threadIdx.x == 0 && at < measured.width) in_columns(at, blockIdx.y) = column;
}

// The places of the nearest set bits before and after `at`, or -1.
template <typename Word>
INLINE int2 nearest(int at, int words, Word word) {
    int low = at / WARP, high = low;
    u32 before = word(low) & ~(~1u << at % WARP), after = word(high) & ~0u << at % WARP;
    while (!before && low > 0) before = word(--low);
    while (!after && high + 1 < words) after = word(++high);
    return {before ? low * WARP + WARP - 1 - __clz(before) : -1, after ? high * WARP + __ffs(after) - 1 : -1};
}

// A warp takes two rows of 16 halves.
KERNEL void learned_start(Plane<Measured> measured, Plane<u32> in_rows, Plane<u32> in_columns, Plane<Half> halves,
                          Plane<Quarter> quarters) {
    const int x = blockIdx.x * WARP + threadIdx.z % 2 * 16 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.z / 2 * 2 + threadIdx.y;
    const bool inside = halves.contains(x, y);
    Measured own = measured.clamped(x, y);
    int sides[4] = {own.half.level, own.half.level, own.half.level, own.half.level};
    if (inside && own.half.level == MISSING) {
        const int2 columns = nearest(x, in_rows.width, [&](int i) { return in_rows(i, y); });
        const int2 rows = nearest(y, in_columns.height, [&](int i) { return in_columns(x, i); });
        if (columns.x >= 0) sides[0] = measured(columns.x, y).half.level;
        if (columns.y >= 0) sides[1] = measured(columns.y, y).half.level;
        if (rows.x >= 0) sides[2] = measured(x, rows.x).half.level;
        if (rows.y >= 0) sides[3] = measured(x, rows.y).half.level;
        const int in_row = min(sides[0], sides[1]), in_column = min(sides[2], sides[3]);
        own.half.level = in_row != MISSING ? in_row : in_column != MISSING ? in_column : 0;
    }
    if (inside) halves(x, y) = own.half;
    int levels[4];
    each<4>([&](int half) { levels[half] = __shfl_xor_sync(ALL_LANES, own.half.level, half % 2 + half / 2 * 16); });
    own.reasons += __shfl_xor_sync(ALL_LANES, own.reasons, 1);
    own.reasons += __shfl_xor_sync(ALL_LANES, own.reasons, 16);
    if (!inside || (x | y) & 1) return;
    Quarter quarter = {{}, pick({1, 1, 1, 1}, levels), own.reasons};
    each<4>([&](int side) { quarter.fills[side] = sides[side] != MISSING ? sides[side] : quarter.base; });
    quarters(x / 2, y / 2) = quarter;
}
