// What carries the learned matcher's knowledge along whole rows and columns: its search, and its planes.
#pragma once
#include "learned.cuh"

// A thread takes eight steps of a quarter.
KERNEL void learned_volume(Features<QUARTER_CHANNELS> left, Features<QUARTER_CHANNELS> right, Plane<i16> volume, Steps steps) {
    const int x = thread_x(), y = thread_y();
    if (!left.contains(x, y)) return;
    const int4 low = left.at<int4>(x, y)[0], high = left.at<int4>(x, y)[1];
    int cosines[8];
    each<8>([&](int i) {
        const int4* theirs = right.at<int4>(right.pair_at(x - steps.first - 8 * (int)blockIdx.z - i), y);
        cosines[i] = dot(low, theirs[0], dot(high, theirs[1])) >> 1;
    });
    const auto pair = [&](int i) { return __byte_perm(cosines[2 * i], cosines[2 * i + 1], 0x5410); };
    volume.row_as<uint4>(y)[x * steps.padded / 8 + blockIdx.z] = {pair(0), pair(1), pair(2), pair(3)};
}

INLINE int half_of(u32 pair, int index) { return (i16)(pair >> 16 * index); }
INLINE int mean_of(u32 forth, u32 back, int index) { return (half_of(forth, index) + half_of(back, index) + 1) >> 1; }

// The running means of a line, in the direction `threadIdx.y`. Loads go first in batches, so that they overlap.
template <bool ROWS>
INLINE void blend(const Tables& tables, Plane<i8> head, Plane<i16> from, Plane<i16> to, Steps steps, int2 gates_at) {
    constexpr int AHEAD = 32;
    __shared__ u8 gates[2][MOST_QUARTERS + AHEAD];
    const int way = threadIdx.y, line = blockIdx.x, pairs = steps.padded / 2;
    const int length = ROWS ? to.width / steps.padded : to.height / 2;
#pragma unroll 4
    for (int done = threadIdx.x; done < length + AHEAD; done += blockDim.x) {
        const int at = within(way ? length - 1 - done : done, 0, length - 1), x = ROWS ? at : line, y = ROWS ? line : at;
        gates[way][done] = tables.gate(head((x + MARGIN_CELLS) * gates_at.x + gates_at.y + way, y + MARGIN_ROWS));
    }
    __syncthreads();
    const u32 walkers = __ballot_sync(ALL_LANES, threadIdx.x < pairs);
    if (threadIdx.x >= pairs) return;
    const int first = way ? length - 1 : 0, x = ROWS ? first : line, y = ROWS ? line : first;
    const int stride = (ROWS ? pairs : to.pitch / 2) * (way ? -1 : 1);
    const u32* values = from.row_as<u32>(ROWS ? y : 2 * y) + x * pairs + threadIdx.x;
    u32* out = to.row_as<u32>(2 * y + way) + x * pairs + threadIdx.x;
    const auto load = [&](int done) {
        const u32* at = values + min(done, length - 1) * stride;
        return make_uint2(*at, ROWS ? 0 : at[from.pitch / 4]);
    };
    int state[2] = {0, 0};
    const auto step = [&](uint2 pair, int gate) {
        each<2>([&](int k) {
            const int value = ROWS ? half_of(pair.x, k) : mean_of(pair.x, pair.y, k);
            state[k] = (state[k] * gate + (value * ((1 << GATE_BITS) - gate) + (1 << GATE_BITS >> 1))) >> GATE_BITS;
        });
        return __byte_perm(state[0], state[1], 0x5410);
    };
    for (int done = 0; done < length; done += AHEAD) {
        uint2 batch[AHEAD];
        each<AHEAD>([&](int i) { batch[i] = load(done + i); });
        __syncwarp(walkers);  // keeps the loads together
        each<AHEAD>([&](int i) { batch[i].x = step(batch[i], gates[way][done + i]); });
        each<AHEAD>([&](int i) {
            if (done + i < length) out[(done + i) * stride] = batch[i].x;
        });
    }
}

KERNEL void __launch_bounds__(256, 1)
learned_blend_rows(Plane<Tables> tables, Plane<i8> head, Plane<i16> from, Plane<i16> to, Steps steps, int2 gates_at) {
    blend<true>(tables(0, 0), head, from, to, steps, gates_at);
}

KERNEL void __launch_bounds__(256, 1)
learned_blend_columns(Plane<Tables> tables, Plane<i8> head, Plane<i16> from, Plane<i16> to, Steps steps, int2 gates_at) {
    blend<false>(tables(0, 0), head, from, to, steps, gates_at);
}

KERNEL void learned_rivals(Plane<i16> ways, Plane<i16> volume, Plane<Best> best, Steps steps, Span span) {
    const int x = thread_x(), y = thread_y();
    if (!best.contains(x, y)) return;
    i16* cosines = volume.row(y) + x * steps.padded;
    // A cosine above its step, which is inverted so that the first of equals is the highest.
    const auto highest = [&](int so_far, uint4 eight, int first, int avoided) {
        const u32 pairs[4] = {eight.x, eight.y, eight.z, eight.w};
        each<8>([&](int i) {
            const int step = first + i;
            if (step < steps.count && abs(step - avoided) > 1) so_far = max(so_far, half_of(pairs[i / 2], i % 2) * 256 + 255 - step);
        });
        return so_far;
    };
    int peaks[2] = {-32768 * 256 + 255, -32768 * 256 + 255};
    for (int first = 0; first < steps.padded; first += 8) {
        const uint4 a = __ldg((uint4*)(ways.row(2 * y) + x * steps.padded + first)), b = __ldg((uint4*)(ways.row(2 * y + 1) + x * steps.padded + first));
        const auto mean = [](u32 forth, u32 back) { return __byte_perm(mean_of(forth, back, 0), mean_of(forth, back, 1), 0x5410); };
        const uint4 eight = {mean(a.x, b.x), mean(a.y, b.y), mean(a.z, b.z), mean(a.w, b.w)};
        *(uint4*)(cosines + first) = eight;
        peaks[0] = highest(peaks[0], eight, first, -2);
    }
    for (int first = 0; first < steps.padded; first += 8) peaks[1] = highest(peaks[1], *(uint4*)(cosines + first), first, ~peaks[0] & 255);
    Best found;
    each<2>([&](int i) {
        const int at = ~peaks[i] & 255, low = cosines[max(at - 1, 0)], high = cosines[min(at + 1, steps.count - 1)];
        const int offset = divided((high - low) * HALF, max(2 * cosines[at] - low - high, 1));
        found.levels[i] = within(steps.origin + at * QUARTER + within(offset, -HALF, HALF), 0, span.top);
        found.cosines[i] = peaks[i] >> 8;
    });
    best(x, y) = found;
}

