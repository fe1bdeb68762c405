// Walks both ways along each row and down each column. The way up is left to sgm_winners.cu.
// A step is far shorter than the wait for memory, so a round's costs are fetched while the round before is walked.
#include "sgm_path.cuh"

// The chunks of a round that each lane moves.
#define MOVES ((STEPS * CHUNKS + WARP - 1) / WARP)

// The cells of a plane along one line, in the order of the walk.
template <typename T>
struct Line {
    char* first;
    int stride;

    INLINE T* operator[](int step) const { return (T*)(first + (long long)step * stride); }
};

struct Walk {
    int x, y, dx, dy, length;

    template <typename T, typename E>
    INLINE Line<T> through(Plane<E> plane, int cell_bytes, int top) const {
        return {(char*)plane.row(top + y) + x * cell_bytes, dx * cell_bytes + dy * plane.pitch};
    }
};

KERNEL void __launch_bounds__(BLOCK) sgm_search_paths(Plane<u8> costs, Plane<Cell> cells, Plane<u8> arrivals,
                                                      Penalties along_rows, Penalties along_columns) {
    __shared__ Round rounds[BLOCK / WARP];
    const int warp = __shfl_sync(ALL_LANES, thread_x() / WARP, 0), lane = threadIdx.x % WARP, column = warp - 2 * cells.height;
    if (column >= cells.width) return;
    const bool is_row = column < 0, backward = is_row && warp % 2;
    const Walk walk = is_row ? Walk{backward ? cells.width - 1 : 0, warp / 2, backward ? -1 : 1, 0, cells.width} : Walk{column, 0, 0, 1, cells.height};
    const Penalties penalties = is_row ? along_rows : along_columns;
    const Line<uint4> in = walk.through<uint4>(costs, DEPTH, 0), out = walk.through<uint4>(arrivals, DEPTH, (2 * !is_row + backward) * cells.height);
    const Line<Cell> guide = walk.through<Cell>(cells, sizeof(Cell), 0);
    Round& round = rounds[threadIdx.x / WARP];

    Path path = Path::starting(penalties, backward);
    uint4 coming[MOVES];
    u32 before, here;
    auto fetch = [&](int start) {
#pragma unroll
        for (int move = 0; move < MOVES; move++) {
            const u32 at = move * WARP + lane;
            coming[move] = in[min(start + (int)(at / CHUNKS), walk.length - 1)][at % CHUNKS];
        }
        const int step = min(start + lane % STEPS, walk.length - 1);
        before = guide[max(step - 1, 0)]->brightness, here = guide[step]->brightness;
    };
    fetch(0);
    for (int start = 0; start < walk.length; start += STEPS) {
        const u32 jumps = penalties.jump_across(before, here);
#pragma unroll
        for (int move = 0; move < MOVES; move++) {
            if (move * WARP + lane < STEPS * CHUNKS) ((uint4*)round)[move * WARP + lane] = coming[move];
        }
        fetch(start + STEPS);
        __syncwarp();
        walk_round(path, round, jumps, round);
        __syncwarp();
#pragma unroll
        for (int move = 0; move < MOVES; move++) {
            const u32 at = move * WARP + lane;
            const int step = start + at / CHUNKS;
            // Streaming stores leave the costs in the cache, where a short range's costs fit.
            if (at < STEPS * CHUNKS && step < walk.length) __stcs(out[step] + at % CHUNKS, ((const uint4*)round)[at]);
        }
    }
}
