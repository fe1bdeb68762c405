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

// The two steps of src/stages/prefilter/leveled.rs.

KERNEL void prefilter_gradient(Plane<u8> gray, Plane<i16> gradients) {
    int x = thread_x(), y = thread_y();
    if (!gray.contains(x, y)) return;
    auto step = [&](int dx, int dy) { return gray.clamped(x + dx, y + dy) - gray.clamped(x - dx, y + dy); };
    auto across = [&](int dy) { return step(2, dy) + 2 * step(1, dy); };
    gradients(x, y) = across(-1) + 2 * across(0) + across(1);
}

KERNEL void prefilter_level(Plane<i16> gradients, Plane<u8> filtered, int cap, int floor) {
    constexpr int REACH = 2, SIDE = 2 * REACH + 1, AREA = SIDE * SIDE;
    int x = thread_x(), y = thread_y();
    if (!filtered.contains(x, y)) return;
    u32 sizes = AREA * floor;
#pragma unroll
    for (int i = 0; i < AREA; i++) sizes += abs((int)gradients.clamped(x + i % SIDE - REACH, y + i / SIDE - REACH));
    int own = gradients(x, y), size = min((int)((4 * cap * AREA * abs(own) + 3 * sizes) / (6 * sizes)), cap);
    filtered(x, y) = cap + (own < 0 ? -size : size);
}
