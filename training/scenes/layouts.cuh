// The kinds of scene. Each is a crop of a larger picture, so its center may lie anywhere.
#pragma once
#include "things.cuh"

// Tilts the camera, and gives the ground below it.
DEV Site aim(Scene& s, float pitch, float lean, float yaw, float meter, float height) {
    s.down = unit(vec(lean, cosf(pitch), sinf(pitch)));
    V side = unit(cross(s.down, vec(sinf(yaw), 0, cosf(yaw))));
    return {s.down * (height * meter), side, s.down * -1, cross(side, s.down), meter};
}

DEV void light(Scene& s, Rng& r, float sunny, float near, float lamp_power) {
    s.suns[0] = s.suns[1] = unit(direction(r) - s.down * between(r, 0.3f, 1.2f) - vec(0, 0, 0.3f));
    // Unsynchronized cameras under flickering or moving light.
    if (chance(r, 0.04f)) s.suns[1] = unit(s.suns[0] + direction(r) * between(r, 0.1f, 0.8f));
    s.sun_color = vec(1, 0.97f, 0.92f) * (chance(r, sunny) ? between(r, 0.3f, 2) : 0.15f);
    s.lamp = direction(r) * near * 0.8f - s.down * near * 0.4f + vec(0, 0, near * 0.3f);
    s.lamp_power = rnd(r) * lamp_power;
    s.ambient = log_between(r, 0.12f, 0.7f), s.mottle = 0.5f;
    s.sky = mix(vec(0.4f, 0.6f, 1), vec(1, 1, 1), rnd(r)) * log_between(r, 0.5f, 3);
    s.sky_slope = between(r, 0, 0.4f), s.clouds = chance(r, 0.5f) ? rnd(r) * rnd(r) : 0;
}

DEV void room(Scene& s, Rng& r) {
    float most = chance(r, 0.3f) ? log_between(r, 8, 40) : between(r, 35, 115);
    if (chance(r, 0.08f)) most = between(r, 130, 240);  // nearer than the range, where nothing may be trusted
    float near = s.focal / most, far = near * log_between(r, 1.5f, 8), blank = between(r, 0.05f, 0.75f);
    float pitch = between(r, -0.1f, 0.7f), lean = between(r, -0.12f, 0.12f) * rnd(r);
    Site floor = aim(s, pitch, lean, between(r, -0.9f, 0.9f), 1, 0);
    float height = near * dot(s.down, through(s, s.cx, s.height)) * between(r, 1, 1.4f);
    floor.origin = s.down * height;
    bool walled = chance(r, 0.85f), has_floor = chance(r, 0.75f) && height > 0.04f * near;
    light(s, r, 0.55f, near, far * near * 0.8f);
    if (has_floor) add_plane(s, floor.origin, floor.up, direction(r), any_look(r, near * 1.5f, blank * 0.6f));
    if (walled) add_plane(s, vec(0, 0, far), floor.ahead, s.down, any_look(r, far, 0.2f + blank));
    for (int sign = -1; sign <= 1; sign += 2)
        if (chance(r, walled ? 0.6f : 0.25f))
            add_plane(s, floor.side * (sign * near * between(r, 0.8f, 2.5f)), floor.side, s.down, any_look(r, near * 3, 0.1f + blank));
    for (int i = 0; i < s.count; i++)
        if (chance(r, 0.5f)) s.objects[i].look.mirror = 0;
    add_clutter(s, r, floor, has_floor, (int)log_between(r, 20, 130), near, far, blank);
}

