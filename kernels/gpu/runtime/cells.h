// The stored type `cell`, the type `real` in which it is summed, and wide loads and stores.
//
// Constants: FLOAT_BYTES, and BFLOAT to tell the two half types apart. For integers both are 0, and
// INTEGER and WIDE_INTEGER name the two types.

#ifdef INTEGER
typedef INTEGER cell;
typedef WIDE_INTEGER real;
#elif FLOAT_BYTES == 8
typedef double cell;
typedef double real;
#elif FLOAT_BYTES == 4
typedef float cell;
typedef float real;
#else
typedef u16 cell;
typedef float real;
#endif

#ifdef INTEGER
#define LOWEST_CELL ((cell)((cell)-1 < 0 ? (u64)1 << (8 * sizeof(cell) - 1) : 0))
#define HIGHEST_CELL ((cell)~LOWEST_CELL)
INLINE real widen(cell value) { return value; }
INLINE cell narrow(real value) { return (cell)value; }
#elif FLOAT_BYTES > 2
#define LOWEST_CELL ((cell)-INFINITY)
INLINE real widen(cell value) { return value; }
INLINE cell narrow(real value) { return value; }
#elif BFLOAT
#define LOWEST_CELL ((cell)0xff80)
INLINE real widen(cell bits) { return as_float((u32)bits << 16); }
INLINE cell narrow(real value) {
#ifdef HAS_BFLOAT_ROUNDING
  return float_to_bfloat(value);
#else
  const u32 bits = as_uint(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;  // ties to even
#endif
}
#else
#define LOWEST_CELL ((cell)0xfc00)
INLINE real widen(cell bits) { return half_to_float(bits); }
INLINE cell narrow(real value) { return float_to_half(value); }
#endif

#ifndef INTEGER
// A mean's terms are multiplied by SHRUNK so that their sum cannot overflow.
#define SHRUNK_BITS 64
#define SHRUNK ((real)0x1p-64f)
INLINE bool is_finite(real value) { return fabs(value) < INFINITY; }
#endif

// Division by a count of at least 1. A full float division costs a call and a branch, and is slow
// on zeros. One Newton step on the hardware's estimate is as good, and exact where it can be.
#if FLOAT_BYTES == 8
INLINE real one_over(real count) { return 1 / count; }
INLINE real over_count(real sum, real count) { return sum / count; }
#elif !defined(INTEGER)
INLINE real one_over(real count) {
  const real estimate = native_recip(count);
  return fma(fma(-count, estimate, 1.0f), estimate, estimate);
}
INLINE real over_count(real sum, real count) {
  const real inverse = one_over(count), estimate = sum * inverse;
  return fabs(sum) == INFINITY ? sum : fma(fma(-count, estimate, sum), inverse, estimate);
}
#endif

INLINE void load_words(u32* words, GLOBAL const void* from, int bytes) {
  UNROLL for (int i = 0; i < bytes / 16; i++) {
    const uint4 four = ((GLOBAL const uint4*)from)[i];
    words[4 * i] = four.x, words[4 * i + 1] = four.y;
    words[4 * i + 2] = four.z, words[4 * i + 3] = four.w;
  }
  if (bytes == 8) {
    const uint2 two = *(GLOBAL const uint2*)from;
    words[0] = two.x, words[1] = two.y;
  }
  if (bytes == 4) words[0] = *(GLOBAL const u32*)from;
}

INLINE void store_words(GLOBAL void* to, const u32* words, int bytes) {
  UNROLL for (int i = 0; i < bytes / 16; i++) {
    const uint4 four = {words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]};
    ((GLOBAL uint4*)to)[i] = four;
  }
  if (bytes == 8) {
    const uint2 two = {words[0], words[1]};
    *(GLOBAL uint2*)to = two;
  }
  if (bytes == 4) *(GLOBAL u32*)to = words[0];
}

// Defines the type `name`, a pack of `count` neighbours in `.at[]`, with name_filled, name_load
// and name_store. A pack moves in the widest words that fit, so it must start at a multiple of
// `count` elements. Where the arrays are not ALIGNED it moves element by element.
#define DEFINE_PACK(name, type, count)                                           \
  typedef union {                                                                \
    type at[count];                                                              \
    u32 words[((count) * sizeof(type) + 3) / 4];                                 \
  } name;                                                                        \
  enum { name##_bytes = ALIGNED && (count) > 1 ? (count) * sizeof(type) : 0 };   \
  INLINE name name##_filled(type value) {                                        \
    name pack;                                                                   \
    UNROLL for (int i = 0; i < (count); i++) pack.at[i] = value;                 \
    return pack;                                                                 \
  }                                                                              \
  INLINE name name##_load(GLOBAL const type* from) {                             \
    name pack;                                                                   \
    if (name##_bytes >= 4) load_words(pack.words, from, name##_bytes);           \
    else UNROLL for (int i = 0; i < (count); i++) pack.at[i] = from[i];          \
    return pack;                                                                 \
  }                                                                              \
  INLINE void name##_store(GLOBAL type* to, name pack) {                         \
    if (name##_bytes >= 4) store_words(to, pack.words, name##_bytes);            \
    else UNROLL for (int i = 0; i < (count); i++) to[i] = pack.at[i];            \
  }
