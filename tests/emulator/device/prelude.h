// CUDA C++ as plain C++: the stand-in compiler includes this before every kernel source.
// Like NVRTC it offers no standard headers, which also keeps compiling quick.
#pragma once

#include "abi.h"

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

// The stand-in compiler finds kernels by these two attributes, which g++ ignores.
#define __global__ __attribute__((emulator_global))
#define __launch_bounds__(threads, ...) __attribute__((emulator_bounds(threads)))
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((condition) ? (void)0 : emulator::machine.fail("false assumption: " #condition))
#define assert(condition) ((condition) ? (void)0 : emulator::machine.fail("failed assertion: " #condition))

// Blocks run one at a time, so one copy serves them all. The driver scrambles it between blocks.
#define __shared__ static
// g++ does not take `alignas` after `static`.
#define alignas(bytes) __align__(bytes)

extern "C" int printf(const char* format, ...);
extern "C" void* memcpy(void* to, const void* from, size_t bytes);
extern "C" void* memset(void* to, int value, size_t bytes);

namespace emulator {

static Machine machine;

template <class T>
struct Identity {
    using Type = T;
};

// `T`, in a position that takes no part in template argument deduction.
template <class T>
using Same = typename Identity<T>::Type;

template <unsigned... I>
struct Indices {};

template <auto Function>
struct Entry;

// Calls a kernel with the driver's array of pointers to arguments.
template <class... A, void (*Function)(A...)>
struct Entry<Function> {
    static constexpr unsigned sizes[] = {sizeof(A)..., 0};

    template <unsigned... I>
    __attribute__((no_sanitize("address", "undefined"))) static void call(void** arguments, Indices<I...>) {
        Function(*static_cast<A*>(arguments[I])...);
    }

    static void run(void** arguments) { call(arguments, Indices<__integer_pack(unsigned(sizeof...(A)))...>{}); }

    static constexpr Kernel describe(unsigned max_threads) { return {run, sizes, max_threads, &machine}; }
};

}  // namespace emulator

#define threadIdx (static_cast<const emulator::Index&>(emulator::machine.thread))
#define blockIdx (static_cast<const emulator::Index&>(emulator::machine.block))
#define blockDim (static_cast<const emulator::Index&>(emulator::machine.block_size))
#define gridDim (static_cast<const emulator::Index&>(emulator::machine.grid_size))
constexpr int warpSize = 32;

// Vector types have the card's alignment, so that the sanitizer reports a misaligned access.
#define EMULATOR_VECTORS(name, T)                                             \
    struct name##1 { T x; };                                                  \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                      \
    struct name##3 { T x, y, z; };                                            \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    inline name##1 make_##name##1(T x) { return {x}; }                        \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }        \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMULATOR_VECTORS(char, signed char)
EMULATOR_VECTORS(uchar, unsigned char)
EMULATOR_VECTORS(short, short)
EMULATOR_VECTORS(ushort, unsigned short)
EMULATOR_VECTORS(int, int)
EMULATOR_VECTORS(uint, unsigned)
EMULATOR_VECTORS(longlong, long long)
EMULATOR_VECTORS(ulonglong, unsigned long long)
EMULATOR_VECTORS(float, float)
EMULATOR_VECTORS(double, double)

// Cache hints change nothing here.
#define EMULATOR_LOAD(name) template <class T> T name(const T* from) { return *from; }
#define EMULATOR_STORE(name) template <class T> void name(T* to, emulator::Same<T> value) { *to = value; }
EMULATOR_LOAD(__ldg) EMULATOR_LOAD(__ldca) EMULATOR_LOAD(__ldcg)
EMULATOR_LOAD(__ldcs) EMULATOR_LOAD(__ldcv) EMULATOR_LOAD(__ldlu)
EMULATOR_STORE(__stcg) EMULATOR_STORE(__stcs) EMULATOR_STORE(__stwb) EMULATOR_STORE(__stwt)

#ifdef __SANITIZE_ADDRESS__
// An aligned access that starts inside a row may run past its end, as `Plane` allows. One that
// starts past the end is reported, to the byte.
extern "C" int __asan_address_is_poisoned(const volatile void* address);
#define EMULATOR_REPORT(access)                                                            \
    extern "C" void __asan_report_##access(void*);                                         \
    extern "C" __attribute__((visibility("hidden"), used)) void __asan_report_##access##_noabort(void* at) { \
        if (__asan_address_is_poisoned(at)) __asan_report_##access(at);                    \
    }
EMULATOR_REPORT(load2) EMULATOR_REPORT(load4) EMULATOR_REPORT(load8) EMULATOR_REPORT(load16)
EMULATOR_REPORT(store2) EMULATOR_REPORT(store4) EMULATOR_REPORT(store8) EMULATOR_REPORT(store16)
#endif

inline void __trap() { emulator::machine.fail("trap"); }

#include "math.h"
#include "packed.h"
#include "sync.h"
#include "tensor.h"