DEV void street(Scene& s, Rng& r) {
    float meter = 1 / log_between(r, 0.2f, 0.75f), lean = between(r, -0.04f, 0.04f), pitch = between(r, -0.03f, 0.06f);
    float yaw = chance(r, 0.75f) ? between(r, -0.12f, 0.12f) : between(r, -1.2f, 1.2f);
    s.focal = log_between(r, 500, 900), s.cy = s.height * between(r, 0.2f, 0.55f);
    Site road = aim(s, pitch, lean, yaw, meter, between(r, 1.2f, 2));
    light(s, r, 0.7f, meter, 0);
    s.sun_color = s.sun_color * 1.3f, s.ambient *= 0.7f, s.mottle = 0.2f;
    Look asphalt = matte(r, vec(1, 1, 1) * log_between(r, 0.12f, 0.6f), log_between(r, 0.015f, 0.25f), meter * log_between(r, 0.2f, 3));
    if (chance(r, 0.5f)) asphalt.stretch.z = log_between(r, 0.05f, 1);
    if (chance(r, 0.1f)) asphalt.mirror = log_between(r, 0.02f, 0.12f), asphalt.bump = 0.05f;
    add_plane(s, road.origin, road.up, road.ahead, chance(r, 0.85f) ? asphalt : any_look(r, 2 * meter, 0.1f));
    Look paint = matte(r, vec(0.9f, 0.9f, 0.85f), log_between(r, 0.005f, 0.2f), meter * 0.3f);
    float lane = between(r, 1, 2.2f) * either(r);
    for (int i = 0; i < 4; i++) add_paint(s, moved(road, lane, 6 + i * 8 + rnd(r)), 0.07f, 2, paint);
    if (chance(r, 0.5f)) add_paint(s, moved(road, -lane, 40), 0.08f, 40, paint);
    if (chance(r, 0.25f)) add_bars(s, r, moved(road, between(r, -3, 3), between(r, 6, 18)), chance(r, 0.6f));
    for (int i = (int)(rnd(r) * 4); i > 0; i--) {
        float side = between(r, -6, 6), ahead = log_between(r, 7, 45);
        add_car(s, r, turned(moved(road, side, ahead), chance(r, 0.8f) ? between(r, -0.1f, 0.1f) : between(r, -1.6f, 1.6f)));
    }
    if (chance(r, 0.6f)) add_house(s, r, moved(road, between(r, -20, 20), between(r, 45, 120)), 30, 5);
    float sign = either(r);
    for (int both = 0; both < 2; both++, sign = -sign) {
        float curb = between(r, 2.5f, 8), green = rnd(r), front = curb + between(r, 1.5f, 8);
        stand(s, moved(road, sign * (curb + 15), 60), 15, between(r, 0.03f, 0.15f), 60, chance(r, green) ? matte(r, vec(0.15f, 0.25f, 0.06f), 0.5f, meter) : any_look(r, 2 * meter, 0.1f));
        if (chance(r, 0.55f))
            for (float ahead = between(r, 4, 12); ahead < 28; ahead += between(r, 5, 10)) add_car(s, r, turned(moved(road, sign * (curb - 0.3f), ahead), between(r, -0.1f, 0.1f)));
        for (float ahead = between(r, 5, 15); ahead < 60; ahead += between(r, 14, 24))
            if (!chance(r, green * green)) add_house(s, r, moved(road, sign * (front + 5 + rnd(r) * 3), ahead), 5, between(r, 4, 10));
        if (chance(r, 0.3f)) add_fence(s, r, turned(moved(road, sign * (curb + 1.3f), 16), 1.57f), 13);
        for (int i = 4 + (int)(rnd(r) * 12); i > 0; i--) {
            float side = sign * (curb + log_between(r, 0.3f, 10)), ahead = log_between(r, 6, 70), size = log_between(r, 0.5f, 2.5f);
            Site at = moved(road, side, ahead);
            if (chance(r, 0.3f)) add_pole(s, r, at);
            else if (chance(r, 0.55f)) add_tree(s, r, at);
            else add_foliage(s, r, moved(at, sign * size, 0), size * 0.5f, size, 2);
        }
    }
    add_clutter(s, r, road, true, (int)(rnd(r) * 8), 8 * meter, 50 * meter, 0.3f);
}

// A robot's view of the ground, with what it could strike.
DEV void yard(Scene& s, Rng& r) {
    float meter = 1 / log_between(r, 0.07f, 0.25f), eye = log_between(r, 0.5f, 1.6f), pitch = between(r, 0.05f, 0.55f);
    s.focal = log_between(r, 450, 900), s.cx = s.width * between(r, 0.1f, 0.9f);
    s.cy = s.focal * tanf(pitch) + s.height * between(r, -0.35f, 0.25f);  // puts the horizon near the top
    Site ground = aim(s, pitch, chance(r, 0.6f) ? 0 : between(r, -0.1f, 0.1f) * rnd(r), 0, meter, eye);
    light(s, r, 0.35f, meter, 0);
    s.mottle = chance(r, 0.7f) ? 0 : 0.3f, s.sky = s.sky * 0.5f;
    Look soil = matte(r, color(r) * 0.6f + vec(0.1f, 0.1f, 0.1f), log_between(r, 0.05f, 0.8f), meter * log_between(r, 0.05f, 0.8f));
    add_plane(s, ground.origin, ground.up, direction(r), chance(r, 0.7f) ? soil : any_look(r, meter, 0.15f));
    if (chance(r, 0.3f)) add_house(s, r, turned(moved(ground, 0, between(r, 8, 20)), between(r, -0.6f, 0.6f)), 15, 1);
    bool wooded = chance(r, 0.15f);
    for (int i = wooded ? 30 : 3 + (int)(rnd(r) * 4); i > 0; i--) {
        float u = between(r, 0.1f, 0.9f) * s.width, v = between(r, 0.3f, 1.15f) * s.height, kind = rnd(r);
        V ray = through(s, u, v);
        Site at = ground;
        at.origin = ray * (eye * meter / fmaxf(dot(ray, s.down), 0.02f));
        if (wooded) at = moved(ground, between(r, -8, 8), between(r, 2.5f, 16)), kind = 1;
        Site skew = turned(at, chance(r, 0.35f) ? 0 : between(r, -0.8f, 0.8f));
        float size = log_between(r, 0.15f, 1.5f);
        if (kind < 0.7f) add_bars(s, r, at, kind < 0.28f);
        else if (kind < 0.78f) add_table(s, r, skew);
        else if (kind < 0.83f) add_fence(s, r, skew, size + 0.3f);
        else if (kind < 0.92f) stand(s, skew, size, between(r, 0.2f, 0.8f), between(r, 0.05f, 0.4f), matte(r, color(r), log_between(r, 0.0005f, 0.02f), meter));
        else if (kind < 0.96f) add_paint(s, skew, size, log_between(r, 0.05f, 0.8f), matte(r, color(r), log_between(r, 0.0005f, 0.02f), meter));
        else if (wooded && chance(r, 0.6f)) add_tree(s, r, at);
        else add_foliage(s, r, at, size * 0.3f, size * 0.6f, 2);
    }
    if (chance(r, 0.4f)) add_clutter(s, r, ground, true, (int)log_between(r, 3, 30), 2.5f * meter, 12 * meter, 0.3f);
}

