// Where rays meet a scene.
#pragma once
#include "world.cuh"

constexpr float ROUNDING = 1.22f;  // a ROUNDED box is cut by a ball of this many times its size

DEV V local(const Object& o, V v) { return vec(dot(v, o.axes[0]), dot(v, o.axes[1]), dot(v, o.axes[2])); }
DEV V inverse(V v) { return vec(1 / v.x, 1 / v.y, 1 / v.z); }

DEV bool is_solid(const Look& look, V p) {
    if (look.holes == SOLID) return true;
    p = p * look.hole_scale;
    if (look.holes == GRILLE) return (look.seed & 1 && fract(p.y) < look.hole_level) || (look.seed % 4 != 1 && fract(p.x) < look.hole_level);
    return noise(p, look.seed) + 0.4f * noise(p * 2.7f, look.seed + 9) > look.hole_level;
}

// The nearest hit before `best`, or `best`.
DEV float intersect(const Object& o, V origin, V ray, float least, float best) {
    V from = origin - o.center;
    if (o.shape == PLANE) {
        float t = -dot(from, o.axes[1]) / dot(ray, o.axes[1]);
        return t > least && t < best ? t : best;
    }
    float along = dot(from, ray);
    if (dot(from, from) - along * along > o.radius * o.radius || -along - o.radius > best) return best;
    V p = local(o, from), d = local(o, ray), q = p * inverse(o.half), e = d * inverse(o.half);
    float enter = -1e9f, leave = 1e9f, qs[3] = {q.x, q.y, q.z}, es[3] = {e.x, e.y, e.z};
    for (int i = 0; i < 3; i++)
        if (o.shape == BOX || o.shape == ROUNDED || (o.shape == CYLINDER && i == 1)) {
            float a = (-1 - qs[i]) / es[i], b = (1 - qs[i]) / es[i];
            enter = fmaxf(enter, fminf(a, b)), leave = fminf(leave, fmaxf(a, b));
        }
    if (o.shape != BOX) {
        if (o.shape == CYLINDER) q.y = e.y = 0;
        float a = dot(e, e), middle = -dot(q, e) / a;
        V nearest = q + e * middle;
        float room = ((o.shape == ROUNDED ? ROUNDING * ROUNDING : 1) - dot(nearest, nearest)) / a;
        if (room < 0) return best;
        enter = fmaxf(enter, middle - sqrtf(room)), leave = fminf(leave, middle + sqrtf(room));
    }
    if (enter > leave) return best;
    if (enter > least && enter < best && is_solid(o.look, p + d * enter)) return enter;
    if (leave > least && leave < best && is_solid(o.look, p + d * leave)) return leave;
    return best;
}

struct Hit {
    int object;  // -1 for the sky
    float t;
};

DEV Hit trace(const Scene& s, V origin, V ray, float least, int skipped = -1) {
    Hit hit = {-1, 1e6f};
    for (int i = 0; i < s.count; i++) {
        float t = i == skipped ? hit.t : intersect(s.objects[i], origin, ray, least, hit.t);
        if (t < hit.t) hit = {i, t};
    }
    return hit;
}

// Walls cast no shadow, or rooms would be dark.
DEV bool is_shaded(const Scene& s, V point, V sun, float least) {
    for (int i = 0; i < s.count; i++)
        if (s.objects[i].shape != PLANE && intersect(s.objects[i], point, sun, least, 1e6f) < 1e6f) return true;
    return false;
}

// In the object's own frame.
DEV V normal_at(const Object& o, V p) {
    if (o.shape == PLANE) return vec(0, 1, 0);
    V q = p * inverse(o.half), round = q * inverse(o.half);
    float x = fabsf(q.x), y = fabsf(q.y), z = fabsf(q.z);
    if (o.shape == CYLINDER) return y < 0.999f ? unit(vec(round.x, 0, round.z)) : vec(0, 1, 0);
    if (o.shape == BALL || (o.shape == ROUNDED && fmaxf(x, fmaxf(y, z)) < 0.999f)) return unit(round);
    // The nearest face, since on a thin box the shares of its size are imprecise.
    x = fabsf(1 - x) * o.half.x, y = fabsf(1 - y) * o.half.y, z = fabsf(1 - z) * o.half.z;
    return x < y && x < z ? vec(1, 0, 0) : y < z ? vec(0, 1, 0) : vec(0, 0, 1);
}