// The moments of N values, from each direction. Those from behind include the cell's own value.
template <int N>
struct Moments {
    u64 of[2][N][3];
    INLINE i64 total(int value, int order) const { return of[1][value][order] + (order == 1 ? -of[0][value][order] : of[0][value][order]); }
};

// The block stages a stretch of its line for each direction, and one thread for each direction and value walks it.
template <int N, typename Value, typename Gates>
INLINE void carry(Moments<N>* line, int length, Value value, Gates gates) {
    constexpr int STRETCH = LINE_THREADS / 2;
    __shared__ u64 values[STRETCH][2 * N];
    __shared__ u32 openings[STRETCH][2];
    const auto place = [&](int way, int done) { return way ? length - 1 - done : done; };
    u64 sum = 0, first = 0, second = 0;
    for (int done = 0; done < length; done += STRETCH) {
        const int count = min(length - done, STRETCH), staged = threadIdx.x / 2, side = threadIdx.x % 2;
        if (staged < count) {
            const int at = place(side, done + staged);
            each<N>([&](int i) { values[staged][side * N + i] = value(at, i); });
            openings[staged][side] = gates(at) >> 8 * side & 0xff;
        }
        __syncthreads();
        if (threadIdx.x < 2 * N) {
            const int way = threadIdx.x / N;
            u64* out = line[place(way, done)].of[way][threadIdx.x % N];
#pragma unroll 8
            for (int i = 0; i < count; i++) {
                const u32 gate = openings[i][way];
                const auto gated = [&](u64 moment) { return (u64)((i64)(moment * gate + (1 << GATE_BITS >> 1)) >> GATE_BITS); };
                const u64 moved = sum + first, reached = gated(sum);
                second = gated(moved + first + second), first = gated(moved), sum = reached + values[i][threadIdx.x];
                out[0] = way ? sum : reached, out[1] = first, out[2] = second;
                out += (way ? -1 : 1) * (int)(sizeof(Moments<N>) / 8);
            }
        }
        __syncthreads();
    }
}

KERNEL void __launch_bounds__(LINE_THREADS) learned_moments(Plane<Choice> chosen, Plane<Moments<2>> along_u, Span span, int rows_first) {
    const int v = blockIdx.x;
    const auto at = [&](int u) { return rows_first ? chosen(u, v) : chosen(v, u); };
    carry(along_u.row(v), along_u.width, [&](int u, int i) { return (i64)at(u).weight * (i ? at(u).level - span.top / 2 : 1); },
          [&](int u) { return at(u).gates >> (rows_first ? 0 : 16); });
}

INLINE i64 solved(const Moments<5>& moments) {
    const i64 total = moments.total(0, 0), sum_u = moments.total(1, 0), sum_v = moments.total(0, 1);
    const auto mean = [&](int value, int order) { return divided(moments.total(value, order) * 256, total); };
    const i64 u = mean(1, 0), v = mean(0, 1), d = divided(moments.total(3, 0) * 16, total);
    const i64 ud = divided(moments.total(4, 0) * 16 - sum_u * d, total), vd = divided(moments.total(3, 1) * 16 - sum_v * d, total);
    const auto variance = [](i64 square, i64 mean) {
        return max(square - shifted(mean * mean - (mean * mean >> LEVERAGE_BITS), 8), 0ll) + LEAST_VARIANCE;
    };
    const i64 uu = variance(mean(2, 0), u), vv = variance(mean(0, 2), v), uv = mean(1, 1) - shifted(u * v, 8);
    const i64 ratio = divided(uv * 4096, uu), most = STEEPEST << 8, rest = max(vv - shifted(ratio * uv, 12), (i64)LEAST_VARIANCE);
    const i64 slope_v = within(divided(vd * 4096 - ratio * ud, rest), -most, most);
    const i64 slope_u = within(divided(ud * 4096 - uv * slope_v, uu), -most, most);
    return shifted(d * 4096 - slope_u * u - slope_v * v, 16);
}

KERNEL void __launch_bounds__(LINE_THREADS)
learned_planes(Plane<Choice> chosen, Plane<Moments<2>> along_u, Plane<Moments<5>> along_v, Plane<i16> out, Span span, int rows_first) {
    const int u = blockIdx.x;
    carry(along_v.row(u), along_v.width, [&](int v, int i) { return along_u(u, v).total(i / 3, i % 3); },
          [&](int v) { return rows_first ? chosen(u, v).gates >> 16 : chosen(v, u).gates; });
    for (int v = threadIdx.x; v < along_v.width; v += LINE_THREADS)
        (rows_first ? out(u, v) : out(v, u)) = within(solved(along_v(v, u)) + span.top / 2, 0ll, (i64)span.top);
}
