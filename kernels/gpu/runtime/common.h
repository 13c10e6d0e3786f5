// Indices and fast division, for every kernel.
//
// Constants: BLOCK (threads in a block), INDEX_BYTES (4 or 8), and ALIGNED (whether every array
// starts on a 16-byte boundary).

typedef signed char i8;
typedef short i16;
typedef int i32;

#if INDEX_BYTES == 4
typedef int idx;
typedef u32 unsigned_idx;
#else
typedef i64 idx;
typedef u64 unsigned_idx;
#endif

#define PRAGMA(text) _Pragma(#text)
#define UNROLL PRAGMA(unroll)
#define UNROLL_BY(times) PRAGMA(unroll times)
#define NO_UNROLL UNROLL_BY(1)

// For constants, which may be negative.
#define FLOOR_DIV(a, b) ((a) >= 0 ? (a) / (b) : -((-(a) + (b) - 1) / (b)))
#define CEIL_DIV(a, b) FLOOR_DIV((a) + (b) - 1, b)

#define THREAD_IN_GRID ((idx)BLOCK_IN_GRID * BLOCK + (idx)THREAD_IN_BLOCK)
// A thread may take AT_ONCE positions, to keep more loads in flight. This is the one for `turn`.
#define STRIPED(turn) (((idx)BLOCK_IN_GRID * AT_ONCE + (turn)) * BLOCK + (idx)THREAD_IN_BLOCK)

// The same number. Without this, NVIDIA's compiler may work it out all over again at each use, to
// save one register.
INLINE idx settled(idx number) {
#if defined(IS_NVIDIA) && INDEX_BYTES == 4
  asm("" : "+r"(number));
#endif
  return number;
}

INLINE idx smaller(idx a, idx b) { return a < b ? a : b; }
INLINE idx larger(idx a, idx b) { return a > b ? a : b; }
INLINE bool within(idx position, idx size) { return (unsigned_idx)position < (unsigned_idx)size; }

typedef struct {
  idx value, multiplier, shift;
} Divisor;

// For n >= 0. A multiply and a shift, since a GPU has no instruction that divides integers.
INLINE idx divide(idx n, Divisor by) {
#if INDEX_BYTES == 4
  const u32 high = (u32)(((u64)(u32)n * (u32)by.multiplier) >> 32);
#else
  const u64 high = mul_hi((u64)n, (u64)by.multiplier);
#endif
  return (idx)((high + (unsigned_idx)n) >> by.shift);
}

INLINE idx modulo(idx n, Divisor by) { return n - divide(n, by) * by.value; }

// Returns `*position % size`, the fastest coordinate, and leaves the quotient in `*position`.
INLINE idx peel(idx* position, Divisor size) {
  const idx whole = *position;
  *position = divide(whole, size);
  return whole - *position * size.value;
}
