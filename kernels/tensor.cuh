// The tensor cores' product of signed bytes.
#pragma once
#include "common.cuh"

#if AMPERE && !defined(VERGENCE_EMULATOR)
// Adds a product of 16×32 by 32×8 bytes. Lane 4g + t gives eight bytes of rows g and g + 8, and the same eight of
// column g. It holds the sums of columns 2t and 2t + 1: `a` and `b` in the first of those rows, `c` and `d` in the second.
INLINE void multiply_tiles(int& a, int& b, int& c, int& d, uint2 first, uint2 second, uint2 column) {
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+r"(a), "+r"(b), "+r"(c), "+r"(d)
        : "r"(first.x), "r"(second.x), "r"(first.y), "r"(second.y), "r"(column.x), "r"(column.y));
}
#endif
