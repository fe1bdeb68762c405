// Scalar intrinsics. The approximate ones (`__expf`, `__fdividef`, `rsqrtf`) are left out on
// purpose: no CPU gives their bytes.
#pragma once

#define EMULATOR_MIN_MAX(R, A, B)                                       \
    constexpr R min(A a, B b) { return (R)a < (R)b ? (R)a : (R)b; }     \
    constexpr R max(A a, B b) { return (R)a > (R)b ? (R)a : (R)b; }
#define EMULATOR_SIGNS(T)                                    \
    EMULATOR_MIN_MAX(T, T, T)                                \
    EMULATOR_MIN_MAX(unsigned T, unsigned T, unsigned T)     \
    EMULATOR_MIN_MAX(unsigned T, T, unsigned T)              \
    EMULATOR_MIN_MAX(unsigned T, unsigned T, T)              \
    constexpr T abs(T a) { return a < 0 ? -a : a; }
EMULATOR_SIGNS(int)
EMULATOR_SIGNS(long)
EMULATOR_SIGNS(long long)
inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llabs(long long a) { return abs(a); }

inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
inline int __ffs(int a) { return __builtin_ffs(a); }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }
inline unsigned __brev(unsigned a) {
    a = (a & 0x55555555) << 1 | (a >> 1 & 0x55555555);
    a = (a & 0x33333333) << 2 | (a >> 2 & 0x33333333);
    return __builtin_bswap32((a & 0x0f0f0f0f) << 4 | (a >> 4 & 0x0f0f0f0f));
}
inline unsigned long long __brevll(unsigned long long a) { return 1ull * __brev(a) << 32 | __brev(a >> 32); }
inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return 1ll * a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t(a) * b >> 64; }
inline unsigned __sad(int a, int b, unsigned c) { return max(a, b) - min(a, b) + c; }
inline unsigned __usad(unsigned a, unsigned b, unsigned c) { return max(a, b) - min(a, b) + c; }
inline int __hadd(int a, int b) { return (1ll * a + b) >> 1; }
inline int __rhadd(int a, int b) { return (1ll * a + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return (1ull * a + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return (1ull * a + b + 1) >> 1; }

#define EMULATOR_UNARY(name)                    \
    extern "C" float name##f(float) noexcept;   \
    extern "C" double name(double) noexcept;    \
    inline float name(float a) { return name##f(a); }
#define EMULATOR_BINARY(name)                          \
    extern "C" float name##f(float, float) noexcept;   \
    extern "C" double name(double, double) noexcept;   \
    inline float name(float a, float b) { return name##f(a, b); }
EMULATOR_UNARY(sqrt) EMULATOR_UNARY(fabs) EMULATOR_UNARY(floor) EMULATOR_UNARY(ceil)
EMULATOR_UNARY(trunc) EMULATOR_UNARY(round) EMULATOR_UNARY(rint) EMULATOR_UNARY(nearbyint)
EMULATOR_BINARY(fmin) EMULATOR_BINARY(fmax) EMULATOR_BINARY(fmod) EMULATOR_BINARY(copysign)

#define EMULATOR_FLOAT(T, prefix)                                \
    inline T min(T a, T b) { return fmin(a, b); }                \
    inline T max(T a, T b) { return fmax(a, b); }                \
    inline T abs(T a) { return fabs(a); }                        \
    inline bool isnan(T a) { return __builtin_isnan(a); }        \
    inline bool isinf(T a) { return __builtin_isinf(a); }        \
    inline bool isfinite(T a) { return __builtin_isfinite(a); }  \
    inline bool signbit(T a) { return __builtin_signbit(a); }    \
    inline T prefix##add_rn(T a, T b) { return a + b; }          \
    inline T prefix##sub_rn(T a, T b) { return a - b; }          \
    inline T prefix##mul_rn(T a, T b) { return a * b; }          \
    inline T prefix##div_rn(T a, T b) { return a / b; }          \
    inline T prefix##rcp_rn(T a) { return 1 / a; }               \
    inline T prefix##sqrt_rn(T a) { return sqrt(a); }
EMULATOR_FLOAT(float, __f)
EMULATOR_FLOAT(double, __d)
extern "C" float fmaf(float, float, float) noexcept;
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __saturatef(float a) { return fminf(fmaxf(a, 0), 1); }

#define EMULATOR_BITS(name, To, From) inline To name(From a) { return __builtin_bit_cast(To, a); }
EMULATOR_BITS(__float_as_int, int, float)
EMULATOR_BITS(__float_as_uint, unsigned, float)
EMULATOR_BITS(__int_as_float, float, int)
EMULATOR_BITS(__uint_as_float, float, unsigned)
EMULATOR_BITS(__double_as_longlong, long long, double)
EMULATOR_BITS(__longlong_as_double, double, long long)

namespace emulator {

// A whole number as the card converts it: clamped to the type. NaN gives 0 from a float to
// 32 bits, and the top bit alone otherwise.
template <class T, class F>
T saturate(F whole) {
    constexpr T top_bit = T(1ull << (8 * sizeof(T) - 1));
    constexpr T low = top_bit < 0 ? top_bit : 0, high = ~low;
    if (whole != whole) return sizeof(T) == 4 && sizeof(F) == 4 ? 0 : top_bit;
    return whole <= F(low) ? low : whole >= F(high) ? high : T(whole);
}

}  // namespace emulator

#define EMULATOR_CONVERT(F, name, T)                                          \
    inline T __##F##2##name##_rn(F a) { return emulator::saturate<T>(rint(a)); }  \
    inline T __##F##2##name##_rz(F a) { return emulator::saturate<T>(trunc(a)); } \
    inline T __##F##2##name##_rd(F a) { return emulator::saturate<T>(floor(a)); } \
    inline T __##F##2##name##_ru(F a) { return emulator::saturate<T>(ceil(a)); }  \
    inline F __##name##2##F##_rn(T a) { return F(a); }
#define EMULATOR_CONVERSIONS(F)          \
    EMULATOR_CONVERT(F, int, int)        \
    EMULATOR_CONVERT(F, uint, unsigned)  \
    EMULATOR_CONVERT(F, ll, long long)   \
    EMULATOR_CONVERT(F, ull, unsigned long long)
EMULATOR_CONVERSIONS(float)
EMULATOR_CONVERSIONS(double)
inline float __double2float_rn(double a) { return float(a); }
inline long lrintf(float a) { return __float2ll_rn(a); }
inline long long llrintf(float a) { return __float2ll_rn(a); }
inline long lroundf(float a) { return __float2ll_rz(roundf(a)); }
