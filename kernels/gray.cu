// RGBA to gray, four pixels to a thread.
#include "common.cuh"

INLINE u32 gray_of(u32 pixel) { return __dp4a(pixel, 77u | 150u << 8 | 29u << 16, 128u) >> 8; }

KERNEL void gray(Plane<u32> rgb, Plane<u8> out) {
    int quad = thread_x(), y = thread_y();
    if (!out.contains(4 * quad, y)) return;
    uint4 p = rgb.row_as<uint4>(y)[quad];
    out.row_as<u32>(y)[quad] = gray_of(p.x) | gray_of(p.y) << 8 | gray_of(p.z) << 16 | gray_of(p.w) << 24;
}
