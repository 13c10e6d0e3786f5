// Sums of floats that do not depend on their order, so that threads may add by atomics.
//
// Each sum has a scale of its own. In a first pass, an atomic maximum of `peak_of` its terms finds
// its largest exponent. In a second, every term is rounded to a whole number of units at that scale
// and added as an integer: of 64 bits, or 96 for float64. `spare` bits are left free above the
// largest term, and must hold the count of terms. So a float32 sum of under 2^n terms keeps 63 - n
// bits of its largest one. Sums that share a scale set FIXED_WORDS to 3, for 96 bits in any type.
//
// Where the peak is an infinity or a NaN, the integer counts the infinities of each sign, and a NaN
// counts as both.
//
// The atomics have 32 bits, which OpenCL 1.2 has in shared memory too. A word's old value tells
// whether it has carried.

#include "runtime/cells.h"

#ifndef FIXED_WORDS
#define FIXED_WORDS (FLOAT_BYTES == 8 ? 3 : 2)
#endif

#if FLOAT_BYTES == 8
#define FRACTION_BITS 52
#define EXPONENT_MASK 2047
#define bits_of as_ulong
#define with_bits(bits) as_double((u64)(bits))
#else
#define FRACTION_BITS 23
#define EXPONENT_MASK 255
#define bits_of as_uint
#define with_bits(bits) as_float((u32)(bits))
#endif

// A peak is 0 while there are no terms. That of an ordinary term is its exponent's field, plus 1.
enum { MINUS_ZERO = 1, NOT_FINITE = EXPONENT_MASK + 1, BIAS = EXPONENT_MASK / 2 };

typedef struct {
  i64 whole;
  u32 fraction;  // of a unit, where there are three words
} Fixed;

// The spare bits for so many terms, which are at least one.
INLINE int spare_for(u32 count) { return 32 - clz(count); }

#ifndef INTEGER
INLINE u32 peak_of(real term) {
  const u32 exponent = (u32)(bits_of(term) >> FRACTION_BITS) & EXPONENT_MASK;
  return bits_of(term) == bits_of((real)-0.0f) ? MINUS_ZERO : max(exponent, 1u) + 1;
}

// A unit is 2 to the power of minus this.
INLINE int scale_of(u32 peak, int spare) { return 63 + BIAS - spare - (int)peak; }

// In two steps, since one factor could overflow. It rounds only a result that is subnormal.
INLINE real times_2_to(real value, int power) {
  const int part = power >> 1;
  return value * with_bits((u64)(part + BIAS) << FRACTION_BITS) *
         with_bits((u64)(power - part + BIAS) << FRACTION_BITS);
}

INLINE Fixed fixed_of(real term, u32 peak, int spare) {
  const real units = times_2_to(term, scale_of(peak, spare)), whole = rint(units);
  const i64 rest = FIXED_WORDS == 3 && units != whole ? (i64)rint((units - whole) * 0x1p32f) : 0;
  const i64 infinities = (i64)!(term > -INFINITY) << 32 | !(term < INFINITY);
  const Fixed fixed = {peak == NOT_FINITE ? infinities : (i64)whole + (rest >> 32),
                       peak == NOT_FINITE ? 0 : (u32)rest};
  return fixed;
}

// A sum at the scale of a peak that has risen. It is rounded down, so the result then depends on
// which terms came before the rise, though still not on their order.
INLINE Fixed rescaled(Fixed sum, u32 earlier, u32 peak) {
  const int shift = peak - earlier;
  const i64 lower = (i64)((u64)sum.whole << 32 | sum.fraction);
  sum.fraction = (u32)(shift < 32 ? lower >> shift : sum.whole >> min(shift - 32, 63));
  sum.whole >>= min(shift, 63);
  if (peak == NOT_FINITE) sum.whole = 0, sum.fraction = 0;
  return sum;
}

INLINE real value_of(Fixed sum, u32 peak, int spare) {
  if (peak == MINUS_ZERO) return -0.0f;
  if (peak == NOT_FINITE)
    return ((u32)sum.whole ? INFINITY : 0.0f) - (sum.whole >> 32 ? INFINITY : 0.0f);
  real units = (real)sum.whole;
  if (FIXED_WORDS == 3) units += (real)sum.fraction * 0x1p-32f;
  return times_2_to(units, -scale_of(peak, spare));
}
#endif

// In memory a sum's words, lowest first, lie `apart` from each other.
#define DEFINE_FIXED(space, SPACE)                                                       \
  INLINE Fixed fixed_in_##space(SPACE const u32* words, int apart) {                     \
    SPACE const u32* low = words + (FIXED_WORDS - 2) * apart;                            \
    const Fixed sum = {(i64)((u64)low[apart] << 32 | *low), FIXED_WORDS == 3 ? *words : 0}; \
    return sum;                                                                          \
  }                                                                                      \
  INLINE void set_in_##space(SPACE u32* words, int apart, Fixed sum) {                   \
    if (FIXED_WORDS == 3) *words = sum.fraction, words += apart;                         \
    *words = (u32)sum.whole, words[apart] = (u32)(sum.whole >> 32);                      \
  }                                                                                      \
  INLINE void add_in_##space(SPACE u32* words, int apart, Fixed term) {                  \
    if (FIXED_WORDS == 3) {                                                              \
      if (term.fraction) /* which only the smallest terms have */                        \
        term.whole += atomic_add(words, term.fraction) > ~term.fraction;                 \
      words += apart;                                                                    \
    }                                                                                    \
    const bool carries = atomic_add(words, (u32)term.whole) > ~(u32)term.whole;          \
    atomic_add(words + apart, (u32)(term.whole >> 32) + carries);                        \
  }

DEFINE_FIXED(shared, IN_SHARED)
DEFINE_FIXED(global, GLOBAL)
