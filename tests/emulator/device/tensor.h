// The tensor cores' product of bytes, which kernels/tensor.cuh writes in PTX for a card.
#pragma once

#if __CUDA_ARCH__ >= 800
// mma.m16n8k32: lane 4g + t gives a quarter of rows g and g + 8 and of column g, and gets columns 2t and 2t + 1.
inline __attribute__((noinline, no_sanitize("address", "undefined"))) void multiply_tiles(
    int& a, int& b, int& c, int& d, uint2 first, uint2 second, uint2 weights) {
    static uint2 given[32][warpSize][3];
    const unsigned lane = emulator::machine.lane;
    auto& warp = given[((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) / warpSize];
    warp[lane][0] = first, warp[lane][1] = second, warp[lane][2] = weights;
    __syncwarp();
    int* const sums[] = {&a, &b, &c, &d};
    for (int i = 0; i < 16; ++i) {
        const uint2 row = warp[lane / 4 * 4 + i % 4][i / 8], column = warp[(lane % 4 * 2 + i / 4 % 2) * 4 + i % 4][2];
        *sums[i / 4] = __dp4a(int(row.x), int(column.x), __dp4a(int(row.y), int(column.y), *sums[i / 4]));
    }
    __syncwarp();
}
#endif
