// The words in which CUDA differs from OpenCL C. prelude_opencl.h defines the same ones.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#define IS_NVIDIA
#define KERNEL extern "C" __global__ __launch_bounds__(BLOCK)
// To save registers, the compiler may wait for each load before it starts the next. A roomy kernel
// says that one block at a time is enough, and its loads stay together.
#define ROOMY_KERNEL_IF(is_roomy) extern "C" __global__ __launch_bounds__(BLOCK, is_roomy)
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
#define mul_hi __umul64hi
#define popcount __popc
#define clz __clz
#define atomic_add atomicAdd
#define atomic_or atomicOr
#define atomic_max atomicMax
#define index_max atomicMax
#define index_cmpxchg atomicCAS

// Like `settled`, for a pointer to shared memory. Its start would be looked up at each use.
#define SETTLE_SHARED(pointer)                                      \
  {                                                                 \
    u32 address = __cvta_generic_to_shared(pointer);                \
    asm("" : "+r"(address));                                        \
    pointer = (decltype(pointer))__cvta_shared_to_generic(address); \
  }

// Where a branch chooses between wide and narrow stores, the compiler would split a plain wide one.
INLINE void store_whole(uint4* to, uint4 four) {
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};"
               :: "l"(to), "r"(four.x), "r"(four.y), "r"(four.z), "r"(four.w) : "memory");
}

// Loads 2, 4, 8 or 16 bytes, or else leaves the words alone. Written with an `if`, each load would
// work out its address all over again.
#define HAS_LOAD_IF
#define IF(wanted, load) "{ .reg .pred p; setp.ne.s32 p, " wanted ", 0; @p ld.global.nc." load "; }"
INLINE void load_if(u32 wanted, u32* words, const void* from, int bytes) {
  if (bytes == 2) asm(IF("%2", "u16 %0, [%1]") : "+r"(words[0]) : "l"(from), "r"(wanted));
  if (bytes == 4) asm(IF("%2", "u32 %0, [%1]") : "+r"(words[0]) : "l"(from), "r"(wanted));
  if (bytes == 8)
    asm(IF("%3", "v2.u32 {%0, %1}, [%2]") : "+r"(words[0]), "+r"(words[1]) : "l"(from), "r"(wanted));
  if (bytes == 16)
    asm(IF("%5", "v4.u32 {%0, %1, %2, %3}, [%4]")
        : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3]) : "l"(from), "r"(wanted));
}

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
