// The words in which CUDA differs from OpenCL C. prelude_opencl.h defines the same ones.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define KERNEL extern "C" __global__ __launch_bounds__(BLOCK)
// For a kernel that needs many loads in flight more than it needs many threads. The compiler then
// stops saving registers.
#define ROOMY_KERNEL extern "C" __global__ __launch_bounds__(BLOCK, 1)
#define INLINE static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define IN_SHARED
#define BARRIER() __syncthreads()
#define WARP_BARRIER() __syncwarp()
#define THREAD_IN_BLOCK threadIdx.x
#define BLOCK_IN_GRID blockIdx.x
#define BLOCKS_IN_GRID gridDim.x
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define HALT(message) assert(!message)
#define QUOTIENT(a, b) ((a) / (b))

// An array argument, and the statement that points it at its first element.
#define ARRAY(type, name) type* __restrict__ name
#define SEEK(type, name)

#define as_float __uint_as_float
#define as_uint __float_as_uint
#define as_double(bits) __longlong_as_double((i64)(bits))
#define as_ulong(value) ((u64)__double_as_longlong(value))
#define convert_long_rte __float2ll_rn
#define popcount __popc
#define clz __clz
#define atomic_add atomicAdd
#define atomic_or atomicOr
#define atomic_max atomicMax
#define index_max atomicMax
#define index_cmpxchg atomicCAS

INLINE float native_recip(float value) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

INLINE float half_to_float(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

INLINE u16 float_to_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

#if __CUDA_ARCH__ >= 800
#define HAS_BFLOAT_ROUNDING
INLINE u16 float_to_bfloat(float value) {
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif
