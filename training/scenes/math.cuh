// Vectors, random numbers and noise.
#pragma once
#include "../each.cuh"

typedef unsigned int u32;

struct V { float x, y, z; };
DEV V vec(float x, float y, float z) { V v = {x, y, z}; return v; }
DEV V operator+(V a, V b) { return vec(a.x + b.x, a.y + b.y, a.z + b.z); }
DEV V operator-(V a, V b) { return vec(a.x - b.x, a.y - b.y, a.z - b.z); }
DEV V operator*(V a, float s) { return vec(a.x * s, a.y * s, a.z * s); }
DEV V operator*(V a, V b) { return vec(a.x * b.x, a.y * b.y, a.z * b.z); }
DEV float dot(V a, V b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
DEV V cross(V a, V b) { return vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x); }
DEV V unit(V a) { return a * (1.0f / sqrtf(dot(a, a) + 1e-20f)); }
DEV V mix(V a, V b, float t) { return a + (b - a) * t; }
DEV float sat(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }
DEV float fract(float x) { return x - floorf(x); }

DEV u32 scramble(u32 h) { h ^= h >> 16; h *= 0x7feb352du; h ^= h >> 15; h *= 0x846ca68bu; return h ^ (h >> 16); }
struct Rng { u32 state; };
DEV float rnd(Rng& r) { r.state = scramble(r.state + 0x9e3779b9u); return (r.state >> 8) * (1.0f / 16777216); }
DEV float between(Rng& r, float a, float b) { return a + (b - a) * rnd(r); }
DEV float log_between(Rng& r, float a, float b) { return a * powf(b / a, rnd(r)); }
DEV bool chance(Rng& r, float share) { return rnd(r) < share; }
DEV float either(Rng& r) { return chance(r, 0.5f) ? 1.0f : -1.0f; }
DEV V direction(Rng& r) { float x = rnd(r), y = rnd(r), z = rnd(r); return unit(vec(x - 0.5f, y - 0.5f, z - 0.5f)); }
DEV V color(Rng& r) {
    float gray = log_between(r, 0.04f, 0.95f), tint = rnd(r), x = rnd(r), y = rnd(r), z = rnd(r);
    return mix(vec(1, 1, 1), vec(x, y, z) * 1.3f, tint * tint) * gray;
}

DEV float lattice(int x, int y, int z, u32 seed) {
    u32 h = (u32)x * 0x8da6b343u ^ (u32)y * 0xd8163841u ^ (u32)z * 0xcb1ab31fu ^ seed;
    h ^= h >> 15; h *= 0x2c1b3c6du; h ^= h >> 13; h *= 0x297a2d39u;
    return (h >> 8) * (2.0f / 16777216) - 1;
}
DEV float cell(V p, u32 seed) { return lattice((int)floorf(p.x), (int)floorf(p.y), (int)floorf(p.z), seed); }
DEV float noise(V p, u32 seed) {
    int x = (int)floorf(p.x), y = (int)floorf(p.y), z = (int)floorf(p.z);
    float a = p.x - x, b = p.y - y, c = p.z - z, sum = 0;
    a = a * a * (3 - 2 * a), b = b * b * (3 - 2 * b), c = c * c * (3 - 2 * c);
    for (int i = 0; i < 8; i++)
        sum += (i & 1 ? a : 1 - a) * (i & 2 ? b : 1 - b) * (i & 4 ? c : 1 - c) * lattice(x + (i & 1), y + (i >> 1 & 1), z + (i >> 2), seed);
    return sum;
}
// Octaves finer than the pixel's footprint fade out.
DEV float fractal(V p, float footprint, float gain, int octaves, u32 seed) {
    float sum = 0, amplitude = 1, total = 0;
    for (int i = 0; i < octaves; i++) {
        float fade = sat(2 - 2 * footprint);
        if (fade > 0) sum += amplitude * fade * noise(p, seed + i);
        total += amplitude * amplitude;
        p = vec(p.x * 1.8f + p.y * 1.2f, p.y * 1.8f - p.x * 1.2f, p.z * 2.16f) + vec(3.1f, 1.7f, 5.3f);
        footprint *= 2.16f, amplitude *= gain;
    }
    return sum / sqrtf(total);
}
