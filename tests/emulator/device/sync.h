// Barriers, warp operations and atomics. What a card lacks is missing for its `__CUDA_ARCH__`.
#pragma once

inline int __syncthreads_count(int vote) { return emulator::machine.barrier(vote); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
inline void __syncthreads() { __syncthreads_count(0); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

namespace emulator {

template <class T>
__attribute__((no_sanitize("address"))) T shuffle(unsigned mask, T value, unsigned source) {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8, "a shuffle moves 4 or 8 bytes");
    if constexpr (sizeof(T) == 4) {
        return __builtin_bit_cast(T, unsigned(machine.meet(WarpOp::Shuffle, mask, __builtin_bit_cast(unsigned, value), source)));
    } else {
        return __builtin_bit_cast(T, machine.meet(WarpOp::Shuffle, mask, __builtin_bit_cast(unsigned long long, value), source));
    }
}

}  // namespace emulator

// The unary plus widens bytes and halves, as CUDA's overloads do.
template <class T>
auto __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
    return emulator::shuffle(mask, +value, (emulator::machine.lane & -width) | (source & (width - 1)));
}
template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
    const unsigned lane = emulator::machine.lane;
    delta %= warpSize;
    return emulator::shuffle(mask, +value, (lane & (width - 1)) >= delta ? lane - delta : lane);
}
template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
    const unsigned lane = emulator::machine.lane;
    delta %= warpSize;
    return emulator::shuffle(mask, +value, (lane & (width - 1)) + delta < unsigned(width) ? lane + delta : lane);
}
template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
    const unsigned lane = emulator::machine.lane, source = lane ^ (flip & (warpSize - 1));
    return emulator::shuffle(mask, +value, source <= (lane | (width - 1)) ? source : lane);
}

#define EMULATOR_MEET(op, mask, value) emulator::machine.meet(emulator::WarpOp::op, mask, value, 0)

inline void __syncwarp(unsigned mask = ~0u) { EMULATOR_MEET(Sync, mask, 0); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return EMULATOR_MEET(Ballot, mask, vote != 0); }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
// Lanes count as converged when they wait at the same call.
inline __attribute__((noinline)) unsigned __activemask() {
    return EMULATOR_MEET(Active, ~0u, size_t(__builtin_return_address(0)));
}

#if __CUDA_ARCH__ >= 700
template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return EMULATOR_MEET(Match, mask, bits);
}
template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* all) {
    const unsigned alike = __match_any_sync(mask, value);
    *all = alike == __ballot_sync(mask, 1);
    return *all ? mask : 0;
}
#endif

#if __CUDA_ARCH__ >= 800
#define EMULATOR_REDUCE(name, T, op) \
    inline T __reduce_##name##_sync(unsigned mask, T value) { return EMULATOR_MEET(op, mask, unsigned(value)); }
EMULATOR_REDUCE(add, int, Add) EMULATOR_REDUCE(min, int, MinSigned) EMULATOR_REDUCE(max, int, MaxSigned)
EMULATOR_REDUCE(add, unsigned, Add) EMULATOR_REDUCE(min, unsigned, Min) EMULATOR_REDUCE(max, unsigned, Max)
EMULATOR_REDUCE(and, unsigned, And) EMULATOR_REDUCE(or, unsigned, Or) EMULATOR_REDUCE(xor, unsigned, Xor)
#endif

// Threads change over only where they wait, so a plain read and write is atomic.
#define EMULATOR_ATOMIC(name, T, result)       \
    inline T atomic##name(T* at, T value) {    \
        const T old = *at;                     \
        *at = result;                          \
        return old;                            \
    }                                          \
    inline T atomic##name##_block(T* at, T value) { return atomic##name(at, value); }
#define EMULATOR_ORDERED_ATOMICS(T)            \
    EMULATOR_ATOMIC(Min, T, min(old, value))   \
    EMULATOR_ATOMIC(Max, T, max(old, value))
#define EMULATOR_ATOMICS(T)                              \
    EMULATOR_ORDERED_ATOMICS(T)                          \
    EMULATOR_ATOMIC(Add, T, old + value)                 \
    EMULATOR_ATOMIC(Exch, T, value)                      \
    EMULATOR_ATOMIC(And, T, old & value)                 \
    EMULATOR_ATOMIC(Or, T, old | value)                  \
    EMULATOR_ATOMIC(Xor, T, old ^ value)                 \
    inline T atomicCAS(T* at, T expected, T value) {     \
        const T old = *at;                               \
        if (old == expected) *at = value;                \
        return old;                                      \
    }
EMULATOR_ATOMICS(int)
EMULATOR_ATOMICS(unsigned)
EMULATOR_ATOMICS(unsigned long long)
EMULATOR_ORDERED_ATOMICS(long long)
EMULATOR_ATOMIC(Sub, int, old - value)
EMULATOR_ATOMIC(Sub, unsigned, old - value)
EMULATOR_ATOMIC(Inc, unsigned, old >= value ? 0 : old + 1)
EMULATOR_ATOMIC(Dec, unsigned, old == 0 || old > value ? value : old - 1)
EMULATOR_ATOMIC(Exch, float, value)
