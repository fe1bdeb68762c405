// One source for both devices: nvcc makes each loop a kernel, and g++ a plain loop for the tests.
#pragma once
#include <cmath>

#ifdef __CUDACC__
#define DEV __device__ __forceinline__
#define BODY [=] __device__
template <class Body> __global__ void __launch_bounds__(128) run(int count, Body body) {
    int i = blockIdx.x * 128 + threadIdx.x;
    if (i < count) body(i);
}
template <class Body> int each(void* stream, int count, Body body) {
    run<<<(count + 127) / 128, 128, 0, (cudaStream_t)stream>>>(count, body);
    return cudaGetLastError();
}
#else
#define DEV static inline
#define BODY [=]
template <class Body> int each(void*, int count, Body body) {
    for (int i = 0; i < count; i++) body(i);
    return 0;
}
DEV void atomicAdd(float* sum, float value) { *sum += value; }
#endif
