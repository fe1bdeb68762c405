// The left-right check, one pixel to a thread.
#include "common.cuh"

KERNEL void left_right(Plane<Match> left, Plane<Match> right, Plane<Match> checked, int min_disparity, int tolerance) {
    int x = thread_x(), y = thread_y();
    if (!left.contains(x, y)) return;
    Match match = left(x, y);
    if (is_valid(match)) {
        int right_x = x - min_disparity - (level_of(match) + LEVELS_PER_PIXEL / 2) / LEVELS_PER_PIXEL;
        if (!right.contains(right_x, y)) match = reject(match, OUTSIDE);
        else if (abs(level_of(right(right_x, y)) - level_of(match)) > tolerance) match = reject(match, OCCLUDED);
    }
    checked(x, y) = match;
}
