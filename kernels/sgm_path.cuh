// What a path pays to arrive at each cell and disparity. See src/stages/sgm/paths.rs.
// A warp walks one line in one direction, in rounds of STEPS cells. Each lane holds WORDS times four consecutive disparities.
#pragma once
#include "sgm.cuh"

#define BARRED 0x1000
#define WORDS (DEPTH <= 128 ? 1 : DEPTH <= 256 ? 2 : 4)

struct Penalties {
    u32 rise, fall, jump, least_jump;

    // As a pair, between two cells of this brightness.
    INLINE u32 jump_across(u32 before, u32 here) const { return pair_of(max(jump * HALVING_EDGE / (HALVING_EDGE + __usad(before, here, 0)), least_jump)); }
};

struct __align__(4 * WORDS) Share {
    u32 words[WORDS];
};

INLINE u32 warp_min(u32 value) {
#if AMPERE
    return __reduce_min_sync(ALL_LANES, value);
#else
    for (int distance = WARP / 2; distance > 0; distance /= 2) value = min(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
#endif
}

// A lane's part of a path. Of each four disparities, `even` holds the first and third, `odd` the others.
struct Path {
    u32 even[WORDS], odd[WORDS];
    u32 least, rise, fall;
    // The penalties for a step from the next lane's disparity. They bar the steps from beyond the range.
    u32 rise_from_below, fall_from_above;

    INLINE static bool holds_costs() { return DEPTH == WARP * sizeof(Share) || threadIdx.x % WARP * sizeof(Share) < DEPTH; }

    INLINE static Path starting(Penalties penalties, bool backward) {
        Path path = {};
        path.rise = pair_of(backward ? penalties.fall : penalties.rise);
        path.fall = pair_of(backward ? penalties.rise : penalties.fall);
        path.rise_from_below = path.rise + (threadIdx.x % WARP == 0 ? BARRED : 0);
        path.fall_from_above = path.fall + (threadIdx.x % WARP == WARP - 1 ? BARRED << 16 : 0);
        return path;
    }

    INLINE Share step(Share costs, u32 jump) {
        u32 below = __shfl_up_sync(ALL_LANES, odd[WORDS - 1], 1), above = __shfl_down_sync(ALL_LANES, even[0], 1);
        u32 arrive_even[WORDS], arrive_odd[WORDS];
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
            bool first = i == 0, last = i == WORDS - 1;
            u32 lower = __byte_perm(first ? below : odd[max(i - 1, 0)], odd[i], 0x5432);
            u32 higher = __byte_perm(even[i], last ? above : even[min(i + 1, WORDS - 1)], 0x5432);
            u32 to_even = add_min_pair(lower, first ? rise_from_below : rise, add_min_pair(odd[i], fall, even[i]));
            u32 to_odd = add_min_pair(higher, last ? fall_from_above : fall, add_min_pair(even[i], rise, odd[i]));
            arrive_even[i] = min_pair(to_even - least, jump);
            arrive_odd[i] = min_pair(to_odd - least, jump);
        }
        Share arrivals;
        u32 own_least;
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
            arrivals.words[i] = arrive_even[i] + (arrive_odd[i] << 8);
            even[i] = arrive_even[i] + even_bytes(costs.words[i]);
            odd[i] = arrive_odd[i] + odd_bytes(costs.words[i]);
            own_least = i > 0 ? min_pair(own_least, min_pair(even[i], odd[i])) : min_pair(even[i], odd[i]);
        }
        least = warp_min(min_pair(own_least, __byte_perm(own_least, 0, 0x1032)));
        return arrivals;
    }
};

struct __align__(16) Chunk {
    u32 words[4];
};

// One value for each cell of a round and each disparity.
typedef Chunk Round[STEPS][CHUNKS];

// Lane i of `jumps` has that of step i. `paid` may be `costs` itself.
INLINE void walk_round(Path& path, const Round& costs, u32 jumps, Round& paid) {
    const int lane = threadIdx.x % WARP;
    auto costs_at = [&](int step) {
        Share found;
        for (u32& word : found.words) word = ~0u;
        return Path::holds_costs() ? ((const Share*)costs[step])[lane] : found;
    };
    Share next = costs_at(0);
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        const Share here = next;
        next = costs_at(min(step + 1, STEPS - 1));
        const Share arrivals = path.step(here, __shfl_sync(ALL_LANES, jumps, step));
        if (Path::holds_costs()) ((Share*)paid[step])[lane] = arrivals;
    }
}
