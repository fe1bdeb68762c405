// Things that scenes are furnished with. Sizes are in meters.
#pragma once
#include "tracer.cuh"

DEV void add_paint(Scene& s, const Site& at, float half_side, float half_ahead, const Look& look) {
    put(s, at, BOX, vec(0, 0, 0), vec(half_side, 0.001f, half_ahead), look);
}

// Level bars, or stripes on the ground that fill the same pixels. Only their ends tell the two apart, so both
// get the same materials and posts.
DEV void add_bars(Scene& s, Rng& r, Site at, bool painted) {
    float eye = -dot(at.origin, at.up) / at.meter, px = at.origin.z / at.meter / s.focal;
    float half = log_between(r, 50, 420) * px, thick = log_between(r, 1.2f, 16) * px, deep = thick * log_between(r, 0.4f, 1.5f);
    int rails = chance(r, 0.5f) ? 1 : 2 + (int)(rnd(r) * 3);
    float low = eye * between(r, 0.1f, rails > 1 ? 0.4f : 1.1f), gap = fmaxf(eye * between(r, 0.12f, 0.35f), 3 * thick);
    float top = low + (rails - 1) * gap + thick + between(r, 0, 0.2f);
    if (chance(r, 0.3f)) at = turned(at, either(r) * log_between(r, 0.01f, 0.8f));
    V tint = chance(r, 0.5f) ? vec(1, 1, 1) * between(r, 0.5f, 1) : color(r);
    Look look = chance(r, 0.85f) ? matte(r, tint, log_between(r, 0.0005f, 0.03f), 20 * px * at.meter) : any_look(r, at.origin.z, 0.5f);
    look.is_bar = !painted;
    int shape = chance(r, 0.75f) ? BOX : CYLINDER;
    float away = dot(at.origin, at.ahead) / at.meter, aside = dot(at.origin, at.side) / at.meter;
    // Stripes may also start from the posts' feet, as a stop line does.
    bool behind = chance(r, 0.6f);
    for (int i = 0; i < rails; i++) {
        float height = low + i * gap, grow = eye / (eye - height);
        if (!painted) put(s, at, shape, vec(0, height, 0), vec(half, thick, deep), look, true);
        else if (!behind) add_paint(s, moved(at, 0, i * gap * 2), half, thick * away / eye, look);
        else if (grow > 0 && grow < 6)
            add_paint(s, moved(at, aside * (grow - 1), away * (grow - 1)), half * grow * between(r, 0.6f, 1.6f), thick * grow * grow * away / eye, look);
    }
    Look post = chance(r, 0.6f) ? matte(r, color(r), log_between(r, 0.05f, 0.5f), log_between(r, 6, 50) * px * at.meter)
                : chance(r, 0.4f) ? look : any_look(r, at.origin.z * 0.3f, 0.3f);
    post.is_bar = false;
    float stout = fmaxf(thick * between(r, 0.7f, 2), 2.5f * px), offset = between(r, -1, 1) * (stout + deep), inset = chance(r, 0.8f) ? 1 : rnd(r);
    int post_shape = chance(r, 0.7f) ? BOX : CYLINDER;
    for (int sign = -1; sign <= 1; sign += 2)
        if (chance(r, painted ? 0.4f : 0.8f)) stand(s, moved(at, sign * half * inset, offset), stout, top, stout, post, post_shape);
}

DEV void add_table(Scene& s, Rng& r, const Site& at) {
    float x = between(r, 0.2f, 0.9f), z = between(r, 0.2f, 0.5f), height = between(r, 0.3f, 0.85f), leg = between(r, 0.01f, 0.04f);
    Look top = chance(r, 0.5f) ? matte(r, color(r), 0.002f, at.meter) : any_look(r, at.meter, 0.3f), legs = any_look(r, at.meter, 0.8f);
    top.is_bar = true;
    put(s, at, BOX, vec(0, height, 0), vec(x, between(r, 0.005f, 0.03f), z), top);
    for (int i = 0; i < 4; i++) stand(s, moved(at, (i & 1 ? 1 : -1) * (x - leg), (i & 2 ? 1 : -1) * (z - leg)), leg, height, leg, legs);
}