// One plane that often has no answer: it is striped, too near, or ends under an even sky.
DEV void chart(Scene& s, Rng& r) {
    float z = s.focal / (chance(r, 0.3f) ? between(r, 128, 260) : log_between(r, 2, 126)), px = z / s.focal;
    Site at = aim(s, chance(r, 0.6f) ? 0 : between(r, -0.4f, 0.4f), 0, chance(r, 0.6f) ? 0 : between(r, -0.5f, 0.5f), px, 0);
    light(s, r, 0, z, 0);
    s.mottle = s.sky_slope = s.clouds = 0, s.sky = s.sky * log_between(r, 0.05f, 0.5f);
    Look look = matte(r, color(r), log_between(r, 0.1f, 0.8f), px * log_between(r, 5, 60));
    bool striped = chance(r, 0.3f);
    if (striped) look.pattern = chance(r, 0.5f) ? STRIPES : GRAIN, look.colors[1] = color(r), look.contrast = 1, look.grain = 0, look.stretch = vec(1, 0, 0);
    at.origin = through(s, s.width / 2, striped || chance(r, 0.4f) ? -3 * s.height : between(r, 0.1f, 0.8f) * s.height) * z;
    put(s, at, BOX, vec(0, -3000, 1), vec(3000, 3000, 1), look);
}

// Slats and boards before a wall, all of one faint material and in even light. Only matching tells them apart.
DEV void camouflage(Scene& s, Rng& r) {
    float behind = log_between(r, 2, 60), z = s.focal / behind;
    Site wall = aim(s, between(r, -0.9f, 0.9f) * rnd(r), 0, between(r, -0.6f, 0.6f) * rnd(r), 1, 0);
    light(s, r, 0, z, 0);
    s.sun_color = s.sun_color * 0, s.mottle = 0;
    float size_px = log_between(r, 5, 60);
    Look look = matte(r, color(r), log_between(r, 0.02f, 0.6f), size_px * z / s.focal);
    add_plane(s, vec(0, 0, z), wall.ahead, s.down, look);
    // Those of a row lie in one plane, as a fence's do, or else each at its own depth.
    for (int rows = 1 + (int)(rnd(r) * 3); rows > 0; rows--) {
        float u = between(r, -0.1f, 0.7f) * s.width, v = rnd(r) * s.height, half = log_between(r, 2, 30), tall = log_between(r, 30, 400);
        float pitch = 2 * half + log_between(r, 8, 100), lead = log_between(r, 3, 40), rise = between(r, -0.04f, 0.04f) * pitch;
        float scatter = chance(r, 0.5f) ? 0 : 0.6f;
        V up = unit(vec(between(r, -1, 1) * rnd(r) * rnd(r), 1, 0));
        for (int slats = 1 + (int)(rnd(r) * 12); slats > 0; slats--, u += pitch, lead += rise) {
            float px = 1 / (behind + fmaxf(lead * (1 + between(r, -scatter, scatter)), 2));
            Object slat = {through(s, u, v) * (px * s.focal), 0, {}, vec(half, tall, 0.1f) * px, BOX, look};
            slat.look.scale = 1 / (size_px * px), slat.look.seed = r.state;
            orient(slat, up, vec(0, 0, 1));
            add(s, slat);
        }
    }
}

DEV void make_scene(Scene& s, u32 seed, int width, int height) {
    Rng r = {scramble(seed)};
    s.count = 0, s.width = width, s.height = height;
    s.focal = log_between(r, 350, 1000);
    s.cx = width * between(r, -0.1f, 1.1f), s.cy = height * between(r, 0.1f, 0.7f);
    // What a rectification leaves.
    s.row_shift = between(r, -0.7f, 0.7f) * rnd(r), s.roll = between(r, -0.0012f, 0.0012f) * rnd(r);
    if (chance(r, 0.25f)) s.row_shift = s.roll = 0;
    float kind = rnd(r);
    if (kind < 0.42f) room(s, r);
    else if (kind < 0.68f) street(s, r);
    else if (kind < 0.91f) yard(s, r);
    else if (kind < 0.97f) camouflage(s, r);
    else chart(s, r);
}
