// Intrinsics on the bytes and halves of a word.
#pragma once

// They work on values alone, so the sanitizers would only slow them down. Out of line, they
// also keep the kernels quick to compile.
#define EMULATOR_PURE inline __attribute__((const, noinline, no_sanitize("address", "undefined")))

// Defines `name(a, b)` as `result` of each pair of lanes `x` and `y`, of type T.
#define EMULATOR_LANES(name, T, result)                               \
    EMULATOR_PURE unsigned name(unsigned a, unsigned b) {             \
        constexpr unsigned bits = 8 * sizeof(T);                      \
        unsigned word = 0;                                            \
        _Pragma("GCC unroll 4")                                       \
        for (unsigned shift = 0; shift < 32; shift += bits) {         \
            const int x = (T)(a >> shift), y = (T)(b >> shift);       \
            word |= (unsigned(result) & ((1u << bits) - 1)) << shift; \
        }                                                             \
        return word;                                                  \
    }
#define EMULATOR_CLAMP(value, low, high) ((value) < (low) ? (low) : (value) > (high) ? (high) : (value))
#define EMULATOR_COMPARE(name, T, op)               \
    EMULATOR_LANES(__vcmp##name, T, -int(x op y))   \
    EMULATOR_LANES(__vset##name, T, x op y)

// The operations that come in a signed (s) and an unsigned (u) form, on n lanes.
#define EMULATOR_SIGNED_OR_NOT(s, saturating, n, T, low, high)                      \
    EMULATOR_LANES(__vmin##s##n, T, x < y ? x : y)                                  \
    EMULATOR_LANES(__vmax##s##n, T, x > y ? x : y)                                  \
    EMULATOR_LANES(__vabsdiff##s##n, T, x > y ? x - y : y - x)                      \
    EMULATOR_LANES(__vadd##saturating##n, T, EMULATOR_CLAMP(x + y, low, high))      \
    EMULATOR_LANES(__vsub##saturating##n, T, EMULATOR_CLAMP(x - y, low, high))      \
    EMULATOR_LANES(__vavg##s##n, T, (x + y + (x + y >= 0)) >> 1)                    \
    EMULATOR_COMPARE(lt##s##n, T, <) EMULATOR_COMPARE(le##s##n, T, <=)              \
    EMULATOR_COMPARE(gt##s##n, T, >) EMULATOR_COMPARE(ge##s##n, T, >=)              \
    inline unsigned __vsad##s##n(unsigned a, unsigned b) { return emulator::sum##n(__vabsdiff##s##n(a, b)); }
#define EMULATOR_PACKED(n, T, top)                                                  \
    EMULATOR_SIGNED_OR_NOT(u, us, n, unsigned T, 0, 2 * top - 1)                    \
    EMULATOR_SIGNED_OR_NOT(s, ss, n, signed T, -top, top - 1)                       \
    EMULATOR_LANES(__vadd##n, unsigned T, x + y)                                    \
    EMULATOR_LANES(__vsub##n, unsigned T, x - y)                                    \
    EMULATOR_LANES(__vhaddu##n, unsigned T, (x + y) >> 1)                           \
    EMULATOR_COMPARE(eq##n, unsigned T, ==) EMULATOR_COMPARE(ne##n, unsigned T, !=) \
    inline unsigned __vneg##n(unsigned a) { return __vsub##n(0, a); }               \
    inline unsigned __vnegss##n(unsigned a) { return __vsubss##n(0, a); }           \
    inline unsigned __vabs##n(unsigned a) { return __vabsdiffs##n(a, 0); }          \
    inline unsigned __vabsss##n(unsigned a) { return __vmaxs##n(a, __vnegss##n(a)); }

namespace emulator {
inline unsigned sum2(unsigned a) { return (a & 0xffff) + (a >> 16); }
inline unsigned sum4(unsigned a) { return sum2((a & 0x00ff00ff) + (a >> 8 & 0x00ff00ff)); }
}  // namespace emulator

EMULATOR_PACKED(2, short, 0x8000)
EMULATOR_PACKED(4, char, 0x80)

// The DPX family. CUDA 12 offers it on every card, in software before sm_90.
#define EMULATOR_DPX(op, kind, T, pick, add)                                       \
    inline T __vi##op##3_##kind(T a, T b, T c) { return pick(pick(a, b), c); }     \
    inline T __viadd##op##_##kind(T a, T b, T c) { return pick(add, c); }
#define EMULATOR_RELU(op, kind, T, pick, larger)                                                       \
    inline T __vi##op##_##kind##_relu(T a, T b) { return larger(pick(a, b), 0); }                      \
    inline T __vi##op##3_##kind##_relu(T a, T b, T c) { return larger(__vi##op##3_##kind(a, b, c), 0); } \
    inline T __viadd##op##_##kind##_relu(T a, T b, T c) { return larger(__viadd##op##_##kind(a, b, c), 0); }
#define EMULATOR_WHICH_WORD(op, kind, T)                   \
    inline T __vib##op##_##kind(T a, T b, bool* first) {   \
        *first = op(a, b) == a;                            \
        return op(a, b);                                   \
    }
#define EMULATOR_WHICH_HALVES(op, kind, pick)                                                       \
    inline unsigned __vib##op##_##kind(unsigned a, unsigned b, bool* first_high, bool* first_low) { \
        const unsigned picked = pick(a, b);                                                         \
        *first_high = (picked ^ a) >> 16 == 0;                                                      \
        *first_low = (picked ^ a) << 16 == 0;                                                       \
        return picked;                                                                              \
    }
#define EMULATOR_DPX_FAMILY(op)                                   \
    EMULATOR_DPX(op, s32, int, op, a + b)                         \
    EMULATOR_DPX(op, u32, unsigned, op, a + b)                    \
    EMULATOR_DPX(op, s16x2, unsigned, __v##op##s2, __vadd2(a, b)) \
    EMULATOR_DPX(op, u16x2, unsigned, __v##op##u2, __vadd2(a, b)) \
    EMULATOR_RELU(op, s32, int, op, max)                          \
    EMULATOR_RELU(op, s16x2, unsigned, __v##op##s2, __vmaxs2)     \
    EMULATOR_WHICH_WORD(op, s32, int)                             \
    EMULATOR_WHICH_WORD(op, u32, unsigned)                        \
    EMULATOR_WHICH_HALVES(op, s16x2, __v##op##s2)                 \
    EMULATOR_WHICH_HALVES(op, u16x2, __v##op##u2)
EMULATOR_DPX_FAMILY(min)
EMULATOR_DPX_FAMILY(max)

#if __CUDA_ARCH__ >= 610
#define EMULATOR_DOT(T, sign, Bytes)                                                                  \
    EMULATOR_PURE T __dp4a(T a, T b, T c) {                                                           \
        _Pragma("GCC unroll 4")                                                                       \
        for (int shift = 0; shift < 32; shift += 8) c += (sign char)(a >> shift) * (sign char)(b >> shift); \
        return c;                                                                                     \
    }                                                                                                 \
    inline T __dp4a(Bytes a, Bytes b, T c) { return __dp4a(__builtin_bit_cast(T, a), __builtin_bit_cast(T, b), c); } \
    EMULATOR_PURE T __dp2a_lo(T a, T b, T c) {                                                        \
        return c + (sign short)a * (sign char)b + (sign short)(a >> 16) * (sign char)(b >> 8);        \
    }                                                                                                 \
    inline T __dp2a_hi(T a, T b, T c) { return __dp2a_lo(a, b >> 16, c); }
EMULATOR_DOT(int, signed, char4)
EMULATOR_DOT(unsigned, unsigned, uchar4)
#endif

namespace emulator {
inline unsigned long long join(unsigned low, unsigned high) { return 1ull * high << 32 | low; }
}  // namespace emulator

EMULATOR_PURE unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const unsigned long long bytes = 1ull * high << 32 | low;
    unsigned word = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) word |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return word;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return emulator::join(low, high) << min(shift, 32u) >> 32;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
    return emulator::join(low, high) >> min(shift, 32u);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) { return __funnelshift_lc(low, high, shift & 31); }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) { return __funnelshift_rc(low, high, shift & 31); }
