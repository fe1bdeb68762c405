// Seeks one patch of the left image along its whole row of the right image, one block to a patch.
#include "common.cuh"

#define PLACES (2 * REACH + 1)
#define PATCH_WORDS (PATCH_WIDTH / 4)
#define STRIP_WORDS (PLACES / 4 + PATCH_WORDS + 1)
#define PLACE_BITS 12
#define UNDECIDED (-2147483647 - 1)

// The capped gradients of four pixels from x on.
INLINE u32 gradients(Plane<u8> gray, int x, int y) {
    u32 word = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        int gradient = gray.clamped(x + i + 1, y) - gray.clamped(x + i - 1, y);
        word |= (u32)(min(max(gradient, -CAP), CAP) + CAP) << 8 * i;
    }
    return word;
}

INLINE u32 add_differences(u32 a, u32 b, u32 sum) { return __dp4a(__vabsdiffu4(a, b), 0x01010101u, sum); }

KERNEL void probe(Plane<u8> left, Plane<u8> right, Plane<int> probes) {
    __shared__ u32 patch[PATCH_HEIGHT][PATCH_WORDS], strip[PATCH_HEIGHT][STRIP_WORDS], best, rival;
    __shared__ u16 costs[PLACES];
    int last_x = left.width - PATCH_WIDTH - 1, last_y = left.height - PATCH_HEIGHT;
    int x = 1 + (last_x - 1) * (2 * blockIdx.x + 1) / (2 * gridDim.x), y = last_y * (2 * blockIdx.y + 1) / (2 * gridDim.y);
    int first = max(x - REACH, 1), places = min(last_x, x + REACH) - first + 1;

    for (int word = threadIdx.x; word <= places / 4 + PATCH_WORDS; word += blockDim.x)
#pragma unroll
        for (int row = 0; row < PATCH_HEIGHT; row++) strip[row][word] = gradients(right, first + 4 * word, y + row);
    if (threadIdx.x < PATCH_HEIGHT * PATCH_WORDS) {
        int row = threadIdx.x / PATCH_WORDS, word = threadIdx.x % PATCH_WORDS;
        patch[row][word] = gradients(left, x + 4 * word, y + row);
    }
    if (threadIdx.x == 0) best = rival = 0xffffffffu;
    __syncthreads();

    u32 least = 0xffffffffu;
    for (int at = threadIdx.x; at < places; at += blockDim.x) {
        u32 cost = 0;
#pragma unroll
        for (int i = 0; i < PATCH_HEIGHT * PATCH_WORDS; i++) {
            const u32* words = &strip[i / PATCH_WORDS][at / 4 + i % PATCH_WORDS];
            cost = add_differences(patch[i / PATCH_WORDS][i % PATCH_WORDS], __funnelshift_r(words[0], words[1], at % 4 * 8), cost);
        }
        costs[at] = cost;
        least = min(least, cost << PLACE_BITS | at);
    }
    atomicMin(&best, least);
    __syncthreads();

    int place = best % (1 << PLACE_BITS);
    least = 0;
    for (int i = 0; i < PATCH_HEIGHT * PATCH_WORDS; i++) least = add_differences(patch[i / PATCH_WORDS][i % PATCH_WORDS], CAP * 0x01010101u, least);
    for (int at = threadIdx.x; at < places; at += blockDim.x)
        if (abs(at - place) > VALLEY) least = min(least, (u32)costs[at]);
    atomicMin(&rival, least);
    __syncthreads();

    bool clear = 100 * ((best >> PLACE_BITS) + PATCH_WIDTH * PATCH_HEIGHT) < CLEAR_PERCENT * rival;
    if (threadIdx.x == 0) probes(blockIdx.x, blockIdx.y) = clear ? x - first - place : UNDECIDED;
}
