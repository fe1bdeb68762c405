// Depth, its standard deviation and the point cloud, one pixel to a thread.
#include "noise.cuh"

struct View {
    int min_disparity;
    float focal_baseline, baseline_m, cx_px, cy_px, cx_offset_px;
};

struct Point {
    float x, y, z;
};

// Stores `value(match, parallax, finite, x, y)` for this thread's pixel.
template <typename T, typename Value>
INLINE void for_pixel(Plane<Match> matches, Plane<u32> fault, Plane<T> out, View view, Value value) {
    int x = thread_x(), y = thread_y();
    if (!out.contains(x, y)) return;
    Match match = matches(x, y);
    if (fault(0, 0) == SAME_PICTURE) match = make_match(0, AMBIGUOUS, 0);
    float parallax = disparity_px(match, view.min_disparity) + view.cx_offset_px;
    out(x, y) = value(match, parallax, has_level(match) && parallax > 0.0f, x, y);
}

KERNEL void depth(Plane<Match> matches, Plane<u32> fault, Plane<float> out, View view) {
    for_pixel(matches, fault, out, view, [&](Match match, float parallax, bool finite, int, int) {
        if (finite) return view.focal_baseline / parallax;
        if (has_level(match) || is_too_far(match)) return infinity();
        bool is_near = is_too_near(match) || (reason_of(match) == OUT_OF_RANGE && level_of(match) > 0);
        return is_near ? -infinity() : not_a_number();
    });
}

KERNEL void depth_sigma(Plane<Match> matches, Plane<u32> fault, Plane<float> out, View view) {
    for_pixel(matches, fault, out, view, [&](Match match, float parallax, bool finite, int, int) {
        if (!finite) return not_a_number();
        return is_valid(match) ? view.focal_baseline / parallax * (sigma_px(match, parallax) / parallax) : infinity();
    });
}

KERNEL void depth_cloud(Plane<Match> matches, Plane<u32> fault, Plane<Point> out, View view) {
    for_pixel(matches, fault, out, view, [&](Match, float parallax, bool finite, int x, int y) {
        if (!finite) return Point{not_a_number(), not_a_number(), not_a_number()};
        float meters_per_pixel = view.baseline_m / parallax;
        return Point{((float)x - view.cx_px) * meters_per_pixel, ((float)y - view.cy_px) * meters_per_pixel,
                     view.focal_baseline / parallax};
    });
}
