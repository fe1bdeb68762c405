// The capped horizontal Sobel gradient, four pixels to a thread.
#include "common.cuh"

KERNEL void prefilter(Plane<u8> gray, Plane<u8> filtered, int cap) {
    int x = 4 * thread_x(), y = thread_y();
    if (!gray.contains(x, y)) return;
    const u8 *above = gray.row(max(y - 1, 0)), *here = gray.row(y), *below = gray.row(min(y + 1, gray.height - 1));
    int columns[6];
#pragma unroll
    for (int i = 0; i < 6; i++) {
        int at = min(max(x + i - 1, 0), gray.width - 1);
        columns[i] = above[at] + 2 * here[at] + below[at];
    }
    u32 word = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) word |= (u32)(min(max(columns[i + 2] - columns[i], -cap), cap) + cap) << 8 * i;
    filtered.row_as<u32>(y)[x / 4] = word;
}
