// Frozen and doubled pictures. src/stages/guard is the specification.
#include "sums.cuh"

static_assert(BANDS == WARP, "a lane for each band, and for each place in it");

struct Band {
    u32 hash, brighter, darker;

    INLINE u32 edges() const { return brighter | darker; }
    INLINE bool equals(const Band& other) const { return hash == other.hash && brighter == other.brighter && darker == other.darker; }
};

struct Pictures {
    u32 fault, is_known;
    Band bands[2][BANDS];
};

// One block for each band of each picture. A warp takes a row at a time.
KERNEL void __launch_bounds__(THREADS)
    guard_fingerprints(Plane<u8> left_raw, Plane<u8> right_raw, Plane<u32> left_rgb, Plane<u32> right_rgb, Plane<Band> bands) {
    __shared__ u32 shared[THREADS / WARP][1];
    const int side = blockIdx.x, band = blockIdx.y, lane = threadIdx.x % WARP;
    const Plane<u8> raw = side ? right_raw : left_raw;
    const Plane<u32> rgb = side ? right_rgb : left_rgb;

    u32 hash[1] = {0};
    for (int y = band * raw.height / BANDS + threadIdx.x / WARP; y < (band + 1) * raw.height / BANDS; y += THREADS / WARP) {
#pragma unroll 8
        for (int vector = lane; 16 * vector < raw.width; vector += WARP) {
            const uint4 four = raw.row_as<uint4>(y)[vector];
            const u32 words[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int x = 4 * vector + i, beyond = 4 * x + 4 - raw.width;
                const u32 word = words[i] & 0xffffffffu >> 8 * min(max(beyond, 0), 3);
                const u32 mixed = (word ^ (((u32)y << 16) + x) * (u32)SCRAMBLE) * (u32)SCRAMBLE;
                hash[0] += beyond < 4 ? mixed ^ mixed >> 15 : 0;
            }
        }
    }
    block_sums(hash, shared);
    if (threadIdx.x >= WARP) return;

    const int x = (2 * lane + 1) * rgb.width / (2 * BANDS), y = (2 * band + 1) * rgb.height / (2 * BANDS);
    auto green = [&](int x, int i) { return (int)(rgb.clamped(x + i % SQUARE, y + i / SQUARE) >> 8 & 0xff); };
    int rise = 0;
#pragma unroll
    for (int i = 0; i < SQUARE * SQUARE; i++) rise += green(x, i) - green(x - SQUARE, i);
    rise /= SQUARE * SQUARE;
    const u32 brighter = __ballot_sync(ALL_LANES, rise >= EDGE_LEVELS), darker = __ballot_sync(ALL_LANES, rise <= -EDGE_LEVELS);
    if (lane == 0) bands(side, band) = {hash[0], brighter, darker};
}

// One warp.
KERNEL void guard(u32 live, Plane<Band> bands, Plane<Pictures> last, Plane<Pictures> copy, Plane<u32> fault) {
    const int band = threadIdx.x;
    const Band now[2] = {bands(0, band), bands(1, band)};
    const bool is_known = last(0, 0).is_known != 0;
    bool repeats[2];
    int turned[2], shared[2];
#pragma unroll
    for (int side = 0; side < 2; side++) {
        const Band before = last(0, 0).bands[side][band];
        repeats[side] = __all_sync(ALL_LANES, is_known && now[side].equals(before));
        turned[side] = warp_sum((int)__popc((now[side].brighter & before.darker) | (now[side].darker & before.brighter)));
        shared[side] = warp_sum((int)__popc(now[side].edges() & before.edges()));
        last(0, 0).bands[side][band] = copy(0, 0).bands[side][band] = now[side];
    }
    const bool are_equal = __all_sync(ALL_LANES, now[0].equals(now[1])), has_edges = __any_sync(ALL_LANES, now[0].edges() != 0);
    __syncwarp();
    if (band != 0) return;

    auto moves_alone = [&](int side) {
        return turned[side] >= FEWEST_TURNED && MOVED_ONE_IN * turned[side] >= shared[side] && STILL_ONE_IN * turned[1 - side] <= turned[side];
    };
    const u32 found = are_equal && has_edges              ? SAME_PICTURE
                      : repeats[0] && repeats[1] && live  ? BOTH_FROZEN
                      : repeats[0] != repeats[1]          ? (repeats[0] ? LEFT_FROZEN : RIGHT_FROZEN)
                      : moves_alone(1)                    ? LEFT_STILL
                      : moves_alone(0)                    ? RIGHT_STILL
                                                          : 0;
    last(0, 0).fault = copy(0, 0).fault = fault(0, 0) = found;
    last(0, 0).is_known = copy(0, 0).is_known = 1;
}
