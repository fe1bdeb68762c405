// The types and the arithmetic that the learned matcher's kernels share.
#pragma once
#include "learned_cells.cuh"

typedef long long i64;

struct Tables {
    int weights[256];
    i16 odds[256];
    u8 gates[256], confidences[256], squashes[4096];

    INLINE int weight(int output) const { return __ldg(weights + 128 + output); }
    INLINE int gate(int output) const { return __ldg(gates + 128 + output); }
    INLINE int confidence(int output) const { return __ldg(confidences + 128 + output); }
    INLINE int squash(int difference) const {
        const int size = __ldg(squashes + min(abs(difference), (int)sizeof squashes - 1));
        return difference < 0 ? -size : size;
    }
};

struct Span {
    int zero, top;
    INLINE int lands(int x, int cell, int level) const { return x * cell - zero - level; }
};

struct Steps {
    int first, count, padded, origin;
};

struct __align__(4) Half {
    i16 level, sure;
};

struct __align__(16) Quarter {
    i16 fills[4];
    int base;
    u32 reasons;
};

struct __align__(8) Best {
    i16 levels[2], cosines[2];
};

struct Choice {
    int level, weight;
    u32 gates;
};

// Rounds down, for a positive divisor.
template <typename T, typename Unsigned>
INLINE T floor_divided(T value, T divisor) {
    const T sign = value < 0 ? -1 : 0;
    return (T)((Unsigned)(value ^ sign) / (Unsigned)divisor) ^ sign;
}
INLINE int divided(int value, int divisor) { return floor_divided<int, u32>(value + (divisor >> 1), divisor); }
INLINE i64 divided(i64 value, i64 divisor) { return floor_divided<i64, u64>(value + (divisor >> 1), divisor); }

template <typename T>
INLINE T within(T value, T least, T most) { return min(max(value, least), most); }

// Calls `body` with each index below N, so that arrays stay in registers.
template <int N, typename Body>
INLINE void each(Body body) {
#pragma unroll
    for (int i = 0; i < N; i++) body(i);
}

template <int N>
INLINE int2 extremes(const int (&levels)[N]) {
    int2 ends = {levels[0], levels[0]};
    each<N>([&](int i) { ends = {min(ends.x, levels[i]), max(ends.y, levels[i])}; });
    return ends;
}

template <int N>
INLINE int pick(const int (&odds)[N], const int (&candidates)[N]) {
    const int2 ends = extremes(candidates);
    int center = candidates[0];
    if (ends.y - ends.x > NEAR) {
        int supports[N], most = 0;
        each<N>([&](int i) { supports[i] = odds[i]; });
        each<N>([&](int i) {
            each<N>([&](int j) {
                if (j > i && abs(candidates[i] - candidates[j]) <= NEAR) supports[i] += odds[j], supports[j] += odds[i];
            });
            if (supports[i] > most) most = supports[i], center = candidates[i];
        });
    }
    u32 sum = 0, total = 0;
    each<N>([&](int i) {
        if (abs(candidates[i] - center) <= NEAR) sum += odds[i] * candidates[i], total += odds[i];
    });
    total = max(total, 1u);
    return (sum + total / 2) / total;
}

// `head` starts with a logit for each candidate.
template <int N>
INLINE int choose(const Tables& tables, const u32* head, const int (&candidates)[N]) {
    int odds[N];
    each<N>([&](int i) { odds[i] = byte_of(head[i / 4], i % 4); });
    const int most = extremes(odds).y;
    each<N>([&](int i) { odds[i] = __ldg(tables.odds + most - odds[i]); });
    return pick(odds, candidates);
}

INLINE int dot(int4 a, int4 b, int sum = 0) {
    return __dp4a(a.x, b.x, __dp4a(a.y, b.y, __dp4a(a.z, b.z, __dp4a(a.w, b.w, sum))));
}
