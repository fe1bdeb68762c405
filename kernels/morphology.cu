// Dilation by a square, along rows and then columns of a tile. With flip = 255 it is erosion.
#include "common.cuh"

INLINE void morphology(Plane<u8> source, Plane<u8> result, int radius, u32 flip) {
    __shared__ u8 tile[TILE + 2 * MAX_RADIUS][TILE + 2 * MAX_RADIUS];
    __shared__ u8 rows[TILE + 2 * MAX_RADIUS][TILE];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE, side = TILE + 2 * radius, x = threadIdx.x;

#pragma unroll 5
    for (int index = threadIdx.y * TILE + x; index < side * side; index += TILE * blockDim.y) {
        int row = index / side, column = index - row * side;
        tile[row][column] = source.clamped(left + column - radius, top + row - radius) ^ flip;
    }
    __syncthreads();
    for (int y = threadIdx.y; y < side; y += blockDim.y) {
        int most = 0;
        for (int step = 0; step <= 2 * radius; step++) most = max(most, (int)tile[y][x + step]);
        rows[y][x] = most;
    }
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += blockDim.y) {
        int most = 0;
        for (int step = 0; step <= 2 * radius; step++) most = max(most, (int)rows[y + step][x]);
        if (result.contains(left + x, top + y)) result(left + x, top + y) = most ^ flip;
    }
}

KERNEL void dilate(Plane<u8> source, Plane<u8> result, int radius) { morphology(source, result, radius, 0); }
KERNEL void erode(Plane<u8> source, Plane<u8> result, int radius) { morphology(source, result, radius, 0xff); }
