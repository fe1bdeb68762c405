// Walks both ways along each row and down each column. The way up is left to sgm_winners.cu.
#include "sgm_path.cuh"

// A step is far shorter than the wait for memory, so costs are fetched a whole batch of steps ahead.
#define BATCH (WORDS == 1 ? 16 : 8)

// The elements of a plane along one line, in the order of the walk.
template <typename T>
struct Line {
    char* first;
    int stride;

    INLINE T& operator[](int step) const { return *(T*)(first + (long long)step * stride); }
};

struct Walk {
    int x, y, dx, dy, length;

    template <typename T, typename E>
    INLINE Line<T> through(Plane<E> plane, int cell_bytes, int offset, int top) const {
        return {(char*)plane.row(top + y) + x * cell_bytes + offset, dx * cell_bytes + dy * plane.pitch};
    }
};

struct Batch {
    Share costs[BATCH];
    // In lane i, the brightness before and at step i.
    u32 before, here;
};

KERNEL void __launch_bounds__(BLOCK) sgm_search_paths(Plane<u8> costs, Plane<Cell> cells, Plane<u8> arrivals,
                                                      Penalties along_rows, Penalties along_columns) {
    int warp = __shfl_sync(ALL_LANES, thread_x() / WARP, 0), lane = threadIdx.x % WARP, column = warp - 2 * cells.height;
    if (column >= cells.width) return;
    bool is_row = column < 0, backward = is_row && warp % 2;
    Walk walk = is_row ? Walk{backward ? cells.width - 1 : 0, warp / 2, backward ? -1 : 1, 0, cells.width} : Walk{column, 0, 0, 1, cells.height};
    Penalties penalties = is_row ? along_rows : along_columns;

    bool holds_costs = Path::holds_costs();
    int offset = lane * sizeof(Share), top = (2 * !is_row + backward) * cells.height;
    Line<Share> in = walk.through<Share>(costs, DEPTH, offset, 0);
    Line<Share> out = walk.through<Share>(arrivals, DEPTH, offset, top);
    Line<Cell> guide = walk.through<Cell>(cells, sizeof(Cell), 0, 0);

    Path path = Path::starting(penalties, backward);

    // `whole` says that the batch ends within the line, which spares the test of each step.
    auto fetch = [&](Batch& batch, int start, bool whole) {
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            for (u32& word : batch.costs[i].words) word = ~0u;
            if (holds_costs && (whole || start + i < walk.length)) batch.costs[i] = in[start + i];
        }
        int step = min(start + lane % BATCH, walk.length - 1);
        batch.before = guide[max(step - 1, 0)].brightness;
        batch.here = guide[step].brightness;
    };
    auto advance = [&](const Batch& batch, int start, bool whole) {
        u32 jumps = penalties.jump_across(batch.before, batch.here);
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            if (!whole && start + i >= walk.length) break;
            Share paid = path.step(batch.costs[i], __shfl_sync(ALL_LANES, jumps, i));
            if (!holds_costs) continue;
            // Streaming stores leave the costs in the cache, where a short range's costs fit.
            if (WORDS == 1) __stcs(out[start + i].words, paid.words[0]);
            else out[start + i] = paid;
        }
    };

    Batch current, next;
    fetch(current, 0, false);
    int start = 0;
    for (; start + 3 * BATCH <= walk.length; start += 2 * BATCH) {
        fetch(next, start + BATCH, true);
        advance(current, start, true);
        fetch(current, start + 2 * BATCH, true);
        advance(next, start + BATCH, true);
    }
    for (; start < walk.length; start += BATCH) {
        fetch(next, start + BATCH, false);
        advance(current, start, false);
        current = next;
    }
}
