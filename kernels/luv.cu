// sRGB to CIE L*u*v*. src/stages/luv explains the fixed-point formats.
#include "common.cuh"

struct Pair {
    int u, v;
};

INLINE u32 chroma(u32 part, u32 divisor, int light, int white, int gain, int origin) {
    int ratio = ((part << 3) + divisor / 2) / divisor;
    int tint = ((ratio - white) * gain) >> 15;
    return ((((tint * (light >> 1)) >> 3) + origin) >> 16) & 0xff;
}

// Four pixels a thread.
KERNEL void luv_convert(Plane<u32> image, Plane<uint4> terms, Plane<u16> lightness, Plane<u32> luv, Pair white, Pair gain,
                   Pair origin) {
    int quad = thread_x(), row = thread_y();
    if (!luv.contains(4 * quad, row)) return;
    auto convert = [&](u32 pixel) {
        uint4 r = terms(pixel & 0xff, 0), g = terms(pixel >> 8 & 0xff, 1), b = terms(pixel >> 16 & 0xff, 2);
        u32 x = r.x + g.x + b.x, y = r.y + g.y + b.y, divisor = (r.z + g.z + b.z) | 1;
        int light = lightness((y + 512) >> 10, 0);
        int up = __clz(divisor);
        divisor = divisor << up >> 16;
        u32 u = chroma(x << up, divisor, light, white.u, gain.u, origin.u);
        u32 v = chroma(y << up, divisor, light, white.v, gain.v, origin.v);
        return (u32)(light + 128) >> 8 | u << 8 | v << 16 | (pixel & 0xff000000u);
    };
    uint4 pixels = image.row_as<uint4>(row)[quad];
    luv.row_as<uint4>(row)[quad] = make_uint4(convert(pixels.x), convert(pixels.y), convert(pixels.z), convert(pixels.w));
}
