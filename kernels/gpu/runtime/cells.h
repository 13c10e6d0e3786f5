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
#define finite_over_count over_count
#elif !defined(INTEGER)
INLINE real one_over(real count) {
  const real estimate = native_recip(count);
  return fma(fma(-count, estimate, 1.0f), estimate, estimate);
}
// An infinite sum gives NaN.
INLINE real finite_over_count(real sum, real count) {
  const real inverse = native_recip(count), estimate = sum * inverse;
  return fma(fma(-count, estimate, sum), inverse, estimate);
}
INLINE real over_count(real sum, real count) {
  return fabs(sum) == INFINITY ? sum : finite_over_count(sum, count);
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

#ifndef HAS_LOAD_IF
INLINE void load_if(u32 wanted, u32* words, GLOBAL const void* from, int bytes) {
  if (wanted && bytes == 2) words[0] = *(GLOBAL const u16*)from;
  if (wanted && bytes > 2) load_words(words, from, bytes);
}
#endif

INLINE void store_words(GLOBAL void* to, const u32* words, int bytes, bool in_branch) {
  UNROLL for (int i = 0; i < bytes / 16; i++) {
    const uint4 four = {words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]};
    if (in_branch) store_whole((GLOBAL uint4*)to + i, four);
    else ((GLOBAL uint4*)to)[i] = four;
  }
  if (bytes == 8) {
    const uint2 two = {words[0], words[1]};
    *(GLOBAL uint2*)to = two;
  }
  if (bytes == 4) *(GLOBAL u32*)to = words[0];
}

#define PACK_ALIGNED __attribute__((aligned(16)))

// Defines the type `name`, a pack of `count` neighbours in `.at[]`, with name_filled, name_load,
// name_load_if and name_store. name_store_some stores the elements from `first` up to `stop`, and
// name_load_shared is for packs of whole 16-byte words.
//
// A pack of a power of two moves in the widest words that fit, so it must start at a multiple of
// `count` elements. Where the arrays are not ALIGNED it is loaded element by element. It is mostly
// an input that is not, and narrow stores are dear, so a store then looks at its own address.
#define DEFINE_PACK(name, type, count)                                                         \
  typedef union {                                                                              \
    type at[count];                                                                            \
    u32 words[((count) * sizeof(type) + 3) / 4];                                               \
  } name;                                                                                      \
  enum { name##_bytes = (count) > 1 && !((count) & ((count) - 1)) ? (count) * sizeof(type) : 0 }; \
  INLINE name name##_filled(type value) {                                                      \
    name pack;                                                                                 \
    UNROLL for (int i = 0; i < (count); i++) pack.at[i] = value;                               \
    return pack;                                                                               \
  }                                                                                            \
  INLINE name name##_load(GLOBAL const type* from) {                                           \
    name pack;                                                                                 \
    if (ALIGNED && name##_bytes >= 4) load_words(pack.words, from, name##_bytes);              \
    else UNROLL for (int i = 0; i < (count); i++) pack.at[i] = from[i];                        \
    return pack;                                                                               \
  }                                                                                            \
  INLINE void name##_load_if(u32 wanted, name* pack, GLOBAL const type* from) {            \
    const int together = ALIGNED && name##_bytes ? smaller(name##_bytes, 16) : sizeof(type);   \
    if (together < 4 || !(ALIGNED || sizeof(type) == 4)) {                                     \
      if (wanted) *pack = name##_load(from);                                                \
    } else UNROLL for (int at = 0; at < (count) * sizeof(type); at += together)                \
      load_if(wanted, pack->words + at / 4, (GLOBAL const char*)from + at, together);       \
  }                                                                                            \
  INLINE name name##_load_shared(IN_SHARED const type* array, int number) {                    \
    name pack;                                                                                 \
    UNROLL for (int i = 0; i < sizeof(name) / 16; i++) {                                       \
      const uint4 four = ((IN_SHARED const uint4*)array)[number * (sizeof(name) / 16) + i];    \
      pack.words[4 * i] = four.x, pack.words[4 * i + 1] = four.y;                              \
      pack.words[4 * i + 2] = four.z, pack.words[4 * i + 3] = four.w;                          \
    }                                                                                          \
    return pack;                                                                               \
  }                                                                                            \
  INLINE bool name##_is_wide(GLOBAL type* to) {                                                \
    return name##_bytes >= 4 && (ALIGNED || !((size_t)to & (name##_bytes - 1) & 15));          \
  }                                                                                            \
  INLINE void name##_store(GLOBAL type* to, name pack) {                                       \
    if (name##_is_wide(to)) store_words(to, pack.words, name##_bytes, !ALIGNED);               \
    else UNROLL for (int i = 0; i < (count); i++) to[i] = pack.at[i];                          \
  }                                                                                            \
  INLINE void name##_store_some(GLOBAL type* array, idx at, name pack, int first, int stop) {  \
    if (first <= 0 && stop >= (int)(count) && name##_is_wide(array + at))                      \
      store_words(array + at, pack.words, name##_bytes, true);                                 \
    else UNROLL for (int i = 0; i < (int)(count); i++)                                         \
      if (i >= first && i < stop) array[at + i] = pack.at[i];                                  \
  }
