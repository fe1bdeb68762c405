// Planes whose cells have several channels of a byte each. See src/stages/learned/features.rs.
#pragma once
#include "common.cuh"

typedef signed char i8;

template <int CHANNELS>
struct Features {
    Plane<i8> bytes;

    INLINE int width() const { return bytes.width / CHANNELS - 2 * MARGIN_CELLS; }
    INLINE int height() const { return bytes.height - 2 * MARGIN_ROWS; }
    INLINE bool contains(int x, int y) const { return (u32)x < (u32)width() && (u32)y < (u32)height(); }
    // A cell of the plane or of its margin, as values of `T`.
    template <typename T = i8>
    INLINE T* at(int x, int y) const { return (T*)(bytes.row(y + MARGIN_ROWS) + (x + MARGIN_CELLS) * CHANNELS); }
    // The column of a cell and its right neighbor. Far outside the plane, both are the margin's.
    INLINE int pair_at(int x) const { return min(max(x, -MARGIN_CELLS), width()); }
};

INLINE int byte_of(u32 word, int index) { return (i8)(word >> 8 * index); }

// The low bytes of four values.
INLINE u32 packed(int a, int b, int c, int d) { return __byte_perm(__byte_perm(a, b, 0x40), __byte_perm(c, d, 0x40), 0x5410); }

template <typename T>
INLINE T shifted(T value, int bits) { return (value + ((T)1 << bits >> 1)) >> bits; }