DEV void add_fence(Scene& s, Rng& r, const Site& at, float half) {
    Look look = any_look(r, at.meter, 0.7f);
    look.holes = GRILLE, look.hole_scale = 1 / (at.meter * log_between(r, 0.08f, 0.5f)), look.hole_level = log_between(r, 0.1f, 0.7f);
    float height = between(r, 0.6f, 1.8f);
    stand(s, at, half, height, 0.008f, look);
    look.holes = SOLID;
    put(s, at, BOX, vec(0, height, 0), vec(half, 0.02f, 0.02f), look);
}

DEV void add_foliage(Scene& s, Rng& r, const Site& at, float height, float size, int lumps) {
    Look look = matte(r, mix(vec(0.08f, 0.2f, 0.04f), color(r), 0.3f), between(r, 0.3f, 0.9f), at.meter * log_between(r, 0.15f, 0.8f));
    look.holes = LEAVES, look.hole_scale = 1 / (at.meter * size * log_between(r, 0.06f, 0.3f));
    look.hole_level = between(r, -0.45f, 0.15f), look.bump = between(r, 0.3f, 1.5f);
    for (int i = 0; i < lumps; i++) {
        V shift = direction(r) * (size * 0.5f);
        float wide = between(r, 0.5f, 1), tall = between(r, 0.5f, 1);
        put(s, at, BALL, shift + vec(0, height, 0), vec(wide, tall, wide) * size, look);
    }
}

DEV void add_tree(Scene& s, Rng& r, const Site& at) {
    float height = between(r, 2.5f, 7), trunk = log_between(r, 0.05f, 0.35f);
    stand(s, at, trunk, height, trunk, matte(r, color(r) * 0.4f, between(r, 0.1f, 0.6f), at.meter * 0.3f), CYLINDER);
    add_foliage(s, r, at, height, between(r, 1.2f, 3), 2);
}

DEV void add_pole(Scene& s, Rng& r, const Site& at) {
    float height = log_between(r, 0.9f, 7), radius = log_between(r, 0.025f, 0.12f), sign = between(r, 0.2f, 0.5f);
    stand(s, at, radius, height, radius, any_look(r, at.meter, 0.8f), CYLINDER);
    if (height > 1.8f && chance(r, 0.6f))
        put(s, at, chance(r, 0.5f) ? BOX : BALL, vec(0, fminf(height, 2.6f), -radius), vec(sign, sign * between(r, 0.5f, 1.3f), 0.02f), any_look(r, 3 * at.meter, 0.3f));
}

// Glossy paint that mirrors the street, and windows to see through. The truth lies on the glass.
DEV void add_car(Scene& s, Rng& r, const Site& at) {
    float x = between(r, 0.8f, 1), z = between(r, 1.8f, 2.5f), waist = between(r, 0.85f, 1.15f), roof = waist + log_between(r, 0.45f, 1.2f);
    Look paint = matte(r, color(r) * (chance(r, 0.4f) ? 0.25f : 1), log_between(r, 0.003f, 0.05f), at.meter);
    paint.gloss = log_between(r, 30, 400), paint.mirror = log_between(r, 0.03f, 0.25f), paint.dents = between(r, 0.03f, 0.3f);
    paint.pattern = GRID, paint.contrast = rnd(r) * rnd(r), paint.colors[1] = paint.colors[0] * 0.5f;
    put(s, at, ROUNDED, vec(0, waist / 2 + 0.1f, 0), vec(x, waist / 2 - 0.1f, z), paint);
    paint.glass = CABIN, paint.clear = chance(r, 0.7f) ? between(r, 0.1f, 0.6f) : 0;
    put(s, at, chance(r, 0.75f) ? ROUNDED : BALL, vec(0, waist - 0.15f, between(r, -0.4f, 0.4f)), vec(x * 0.92f, roof - waist + 0.15f, z * between(r, 0.55f, 0.8f)), paint);
    Look tire = matte(r, vec(0.03f, 0.03f, 0.03f), 0.5f, at.meter * 0.3f), trim = any_look(r, at.meter, 0.1f);
    for (int sign = -1; sign <= 1; sign += 2) put(s, at, CYLINDER, vec(0, 0.32f, sign * z * 0.6f), vec(x * 1.01f, 0.32f, 0.32f), tire, true);
    put(s, at, BOX, vec(0, waist * 0.6f, 0), vec(x * between(r, 0.25f, 0.7f), between(r, 0.05f, 0.12f), z * 1.005f), trim);
}

