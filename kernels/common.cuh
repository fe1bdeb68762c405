// What every kernel shares: integer names, pitched planes and the matcher's pixel.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef short i16;

// Instructions that only newer cards have sit behind these, each with a plain equivalent.
// The self-test sets PLAIN to run the equivalents on a new card.
#define AMPERE (__CUDA_ARCH__ >= 800 && !PLAIN)
#define HOPPER (__CUDA_ARCH__ >= 900 && !PLAIN)

#define KERNEL extern "C" __global__
#define INLINE __device__ __forceinline__
#define WARP 32
#define ALL_LANES 0xffffffffu

// NVRTC declares the dot products only from 12.3 on.
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 3
#define DOT_PRODUCT(name, T, instruction)                                          \
    INLINE T name(T a, T b, T c) {                                                 \
        T sum;                                                                     \
        asm(instruction " %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(c));  \
        return sum;                                                                \
    }
DOT_PRODUCT(__dp4a, u32, "dp4a.u32.u32")
DOT_PRODUCT(__dp4a, int, "dp4a.s32.s32")
DOT_PRODUCT(__dp2a_lo, u32, "dp2a.lo.u32.u32")
DOT_PRODUCT(__dp2a_lo, int, "dp2a.lo.s32.s32")
DOT_PRODUCT(__dp2a_hi, u32, "dp2a.hi.u32.u32")
DOT_PRODUCT(__dp2a_hi, int, "dp2a.hi.s32.s32")
#endif

// A pitched buffer. Rows start at multiples of 16 bytes at least, so an aligned vector access that
// starts inside a row stays inside the allocation. What lies past `width` is undefined.
template <typename T>
struct Plane {
    char* data;
    int pitch;  // in bytes
    int width;
    int height;

    INLINE T* row(int y) const { return (T*)(data + (long long)y * pitch); }
    // The row as elements of another type, for vector access.
    template <typename V>
    INLINE V* row_as(int y) const { return (V*)row(y); }
    INLINE T& operator()(int x, int y) const { return row(y)[x]; }
    INLINE bool contains(int x, int y) const { return (u32)x < (u32)width && (u32)y < (u32)height; }
    // The element nearest to (x, y): the border repeats outward.
    INLINE T clamped(int x, int y) const { return row(min(max(y, 0), height - 1))[min(max(x, 0), width - 1)]; }
};

INLINE int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
INLINE int thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

// `Match`, `Reason` and `End` of src/stages/matching.rs. A match is one word: level, reason, confidence.
typedef u32 Match;
enum Reason { VALID, OUTSIDE, NO_TEXTURE, AMBIGUOUS, OCCLUDED, SPECKLE, OUT_OF_RANGE, FILLED, MASKED };
enum End { NEAR_END = 1, FAR_END };

INLINE Match make_match(u32 level, u32 reason, u32 confidence) { return level | reason << 16 | confidence << 24; }
INLINE int level_of(Match match) { return match & 0xffff; }
INLINE int reason_of(Match match) { return (match >> 16) & 0xff; }
INLINE int confidence_of(Match match) { return match >> 24; }
INLINE bool is_valid(Match match) { return reason_of(match) == VALID; }
INLINE bool has_level(Match match) { return is_valid(match) || reason_of(match) == FILLED; }
INLINE Match beyond(End end, u32 level) { return make_match(level, OUT_OF_RANGE, end); }
INLINE bool is_too_near(Match match) { return match == beyond(NEAR_END, level_of(match)); }
INLINE bool is_too_far(Match match) { return match == beyond(FAR_END, level_of(match)); }
// A match that was turned down. It keeps its level, which tells at which end it left the range.
INLINE Match reject(Match match, Reason reason) { return make_match(level_of(match), reason, 0); }
INLINE float disparity_px(Match match, int min_disparity) {
    return (float)(min_disparity * LEVELS_PER_PIXEL + level_of(match)) * (1.0f / LEVELS_PER_PIXEL);
}

INLINE float not_a_number() { return __uint_as_float(0x7fc00000u); }
INLINE float infinity() { return __uint_as_float(0x7f800000u); }
