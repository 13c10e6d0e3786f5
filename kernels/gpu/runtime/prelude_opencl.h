// The words in which OpenCL C 1.2 differs from CUDA. prelude_cuda.h defines the same ones.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL FP_CONTRACT OFF

#ifdef cl_nv_pragma_unroll
#define IS_NVIDIA
#endif

typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef long i64;

#define KERNEL __kernel __attribute__((reqd_work_group_size(BLOCK, 1, 1)))
#define ROOMY_KERNEL_IF(is_roomy) KERNEL
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define SHARED __local
#define IN_SHARED __local
#define SETTLE_SHARED(pointer)
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define HALT(message)  // an OpenCL kernel cannot abort
#define store_whole(to, four) (*(to) = (four))
#define THREAD_IN_BLOCK get_local_id(0)
#define BLOCK_IN_GRID get_group_id(0)
#define BLOCKS_IN_GRID get_num_groups(0)

// A barrier among 32 threads. Only NVIDIA has one; elsewhere it is the block's barrier, so every
// thread of the block must reach it.
#ifdef IS_NVIDIA
#define WARP_BARRIER() asm volatile("bar.warp.sync 0xffffffff;" ::: "memory")
#else
#define WARP_BARRIER() BARRIER()
#endif

// The specification promises no accuracy of this estimate. NVIDIA's is within 1 ulp.
#ifndef IS_NVIDIA
#undef native_recip
#define native_recip(value) (1.0f / (value))
#endif

// For a quotient that chooses cells, where a whole number must come out exactly. A device's own
// division may be off by 2.5 units in the last place, which one Newton step corrects.
#ifdef ROUGH_DIVISION
#define QUOTIENT(a, b) (isfinite((a) / (b)) ? (a) / (b) + fma(-(b), (a) / (b), a) / (b) : (a) / (b))
#else
#define QUOTIENT(a, b) ((a) / (b))
#endif

// Atomics on words as wide as an index.
#if INDEX_BYTES == 4
#define index_max atomic_max
#define index_cmpxchg atomic_cmpxchg
#else
#if defined(cl_khr_int64_base_atomics) && defined(cl_khr_int64_extended_atomics)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
#define index_max atom_max
#define index_cmpxchg atom_cmpxchg
#endif

// An array argument is a buffer and an offset in bytes; SEEK joins them.
#define ARRAY(type, name) __global type* restrict name, long name##_offset
#define SEEK(type, name) name = (__global type*)((__global char*)name + name##_offset)

// These two need no fp16 extension, which NVIDIA's driver lacks.
INLINE float half_to_float(u16 bits) { return vload_half(0, (const half*)&bits); }

INLINE u16 float_to_half(float value) {
  u16 bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}
