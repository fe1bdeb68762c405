// A threshold with two levels, four pixels a thread.
#include "common.cuh"

KERNEL void threshold(Plane<u8> values, Plane<u8> mask, u32 weak, u32 strong) {
    int quad = thread_x(), y = thread_y();
    if (!mask.contains(4 * quad, y)) return;
    u32 four = values.row_as<u32>(y)[quad], out = 0;
#pragma unroll
    for (int shift = 0; shift < 32; shift += 8) {
        u32 value = four >> shift & 0xff;
        out |= (value >= strong ? 255u : value >= weak ? (u32)WEAK : 0u) << shift;
    }
    mask.row_as<u32>(y)[quad] = out;
}
