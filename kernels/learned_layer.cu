// One convolution of the learned matcher. A warp takes TILES tiles of a row's cells, and GROUPS groups of outputs.
// A lane holds the sums of two cells in each tile, and of 4 * GROUPS neighboring outputs, as tensor cores leave them.
// A row of the window is one run of bytes, and the plane's margin is its border, so nothing is staged or tested.
#include "learned_cells.cuh"

constexpr int STEPS = (SIDE * INPUTS + TILE_INPUTS - 1) / TILE_INPUTS;  // in a row of the window
constexpr int SHARE = GROUPS * GROUP, OURS = 4 * GROUPS, CELLS = 2 * TILES;

#if AMPERE && !defined(VERGENCE_EMULATOR)
// Adds a product of 16×32 by 32×8 bytes. The lane gives its part of two cells' inputs, and of one output's weights.
INLINE void multiply_tiles(int& a, int& b, int& c, int& d, uint2 first, uint2 second, uint2 weights) {
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+r"(a), "+r"(b), "+r"(c), "+r"(d)
        : "r"(first.x), "r"(second.x), "r"(first.y), "r"(second.y), "r"(weights.x), "r"(weights.y));
}
#endif

// Adds TILE_INPUTS inputs of each cell.
INLINE void step(int (&sums)[CELLS][OURS], const uint2* const (&inputs)[CELLS], int offset, const uint4* weights) {
#if AMPERE
    uint2 ours[CELLS];
#pragma unroll
    for (int cell = 0; cell < CELLS; cell++) ours[cell] = __ldg(inputs[cell] + offset + threadIdx.x % 4);
#pragma unroll
    for (int group = 0; group < GROUPS; group++) {
        const uint4 both = __ldg(weights + group * WARP + threadIdx.x);
#pragma unroll
        for (int cell = 0; cell < CELLS; cell += 2) {
            int *first = sums[cell] + 4 * group, *second = sums[cell + 1] + 4 * group;
            multiply_tiles(first[0], first[1], second[0], second[1], ours[cell], ours[cell + 1], {both.x, both.y});
            multiply_tiles(first[2], first[3], second[2], second[3], ours[cell], ours[cell + 1], {both.z, both.w});
        }
    }
#else
#pragma unroll 1
    for (int quad = 0; quad < 4; quad++) {
        uint2 ours[CELLS];
#pragma unroll
        for (int cell = 0; cell < CELLS; cell++) ours[cell] = inputs[cell][offset + quad];
#pragma unroll
        for (int pair = 0; pair < 2 * GROUPS; pair++) {
            const uint4 both = weights[pair / 2 * WARP + (threadIdx.x % 4 * 2 + pair % 2) * 4 + quad];
#pragma unroll
            for (int cell = 0; cell < CELLS; cell++) {
                int* sum = sums[cell] + pair / 2 * 4 + pair % 2;
                sum[0] = __dp4a((int)ours[cell].x, (int)both.x, __dp4a((int)ours[cell].y, (int)both.y, sum[0]));
                sum[2] = __dp4a((int)ours[cell].x, (int)both.z, __dp4a((int)ours[cell].y, (int)both.w, sum[2]));
            }
        }
    }
#endif
}

// Four lanes hold a cell's outputs.
INLINE void make_unit(int (&values)[OURS]) {
    int squares = 0;
#pragma unroll
    for (int i = 0; i < OURS; i++) squares += values[i] * values[i];
    squares += __shfl_xor_sync(ALL_LANES, squares, 1);
    squares += __shfl_xor_sync(ALL_LANES, squares, 2);
    squares = (squares + ONE * ONE) << 8;
    int length = (int)sqrtf((float)squares);
    length -= length * length > squares;
    const int gain = (u32)(UNIT << 16) / (u32)length;
#pragma unroll
    for (int i = 0; i < OURS; i++) values[i] = shifted(values[i] * gain, 12);
}

struct __align__(GROUPS == 2 ? 8 : 4) Words { u32 of[GROUPS]; };

KERNEL void __launch_bounds__(WARP * BLOCK_ROWS)
learned_layer(Plane<u32> table, Features<INPUTS> input, Features<OUTPUTS> skip, Features<OUTPUTS> out, int down) {
    const int left = blockIdx.x * TILES * TILE_CELLS + threadIdx.x / 4, y = thread_y(), width = out.width();
    if (y >= out.height()) return;
    const int4* numbers = table.row_as<int4>(blockIdx.z) + threadIdx.x % 4 * GROUPS;
    int sums[CELLS][OURS];
    const uint2* inputs[CELLS];
#pragma unroll
    for (int cell = 0; cell < CELLS; cell++) {
        const int x = min(left + cell * TILE_CELLS / 2, width - 1);
        inputs[cell] = input.at<uint2>((x << UP >> down) - (SIDE - 1) / 2, (y << UP >> down) - (SIDE - 1) / 2);
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            const int4 bias = __ldg(numbers + group);
            int* sum = sums[cell] + 4 * group;
            sum[0] = bias.x, sum[1] = bias.y, sum[2] = bias.z, sum[3] = bias.w;
        }
    }
    const uint4* weights = table.row_as<uint4>(blockIdx.z) + SHARE / 2;
#if AMPERE
#pragma unroll
#endif
    for (int row = 0; row < SIDE; row++) {
#if AMPERE
#pragma unroll
#endif
        for (int i = 0; i < STEPS; i++) step(sums, inputs, 4 * i, weights + (row * STEPS + i) * GROUPS * WARP);
#pragma unroll
        for (int cell = 0; cell < CELLS; cell++) inputs[cell] += input.bytes.pitch / 8;
    }

    const int place = blockIdx.z * 4 + threadIdx.x % 4;
#pragma unroll
    for (int cell = 0; cell < CELLS; cell++) {
        const int x = left + cell * TILE_CELLS / 2;
        Words words = SKIPS ? skip.at<Words>(min(x, width - 1), y)[place] : Words{};
        int(&values)[OURS] = sums[cell];
#pragma unroll
        for (int i = 0; i < OURS; i++) {
            const int4 shifts = __ldg(numbers + SHARE / 4 + i / 4);
            const int shift = i % 4 == 0 ? shifts.x : i % 4 == 1 ? shifts.y : i % 4 == 2 ? shifts.z : shifts.w;
            values[i] = min(max((values[i] >> shift) + byte_of(words.of[i / 4], i % 4), LEAST), 127);
        }
        if (MAKES_UNIT) make_unit(values);
#pragma unroll
        for (int i = 0; i < OURS; i += 4) words.of[i / 4] = packed(values[i], values[i + 1], values[i + 2], values[i + 3]);
        if (x < width) out.at<Words>(x, y)[place] = words;
    }
}
