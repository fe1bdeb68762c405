// The search of ssd.cu on tensor cores. A warp keeps the correlations of 16 columns with a band of the other image's.
// One product moves them down by a row: half of its bytes are the row that enters the windows, and half the row that leaves.
#pragma once
#include "tensor.cuh"

constexpr int TILE_COLUMNS = 16, TILES = (TENSOR_CHUNK + TILE_COLUMNS) / 8, TENSOR_REACH = COLUMNS + TENSOR_CHUNK;
// Bars a pair that is outside the range, or a column outside the image. Either makes a key far, and both still fit.
constexpr int BARRED = FAR / 2;
static_assert(SLICES * COLUMNS / WARP * TILE_COLUMNS == COLUMNS, "a block has a warp for each tile of its columns");
// It leaves a thread 128 registers, which hold the sums and half of their keys.
#define RESIDENT_BLOCKS 4
constexpr int HALF = TILES / 2;

struct TensorTile {
    u32 words[BAND][TENSOR_REACH + 12];
    alignas(8) int keys[ROWS][TENSOR_REACH];
};

// The keys are all different, and the least one wraps around when it is taken from itself and one more.
INLINE Leaders leaders_of(const int (&keys)[HALF]) {
    int first = keys[0];
#pragma unroll
    for (int i = 1; i < HALF; i++) first = min(first, keys[i]);
    u32 gap = ~0u;
#pragma unroll
    for (int i = 0; i < HALF; i++) gap = min(gap, (u32)keys[i] + ~(u32)first);
    return {first, (int)(gap - ~(u32)first)};
}

// Lanes `apart` swap one of their two kinds, and each goes on with both lanes' leaders of the other.
INLINE Leaders traded(Leaders low, Leaders high, int apart) {
    const Leaders kept = threadIdx.x & apart ? high : low, sent = threadIdx.x & apart ? low : high;
    return kept.with({__shfl_xor_sync(ALL_LANES, sent.first, apart), __shfl_xor_sync(ALL_LANES, sent.second, apart)});
}

INLINE void search(const Pair& pair, Plane<Parities> leaders, int min_disparity, int count) {
    __shared__ TensorTile tile;
    const int left = blockIdx.x * COLUMNS, top = blockIdx.y * ROWS, g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
    const int start = (threadIdx.y * COLUMNS + threadIdx.x) / WARP * TILE_COLUMNS;
    const u32 in_window = t < WORDS - 1 ? ~0u : t == WORDS - 1 ? LAST_WORD_MASK : 0;
    const u32* window = window_at(pair.base_words, min(left + start + g, leaders.width) + 4 * min(t, WORDS - 1), top);
    const auto base = [&](int row) {
        const u32* words = rows_below(pair.base_words, window, row);
        return make_uint2(words[0] & in_window, words[8] & in_window);
    };
#pragma unroll 1
    for (int first = 0; first < count; first += TENSOR_CHUNK) {
        __syncthreads();
        load_tile<TENSOR_REACH, 12>(tile, pair, left - min_disparity - first - TENSOR_CHUNK, left + COLUMNS - 1 - min_disparity, BARRED);
        __syncthreads();
        if (left + start >= leaders.width) continue;
        int sums[TILES][4];
#pragma unroll
        for (int i = 0; i < 4 * TILES; i++) {
            const int index = TENSOR_CHUNK + g + i % 4 / 2 * 8 - (i / 4 * 8 + 2 * t + i % 2);
            sums[i / 4][i % 4] = (u32)index < (u32)min(count - first, TENSOR_CHUNK) ? 0 : -BARRED / (2 * KEY_UNIT);
        }
        const auto add_rows = [&](int one, uint2 ours, int other, uint2 others) {
            const u32 *ones = &tile.words[one][start + g + 4 * t], *twos = &tile.words[other][start + g + 4 * t];
#pragma unroll
            for (int i = 0; i < TILES; i++) {
                multiply_tiles(sums[i][0], sums[i][1], sums[i][2], sums[i][3], {ours.x, others.x}, {ours.y, others.y}, {ones[8 * i], twos[8 * i]});
            }
        };
#pragma unroll
        for (int row = 0; row < WINDOW - 1; row += 2) add_rows(row, base(row), row + 1, base(row + 1));
        uint2 entering = base(WINDOW - 1), leaving = {0, 0};
#pragma unroll 1
        for (int row = 0; row < ROWS; row++) {
            const auto negated = [](u32 bytes) { return (0x80808080u - bytes) ^ 0x80808080u; };
            add_rows(row + WINDOW - 1, entering, max(row - 1, 0), {negated(leaving.x), negated(leaving.y)});
            entering = base(row + WINDOW), leaving = base(row);
            Leaders found[4];
#pragma unroll
            for (int half = 0; half < 2; half++) {
#pragma unroll
                for (int k = 0; k < 4; k++) {
                    int keys[HALF];
#pragma unroll
                    for (int i = 0; i < HALF; i++) {
                        const int2 energies = *(const int2*)&tile.keys[row][start + 8 * (half * HALF + i) + 2 * t];
                        keys[i] = (k % 2 ? energies.y : energies.x) - sums[half * HALF + i][k] * (2 * KEY_UNIT);
                    }
                    found[k] = half ? found[k].with(leaders_of(keys)) : leaders_of(keys);
                }
            }
            const Leaders own = traded(traded(found[0], found[1], 1), traded(found[2], found[3], 1), 2);
            const int x = left + start + g + t / 2 * 8;
            if (!leaders.contains(x, top + row)) continue;
            Leaders& all = leaders(x, top + row).of[t % 2];
            all = first ? own.with(all) : own;
        }
    }
}
