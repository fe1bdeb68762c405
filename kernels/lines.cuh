// What the line kernels share. The constants in capitals come from src/stages/lines.
#pragma once
#include "common.cuh"

// `Look` of segment.rs, read and written as two words.
struct __align__(8) Look {
    u32 low, high;

    INLINE int tone() const { return low & 0xff; }
    INLINE int paint() const { return low >> 8 & 0xff; }
    INLINE int a() const { return low >> 16 & 0xff; }
    INLINE int b() const { return low >> 24; }
    INLINE int ground() const { return high & 0xff; }
    INLINE int odds() const { return high >> 8 & 0xff; }
    INLINE int edge_across() const { return high >> 16 & 0xff; }
    INLINE int edges() const { return edge_across() + (int)(high >> 24); }
    INLINE int salience() const { return tone() + paint(); }
    INLINE int greenness() const { return b() - a(); }
};

INLINE int clamp(int value, int low, int high) { return min(max(value, low), high); }

// The pyramid's levels, one below the other. The working image is small, so offsets fit in 32 bits.
template <typename T>
struct Stack {
    Plane<T> plane;
    int height;

    INLINE explicit Stack(Plane<T> levels) : plane(levels), height(levels.height / LEVELS) {}
    INLINE bool contains(int x, int y) const { return x < plane.width && y < height; }
    INLINE T& inside(int level, int x, int y) const {
        return *(T*)(plane.data + (u32)((level * height + y) * plane.pitch + x * (int)sizeof(T)));
    }
    // As `inside`, in a form in which a constant `dx` costs nothing.
    INLINE T beside(int level, int x, int y, int dx, int dy) const {
        return ((const T*)((const char*)&inside(0, x, y) + (level * height + dy) * plane.pitch))[dx];
    }
    INLINE T at(int level, int x, int y) const {
        return inside(level, clamp(x, 0, plane.width - 1), clamp(y, 0, height - 1));
    }
};
