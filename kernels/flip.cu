// A half turn, four pixels to a thread.
#include "common.cuh"

KERNEL void flip(Plane<u32> image, Plane<u32> turned) {
    int quad = thread_x(), y = thread_y();
    if (!turned.contains(4 * quad, y)) return;
    const u32* row = image.row(image.height - 1 - y);
    auto pixel = [&](int i) { return row[max(image.width - 1 - 4 * quad - i, 0)]; };
    turned.row_as<uint4>(y)[quad] = make_uint4(pixel(0), pixel(1), pixel(2), pixel(3));
}
