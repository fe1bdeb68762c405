// The light that comes back along a ray.
#pragma once
#include "tracer.cuh"

DEV V albedo(const Look& look, V p, float footprint) {
    V q = p * look.stretch * look.scale + vec(0.37f, 0.41f, 0.29f);
    float f = footprint * look.scale, t = 0, sharp = 1 / (f + 0.02f), fade = sat(2 - 2 * f);
    float blobs = fractal(q, f, 0.55f, 3, look.seed);
    if (look.pattern == CLOUDS) t = 0.5f + blobs;
    else if (look.pattern == BLOTCHES) t = 0.5f + (blobs - 0.1f) * sharp;
    else if (look.pattern == TILES) t = 0.5f + 0.5f * fade * cell(q, look.seed);
    else if (look.pattern == STRIPES) t = 0.5f + fade * (fabsf(fract(q.x) - 0.5f) - 0.12f) * sharp;
    else if (look.pattern == GRID) t = 0.5f + fade * (fminf(fabsf(fract(q.x) - 0.5f), fabsf(fract(q.z) - 0.5f)) - 0.05f) * sharp;
    else if (look.pattern == GRAIN) t = 0.5f + 0.5f * fade * sinf(q.x * 6 + blobs * 9 * look.stretch.z);
    else t = cell(q * 0.4f, look.seed) > 0.2f ? 0.5f + fractal(q * 5, f * 5, 0.6f, 2, look.seed) * sharp * 0.2f : 0;
    V base = mix(look.colors[0], look.colors[1], sat(t) * sat(look.contrast));
    // Edges of color that are no edges of depth.
    if (look.posters && cell(q * 0.23f + vec(7, 7, 7), look.seed + 5) > 0.5f) base = mix(look.colors[2], base, 0.3f);
    return base * expf(1.6f * look.grain * fractal(q * 1.5f, f * 1.5f, look.gain, 6, look.seed + 77));
}

DEV bool is_glass(const Object& o, V p, V normal) {
    if (o.look.glass == PATCHES) return cell(p * (3 / o.radius) + vec(0.3f, 0.4f, 0.2f), o.look.seed) > 0.3f;
    if (o.look.glass == PANES) {
        float along = fract((fabsf(normal.x) > 0.5f ? p.z : p.x) * o.look.pane_scale), up = fract(p.y * o.look.pane_scale * 0.8f);
        return fabsf(along - 0.5f) < 0.27f && fabsf(along - 0.5f) > 0.015f && fabsf(up - 0.5f) < 0.25f;
    }
    if (o.look.glass != CABIN) return false;
    V q = p * inverse(o.half);
    return q.y > 0.25f && q.y < 0.85f && fabsf(fabsf(q.x) - fabsf(q.z)) > 0.12f && fabsf(q.z) > 0.05f;
}

DEV V sky(const Scene& s, V ray) { return s.sky * (1 + s.sky_slope * dot(ray, s.down) + s.clouds * fractal(ray * 7, 0.01f, 0.5f, 4, 5)); }

struct Surface {
    V light, point, normal;
    float mirror, clear;
};

DEV Surface shade(const Scene& s, V origin, V ray, Hit hit, float traveled, int eye) {
    if (hit.object < 0) return {sky(s, ray), origin, ray, 0, 0};
    const Object& o = s.objects[hit.object];
    const Look& look = o.look;
    V point = origin + ray * hit.t, p = local(o, point - o.center), n = normal_at(o, p);
    if (o.shape == PLANE) p.y = 0;
    V normal = o.axes[0] * n.x + o.axes[1] * n.y + o.axes[2] * n.z;
    if (dot(normal, ray) > 0) normal = normal * -1;
    float facing = -dot(normal, ray), footprint = (hit.t + traveled) / s.focal / sqrtf(fmaxf(facing, 0.03f));
    if (look.bump + look.dents > 0) {
        V q = p * (look.scale * (look.dents > 0 ? 0.8f : 2));
        float depth = look.dents + look.bump * sat(2 - 4 * footprint * look.scale);
        normal = unit(normal + vec(noise(q, look.seed), noise(q, look.seed + 1), noise(q, look.seed + 2)) * depth);
    }
    V sun = s.suns[eye], to_lamp = s.lamp - point, lamp = unit(to_lamp);
    float sunny = fmaxf(dot(normal, sun), 0);
    if (traveled == 0 && sunny > 0 && s.sun_color.x > 0.2f && is_shaded(s, point, sun, hit.t * 0.002f)) sunny = 0;
    float lit = fminf(s.lamp_power / dot(to_lamp, to_lamp), 1.5f) * fmaxf(dot(normal, lamp), 0);
    float mottle = s.mottle * noise(point * (s.focal / 100 / fmaxf(o.center.z, 10)), 3);
    float ambient = s.ambient * (1 - 0.45f * dot(normal, s.down)) * (1 + mottle);
    bool glass = is_glass(o, p, n);
    V light = albedo(look, p, footprint) * (s.sun_color * sunny + vec(1, 1, 1) * (lit + ambient)) * (glass ? 0.06f : 1);
    if (look.gloss > 0) {
        float glint = sunny * powf(sat(dot(normal, unit(sun - ray))), look.gloss) + lit * powf(sat(dot(normal, unit(lamp - ray))), look.gloss);
        light = light + vec(1, 1, 1) * (glint * 0.04f * sqrtf(look.gloss));
    }
    float mirror = (glass ? fmaxf(look.mirror, 0.1f) : look.mirror) * (1 + 3 * powf(1 - sat(facing), 5));
    return {light, point, normal, sat(mirror), glass ? look.clear : 0};
}

// The first surface, what it mirrors, and what shows through it.
DEV V light_along(const Scene& s, V origin, V ray, int eye) {
    Hit hit = trace(s, origin, ray, 0.01f);
    Surface first = shade(s, origin, ray, hit, 0, eye);
    V light = first.light * (1 - first.mirror);
    for (int through = 0; through < 2; through++) {
        float share = through ? first.clear * (1 - first.mirror) : first.mirror;
        if (share == 0) continue;
        V onward = through ? ray : ray - first.normal * (2 * dot(ray, first.normal));
        light = light + shade(s, first.point, onward, trace(s, first.point, onward, hit.t * 0.002f, hit.object), hit.t, eye).light * share;
    }
    return light;
}
