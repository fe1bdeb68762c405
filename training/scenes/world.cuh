// What a scene is made of. Camera frame: x right, y down, z forward. The baseline is 1, so disparity is focal / z.
#pragma once
#include "math.cuh"

constexpr int OBJECTS = 160;

enum Shape { BOX, BALL, CYLINDER, ROUNDED, PLANE };
enum Holes { SOLID, LEAVES, GRILLE };
enum Glass { NO_GLASS, PATCHES, PANES, CABIN };
enum Pattern { CLOUDS, BLOTCHES, TILES, STRIPES, GRID, GRAIN, PRINT, PATTERNS };

struct Look {
    V colors[3], stretch;
    int pattern, holes, glass;
    float scale, contrast, grain, gain, gloss, mirror, bump, dents, hole_scale, hole_level, pane_scale, clear;
    bool posters, is_bar;
    u32 seed;
};
struct Object {
    V center;
    float radius;
    V axes[3], half;
    int shape;
    Look look;
};
struct Scene {
    Object objects[OBJECTS];
    int count, width, height;
    V suns[2], sun_color, lamp, sky, down;
    float focal, cx, cy, row_shift, roll, ambient, mottle, lamp_power, sky_slope, clouds;
};

// A place on the ground with level axes, and the length of a meter.
struct Site {
    V origin, side, up, ahead;
    float meter;
};
DEV Site moved(Site at, float side, float ahead) {
    at.origin = at.origin + (at.side * side + at.ahead * ahead) * at.meter;
    return at;
}
DEV Site turned(Site at, float angle) {
    V side = at.side * cosf(angle) + at.ahead * sinf(angle);
    at.ahead = at.ahead * cosf(angle) - at.side * sinf(angle), at.side = side;
    return at;
}

// A random material with features of a share of `size`. With the chance `blank` it has hardly any texture.
DEV Look any_look(Rng& r, float size, float blank) {
    Look look = {};
    for (int i = 0; i < 3; i++) look.colors[i] = color(r);
    bool plain = chance(r, blank);
    look.pattern = (int)(rnd(r) * PATTERNS);
    look.contrast = plain ? log_between(r, 0.003f, 0.06f) : log_between(r, 0.1f, 1.6f);
    look.grain = plain ? log_between(r, 0.004f, 0.08f) : log_between(r, 0.02f, 0.7f);
    look.scale = 1 / (size * log_between(r, 0.01f, 0.3f));
    look.stretch = vec(1, 1, 1);
    if (chance(r, 0.35f)) look.stretch.x = log_between(r, 0.05f, 2), look.stretch.y = log_between(r, 0.05f, 2);
    look.gain = between(r, 0.5f, 1.1f);
    if (chance(r, 0.4f)) look.gloss = log_between(r, 6, 300);
    if (chance(r, 0.17f)) look.mirror = log_between(r, 0.02f, 0.25f);
    if (chance(r, 0.04f)) look.glass = PATCHES;
    if (chance(r, 0.3f)) look.bump = log_between(r, 0.02f, 0.6f);
    look.posters = chance(r, 0.33f);
    look.seed = r.state;
    return look;
}
// One matte color, with a grain of this strength and size.
DEV Look matte(Rng& r, V tint, float grain, float size) {
    Look look = {};
    look.colors[0] = tint, look.stretch = vec(1, 1, 1);
    look.grain = grain, look.scale = 1 / size, look.gain = between(r, 0.7f, 1.15f), look.seed = r.state;
    return look;
}

DEV void add(Scene& s, Object o) {
    o.radius = sqrtf(dot(o.half, o.half));
    if (s.count < OBJECTS) s.objects[s.count++] = o;
}
DEV void orient(Object& o, V y, V toward) { o.axes[1] = y, o.axes[0] = unit(cross(y, toward)), o.axes[2] = cross(o.axes[0], y); }
DEV void add_plane(Scene& s, V point, V normal, V toward, Look look) {
    Object o = {point, 0, {}, {}, PLANE, look};
    if (look.glass == PATCHES) o.look.glass = NO_GLASS;
    orient(o, normal, toward);
    add(s, o);
}
// Its middle and half sizes are in meters to the side, up and ahead. A cylinder stands, unless it is `lying` sideways.
DEV void put(Scene& s, const Site& at, int shape, V middle, V half, const Look& look, bool lying = false) {
    V center = at.origin + (at.side * middle.x + at.up * middle.y + at.ahead * middle.z) * at.meter;
    if (lying) add(s, {center, 0, {at.up, at.side, at.ahead}, vec(half.y, half.x, half.z) * at.meter, shape, look});
    else add(s, {center, 0, {at.side, at.up, at.ahead}, half * at.meter, shape, look});
}
// A box that stands on the ground.
DEV void stand(Scene& s, const Site& at, float half_side, float height, float half_ahead, const Look& look, int shape = BOX) {
    put(s, at, shape, vec(0, height / 2, 0), vec(half_side, height / 2, half_ahead), look);
}

DEV V through(const Scene& s, float u, float v) { return vec((u - s.cx) / s.focal, (v - s.cy) / s.focal, 1); }
