// One convolution of the learned matcher. A warp takes TILES tiles of a row's cells, and GROUPS groups of outputs.
// A lane holds the sums of two cells in each tile, and of 4 * GROUPS neighboring outputs, as tensor cores leave them.
// A row of the window is one run of bytes, and the plane's margin is its border, so nothing is tested.
#include "learned_cells.cuh"
#include "tensor.cuh"

constexpr int STEPS = (SIDE * INPUTS + TILE_INPUTS - 1) / TILE_INPUTS;  // in a row of the window
constexpr int SHARE = GROUPS * GROUP, OURS = 4 * GROUPS, CELLS = 2 * TILES;

// A window of several cells is staged in shared memory, and so are many weights. All loads are then under way at once,
// where a product that waited for its own would take ten times as long.
constexpr bool STAGES_INPUTS = SIDE > 1, STAGES_WEIGHTS = SIDE > 1 && INPUTS > 2 * GROUP;
constexpr int STAGED_ROWS = ((BLOCK_ROWS - 1) << UP) + SIDE;
constexpr int ROW_VECTORS = (((TILES * TILE_CELLS - 1) << UP) * INPUTS + STEPS * TILE_INPUTS) / 16;
constexpr int WEIGHT_VECTORS = SIDE * STEPS * GROUPS * WARP;

template <int COUNT>
struct Staged {
    static constexpr int THREADS = WARP * BLOCK_ROWS, TURNS = (COUNT + THREADS - 1) / THREADS;
    uint4 held[TURNS];

    INLINE static int place(int turn) { return turn * THREADS + threadIdx.y * WARP + threadIdx.x; }
    template <typename Source>
    INLINE void load(Source source) {
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) held[turn] = __ldg(source(min(place(turn), COUNT - 1)));
    }
    INLINE void store(uint4* to) const {
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            if (place(turn) < COUNT) to[place(turn)] = held[turn];
        }
    }
};

// Adds TILE_INPUTS inputs of each cell.
INLINE void step(int (&sums)[CELLS][OURS], const uint2* const (&inputs)[CELLS], int offset, const uint4* weights) {
#if AMPERE
    uint2 ours[CELLS];
#pragma unroll
    for (int cell = 0; cell < CELLS; cell++) ours[cell] = inputs[cell][offset + threadIdx.x % 4];
#pragma unroll
    for (int group = 0; group < GROUPS; group++) {
        const uint4 both = weights[group * WARP + threadIdx.x];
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
    const uint4* weights = table.row_as<uint4>(blockIdx.z) + SHARE / 2;
    __shared__ uint4 near_inputs[STAGES_INPUTS ? STAGED_ROWS * ROW_VECTORS : 1], near_weights[STAGES_WEIGHTS ? WEIGHT_VECTORS : 1];
    if (STAGES_INPUTS) {
        const int first = ((blockIdx.x * TILES * TILE_CELLS << UP) + MARGIN_CELLS - (SIDE - 1) / 2) * (INPUTS / 16);
        const int top = (blockIdx.y * BLOCK_ROWS << UP) + MARGIN_ROWS - (SIDE - 1) / 2;
        Staged<STAGED_ROWS * ROW_VECTORS> cells;
        Staged<WEIGHT_VECTORS> filter;
        cells.load([&](int i) {
            return input.bytes.row_as<uint4>(min(top + i / ROW_VECTORS, input.bytes.height - 1)) + min(first + i % ROW_VECTORS, input.bytes.width / 16 - 1);
        });
        if (STAGES_WEIGHTS) filter.load([&](int i) { return weights + i; });
        cells.store(near_inputs);
        if (STAGES_WEIGHTS) filter.store(near_weights), weights = near_weights;
        __syncthreads();
    }
    if (y >= out.height()) return;
    const int4* numbers = table.row_as<int4>(blockIdx.z) + threadIdx.x % 4 * GROUPS;
    int sums[CELLS][OURS];
    const uint2* inputs[CELLS];
#pragma unroll
    for (int cell = 0; cell < CELLS; cell++) {
        const int x = min(left + cell * TILE_CELLS / 2, width - 1);
        const int staged = (threadIdx.y << UP) * ROW_VECTORS + ((threadIdx.x / 4 + cell * TILE_CELLS / 2) << UP) * (INPUTS / 16);
        inputs[cell] = STAGES_INPUTS ? (const uint2*)(near_inputs + staged) : input.at<uint2>(x >> down, y >> down);
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            const int4 bias = __ldg(numbers + group);
            int* sum = sums[cell] + 4 * group;
            sum[0] = bias.x, sum[1] = bias.y, sum[2] = bias.z, sum[3] = bias.w;
        }
    }
#if AMPERE
#pragma unroll
#endif
    for (int row = 0; row < SIDE; row++) {
#if AMPERE
#pragma unroll
#endif
        for (int i = 0; i < STEPS; i++) step(sums, inputs, 4 * i, weights + (row * STEPS + i) * GROUPS * WARP);
#pragma unroll
        for (int cell = 0; cell < CELLS; cell++) inputs[cell] += 2 * ROW_VECTORS;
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