DEV void add_house(Scene& s, Rng& r, const Site& at, float half_side, float half_ahead) {
    Look look = any_look(r, 6 * at.meter, 0.55f);
    look.mirror = 0, look.glass = chance(r, 0.8f) ? PANES : NO_GLASS, look.pane_scale = 1 / (at.meter * between(r, 1.5f, 3.5f));
    stand(s, at, half_side, between(r, 3, 14), half_ahead, look);
}

// Shapes of every kind from `near` to `far` or to the planes, some of them on the floor if there is one.
DEV void add_clutter(Scene& s, Rng& r, const Site& floor, bool has_floor, int count, float near, float far, float blank) {
    int goal = s.count + count < OBJECTS ? s.count + count : OBJECTS;
    float leafy = chance(r, 0.3f) ? 0.45f : 0.06f, bigness = log_between(r, 0.6f, 1.6f);
    while (s.count < goal) {
        Object o = {};
        float u = between(r, -0.1f, 1.2f) * s.width, v = between(r, -0.1f, 1.1f) * s.height, wall = far;
        V ray = through(s, u, v);
        for (int i = 0; i < s.count && s.objects[i].shape == PLANE; i++) wall = intersect(s.objects[i], vec(0, 0, 0), ray, 0, wall);
        wall = fmaxf(wall, near);
        float z = chance(r, 0.55f) ? log_between(r, fminf(near * 1.15f, wall), wall) : wall * between(r, 0.7f, 1.02f), px = z / s.focal;
        o.center = ray * z;
        float size = px * log_between(r, 10, 110) * bigness, thin = px * log_between(r, 0.8f, 7), kind = rnd(r), form = rnd(r);
        o.shape = kind < 0.48f ? BOX : kind < 0.58f ? ROUNDED : kind < 0.75f ? BALL : CYLINDER;
        float a = log_between(r, 0.3f, 1.3f), b = log_between(r, 0.3f, 1.3f), c = log_between(r, 0.3f, 1.3f);
        o.half = vec(a, b, c) * size;
        bool rod = form < 0.24f, upright = chance(r, 0.6f);
        if (rod) o.half = vec(thin, size * 2.5f, thin);
        else if (form < 0.36f) o.half.z = thin * 0.4f;
        else if (form < 0.44f) o.half = vec(o.half.x * 1.5f, thin, o.half.z * 1.5f);
        V up = upright ? s.down : direction(r), toward = chance(r, 0.5f) ? floor.ahead : direction(r);
        if (rod && upright && chance(r, 0.35f)) up = chance(r, 0.6f) ? floor.side : floor.ahead, toward = s.down;
        orient(o, up, toward);
        float above = dot(o.center - floor.origin, floor.up);
        if (has_floor && (above < 0 || chance(r, 0.2f))) o.center = o.center + s.down * (above - o.half.y * between(r, 0.4f, 1.15f));
        o.look = any_look(r, z * 0.5f, blank);
        float holes = rod ? 1 : rnd(r);
        o.look.holes = holes < leafy ? LEAVES : holes < leafy + 0.08f ? GRILLE : SOLID;
        o.look.hole_scale = 1 / px / (o.look.holes == LEAVES ? log_between(r, 6, 60) : log_between(r, 14, 90));
        o.look.hole_level = o.look.holes == LEAVES ? between(r, -0.25f, 0.15f) : between(r, 0.1f, 0.6f);
        add(s, o);
        // Parts that touch and look alike, as on furniture and machines: legs, slats and lumps.
        int parts = !rod && chance(r, 0.35f) ? 2 + (int)(rnd(r) * 4) : 0, style = (int)(rnd(r) * 3);
        for (int i = 0; i < parts; i++) {
            Object part = o;
            float x = between(r, -1, 1), y = between(r, -1, 1), w = between(r, -1, 1), grow = between(r, 0.3f, 0.9f);
            V shift = vec(x, y, w) * o.half;
            if (style == 0) part.half = vec(thin, size * 0.8f, thin), shift = vec(i & 1 ? 0.9f : -0.9f, 0, i & 2 ? 0.9f : -0.9f) * o.half + vec(0, size * 0.8f, 0);
            else if (style == 1) part.half.y = thin, shift = vec(0, -o.half.y - (i + 1) * thin * 5, 0);
            else part.half = o.half * grow, part.shape = (int)(rnd(r) * PLANE);
            if (style == 2 && chance(r, 0.4f)) part.look = any_look(r, z * 0.5f, blank);
            part.center = o.center + o.axes[0] * shift.x + o.axes[1] * shift.y + o.axes[2] * shift.z;
            add(s, part);
        }
    }
}
