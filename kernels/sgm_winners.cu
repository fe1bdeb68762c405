// Walks up each column, adds the other paths and picks each cell's winner. See src/stages/sgm/winner.rs.
//
// A block takes one column, in rounds of STEPS cells. Its last warp walks a round while the others judge the round
// before, so that the fourth path never reaches device memory. LANES threads share a cell. A key is a total above its
// disparity, so the least key is the winner.
#include "sgm_path.cuh"

#define JUDGES (STEPS * LANES)
#define TURNS ((CHUNKS + LANES - 1) / LANES)
#define NO_KEY 0xffffffffu

INLINE u32 cell_min(u32 key) {
#pragma unroll
    for (int distance = LANES / 2; distance > 0; distance /= 2) key = min(key, __shfl_xor_sync(ALL_LANES, key, distance));
    return key;
}

INLINE void make_keys(Chunk own, Chunk upward, const Chunk (&paid)[STORED_PATHS], int chunk, u32 (&keys)[CHUNK]) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
        // The sum of whole words, less that of the odd bytes, leaves that of the even bytes.
        u32 all = OWN_WEIGHT * own.words[i] + upward.words[i], odd = OWN_WEIGHT * odd_bytes(own.words[i]) + odd_bytes(upward.words[i]);
#pragma unroll
        for (int path = 0; path < STORED_PATHS; path++) all += paid[path].words[i], odd += odd_bytes(paid[path].words[i]);
        u32 even = all - (odd << 8);
#pragma unroll
        for (int byte = 0; byte < 4; byte++) {
            u32 index = chunk * CHUNK + 4 * i + byte;
            u32 key = __byte_perm(index, byte % 2 ? odd : even, byte < 2 ? 0x5410 : 0x7610);
            keys[4 * i + byte] = COUNT == TURNS * LANES * CHUNK || index < COUNT ? key : NO_KEY;
        }
    }
}

// A cell's least key, and the least that is not next to it.
INLINE uint2 leaders_of(const u32 (&keys)[TURNS][CHUNK], int lane) {
    u32 best = NO_KEY, rival = NO_KEY;
#pragma unroll
    for (int i = 0; i < TURNS * CHUNK; i++) best = min(best, keys[i / CHUNK][i % CHUNK]);
    best = cell_min(best);
    u32 past_neighbor = lane * CHUNK + 1 - (best & 0xffff);
#pragma unroll
    for (int i = 0; i < TURNS * CHUNK; i++) {
        if (past_neighbor + i / CHUNK * LANES * CHUNK + i % CHUNK > 2) rival = min(rival, keys[i / CHUNK][i % CHUNK]);
    }
    return make_uint2(best, cell_min(rival));
}

INLINE Winner winner_at(const u8* costs, u32 best_key, u32 rival_key) {
    int best = best_key & 0xffff, total = best_key >> 16, rival = rival_key == NO_KEY ? best : rival_key & 0xffff;
    auto below = [&](int distance) -> int { return costs[best >= distance ? best - distance : min(best + distance, COUNT - 1)]; };
    auto above = [&](int distance) -> int { return costs[best + distance < COUNT ? best + distance : max(best - distance, 0)]; };
    int cost = costs[best], rival_cost = costs[rival], ridge = (below(2) + above(2) + below(5) + above(5)) / 4;
    int half = LEVELS_PER_PIXEL / 2, slope = max(below(1), above(1)) - cost;
    int subpixel = slope > 0 ? min(max((below(1) - above(1)) * half / slope, -half), half) : 0;
    return {(u16)(best * LEVELS_PER_PIXEL + subpixel),
            (u16)total,
            (u8)min((int)(rival_key >> 16) - total, 255),
            (u8)cost,
            (u8)ridge,
            (u8)(abs(rival - best) > VALLEY ? rival_cost : ridge)};
}

KERNEL void __launch_bounds__(JUDGES + WARP) sgm_search_winners(Plane<u8> costs, Plane<Cell> cells, Plane<u8> arrivals, Penalties penalties,
                                                                Plane<Winner> winners, Plane<u32> claims, int min_disparity, int width) {
    // Costs come in for one round, while the one before is walked and the one before that is judged.
    __shared__ Round own[3], upward[2];
    const bool walks = threadIdx.x >= JUDGES;
    const int x = blockIdx.x, step = walks ? threadIdx.x % STEPS : threadIdx.x / LANES, lane = threadIdx.x % LANES;
    auto row_of = [&](int round) { return costs.height - 1 - round * STEPS - step; };
    auto chunk_of = [&](int turn) { return min(turn * LANES + lane, CHUNKS - 1); };
    auto fetch = [&](Plane<u8> volume, int top, int round, int turn) {
        const uint4 once = __ldcs(volume.row_as<uint4>(top + max(row_of(round), 0)) + x * CHUNKS + chunk_of(turn));
        return Chunk{{once.x, once.y, once.z, once.w}};
    };

    Path path = Path::starting(penalties, true);
    Chunk coming[TURNS] = {}, paid[TURNS][STORED_PATHS] = {};
    u32 before = 0, here = 0;
    for (int round = -2; (round - 1) * STEPS < costs.height; round++) {
        if (walks) {
            const u32 jumps = penalties.jump_across(before, here);
            before = cells.clamped(x, row_of(round + 1) + 1).brightness, here = cells.clamped(x, row_of(round + 1)).brightness;
            if (round >= 0 && round * STEPS < costs.height) walk_round(path, own[round % 3], jumps, upward[round % 2]);
        } else {
            u32 keys[TURNS][CHUNK];
            const Chunk *judged = own[(round + 2) % 3][step], *walked = upward[(round + 3) % 2][step];
#pragma unroll
            for (int turn = 0; turn < TURNS; turn++) {
                if (round > 0) make_keys(judged[chunk_of(turn)], walked[chunk_of(turn)], paid[turn], turn * LANES + lane, keys[turn]);
                if (round > -2 && turn * LANES + lane < CHUNKS) own[(round + 1) % 3][step][chunk_of(turn)] = coming[turn];
                coming[turn] = fetch(costs, 0, round + 2, turn);
#pragma unroll
                for (int other = 0; other < STORED_PATHS; other++) {
                    if (round >= 0) paid[turn][other] = fetch(arrivals, other * costs.height, round, turn);
                }
            }
            if (round > 0) {
                const uint2 leaders = leaders_of(keys, lane);
                const int y = row_of(round - 1);
                if (lane == 0 && y >= 0) {
                    const Winner winner = winners(x, y) = winner_at((const u8*)judged, leaders.x, leaders.y);
                    const u32 column = x * CELL - min_disparity - winner.index();
                    if (column < (u32)width) atomicMin(&claims(column / CELL, y), (u32)(winner.cost << 16 | winner.index()));
                }
            }
        }
        __syncthreads();
    }
}
