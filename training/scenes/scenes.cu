// Random stereo scenes with exact truth, ray traced from a seed. No photographs and no meshes.
#include "layouts.cuh"
#include "shading.cuh"

enum Mark { OCCLUDED = 1, SKY = 2, BAR = 4 };  // as in loss.py

DEV V ray_of(const Scene& s, float u, float v, int eye) {
    return unit(through(s, u, eye ? v + s.row_shift + s.roll * (u - s.cx) : v));
}

extern "C" int scene_bytes() { return sizeof(Scene); }

// light: [scene][eye][color][row][column]. truth and marks: [scene][row][column], of the left eye.
extern "C" int render(void* stream, Scene* scenes, float* light, float* truth, unsigned char* marks, int seed, int count, int width,
                      int height) {
    int pixels = width * height;
    int error = each(stream, count, BODY(int i) { make_scene(scenes[i], seed + i, width, height); });
    error |= each(stream, count * 2 * pixels, BODY(int i) {
        int view = i / pixels, eye = view % 2, at = i % pixels;
        const Scene& s = scenes[view / 2];
        V sum = vec(0, 0, 0);
        float dx = 0.125f, dy = 0.375f;
#pragma unroll 1
        for (int sample = 0; sample < 4; sample++) {
            sum = sum + light_along(s, vec(eye, 0, 0), ray_of(s, at % width + dx, at / width + dy, eye), eye) * 0.25f;
            float turned = -dy;
            dy = dx, dx = turned;
        }
        float* out = light + view * 3 * pixels + at;
        out[0] = sum.x, out[pixels] = sum.y, out[2 * pixels] = sum.z;
    });
    return error | each(stream, count * pixels, BODY(int i) {
        const Scene& s = scenes[i / pixels];
        V ray = ray_of(s, i % width, i % pixels / width, 0), right_eye = vec(1, 0, 0);
        Hit hit = trace(s, vec(0, 0, 0), ray, 0.01f);
        V back = ray * hit.t - right_eye;
        bool is_sky = hit.object < 0, occluded = trace(s, right_eye, unit(back), 0.01f).t < 0.98f * sqrtf(dot(back, back));
        truth[i] = is_sky ? 0 : s.focal / (hit.t * ray.z);
        marks[i] = occluded * OCCLUDED + (is_sky ? SKY : s.objects[hit.object].look.is_bar * BAR);
    });
}
