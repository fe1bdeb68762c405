// The 3x3 Sobel gradient, as two 16-bit numbers a pixel.
#include "common.cuh"

KERNEL void sobel(Plane<u8> gray, Plane<u32> gradients) {
    int x = thread_x(), y = thread_y();
    if (!gray.contains(x, y)) return;
    auto at = [&](int dx, int dy) { return (int)gray.clamped(x + dx, y + dy); };
    int falling = at(1, 1) - at(-1, -1), rising = at(1, -1) - at(-1, 1);
    int across = falling + rising + 2 * (at(1, 0) - at(-1, 0));
    int down = falling - rising + 2 * (at(0, 1) - at(0, -1));
    gradients(x, y) = (u32)(u16)across | (u32)(u16)down << 16;
}
