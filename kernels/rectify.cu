// Bilinear sampling through a map of STEPS per pixel. A thread makes four pixels a warp apart, so that
// each load of a warp stays within a few cache lines.
#include "common.cuh"

INLINE u32 sample(Plane<u32> raw, int2 at) {
    bool inside = (u32)at.x + STEPS / 2 <= (u32)raw.width * STEPS && (u32)at.y + STEPS / 2 <= (u32)raw.height * STEPS;
    // Clamping the position gives what repeating the border would.
    u32 x = min(max(at.x, 0), (raw.width - 1) * STEPS), y = min(max(at.y, 0), (raw.height - 1) * STEPS);
    u32 west = min(x / STEPS, (u32)raw.width - 2), north = min(y / STEPS, (u32)raw.height - 2);
    u32 right = x - west * STEPS, down = y - north * STEPS;
    const u32 *upper = raw.row(north) + west, *lower = raw.row(north + 1) + west;
    u32 a = upper[0], b = upper[1], c = lower[0], d = lower[1];

    // A dot product of two 16-bit weights with two bytes mixes one channel of one row.
    u32 across = (STEPS - right) | right << 16;
    u32 upper_weights = across * (STEPS - down), lower_weights = across * down;
    u32 color = 0;
#pragma unroll
    for (int pair = 0; pair < 2; pair++) {
        u32 selector = pair ? 0x7362 : 0x5140;
        u32 top = __byte_perm(a, b, selector), bottom = __byte_perm(c, d, selector);
        u32 first = __dp2a_lo(upper_weights, top, __dp2a_lo(lower_weights, bottom, STEPS * STEPS / 2u));
        u32 second = __dp2a_hi(upper_weights, top, __dp2a_hi(lower_weights, bottom, STEPS * STEPS / 2u));
        color |= (first / (STEPS * STEPS) | second / (STEPS * STEPS) << 8) << 16 * pair;
    }
    return inside ? color : 0;
}

KERNEL void rectify(Plane<u32> raw, Plane<int2> map, Plane<u32> rectified) {
    int first = blockIdx.x * 4 * WARP + threadIdx.x, y = thread_y();
    if (y >= map.height) return;
    int2 at[4];
    u32 color[4];
#pragma unroll
    for (int i = 0; i < 4; i++) at[i] = map(min(first + i * WARP, map.width - 1), y);
#pragma unroll
    for (int i = 0; i < 4; i++) color[i] = sample(raw, at[i]);
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (first + i * WARP < map.width) rectified(first + i * WARP, y) = color[i];
}
