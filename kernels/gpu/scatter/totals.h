// What each reduction keeps for a cell, how two such totals join, and what comes of one.
//
//   add, min, max, assign   the result so far; so too mul of integers
//   mul                     the product, and its exponent, so that no section overflows by itself
//   mean                    the sum, the count, and the sum times SHRUNK for when the first overflows
//   mean of integers        the sum of the high 32 bits, the count, the sum of the low 32 bits
//   gradient of min, max    the best, how many tie with it
//   gradient of mul         the product of the ordinary factors, its exponent, zeros, infinities
//
// Constants: REDUCE, GRADIENT, and PARTS (the numbers in a total).

#include "runtime/cells.h"

#define REDUCE_add 0
#define REDUCE_mean 1
#define REDUCE_mul 2
#define REDUCE_min 3
#define REDUCE_max 4
#define REDUCE_assign 5

#define SCALES (REDUCE == REDUCE_mul && PARTS > 1)

typedef struct {
  real part[PARTS];
} Total;

INLINE bool is_nan(real value) { return value != value; }
INLINE bool ties(real a, real b) { return a == b || (is_nan(a) && is_nan(b)); }

#if REDUCE == REDUCE_mean && defined(INTEGER)
INLINE Total total_of(cell value) {
  const Total total = {{sizeof(cell) == 8 ? (i64)(value >> 16 >> 16) : (i64)value >> 32, 1,
                        (i64)value & 0xffffffffL}};
  return total;
}
#elif SCALES && !GRADIENT
INLINE Total total_of(cell value) {
  int exponent;
  const real factor = frexp(widen(value), &exponent);
  const Total total = {{factor, (real)exponent}};
  return total;
}
#elif SCALES
// Zeros and infinities are counted and leave only their signs. NaN counts as both.
INLINE Total total_of(cell stored) {
  const real value = widen(stored);
  const bool zero = value == 0 || is_nan(value), infinite = !(fabs(value) < INFINITY);
  int exponent;
  const real factor = frexp(zero || infinite ? copysign((real)1, value) : value, &exponent);
  const Total total = {{factor, (real)exponent, (real)zero, (real)infinite}};
  return total;
}
#else
INLINE Total total_of(cell value) {
  Total total;
  UNROLL for (int part = 0; part < PARTS; part++) total.part[part] = part ? 1 : widen(value);
#if PARTS == 3
  total.part[2] = widen(value) * SHRUNK;
#endif
  return total;
}
#endif

// `early` is of the values before those of `late`, and wins a tie.
INLINE Total joined(Total early, Total late) {
  const real first = early.part[0], second = late.part[0];
  Total total;
  UNROLL for (int part = 0; part < PARTS; part++)
    total.part[part] = early.part[part] + late.part[part];
#if SCALES
  int exponent;
  total.part[0] = frexp(first * second, &exponent);
  total.part[1] += exponent;
#elif REDUCE == REDUCE_mul
  total.part[0] = first * second;
#elif REDUCE == REDUCE_assign
  total = late;
#elif REDUCE >= REDUCE_min
  const bool better = REDUCE == REDUCE_max ? second > first : second < first;
  total.part[0] = first;
  if (!ties(first, second)) total = better || is_nan(second) ? late : early;
#endif
  return total;
}

#if SCALES
INLINE cell scaled(real value, real exponent) {
  return narrow(ldexp(value, (int)fmin(fmax(exponent, (real)-4096), (real)4096)));
}
#endif

#if GRADIENT
// The part of `dy` that goes to one of the values in the total.
INLINE cell gradient_of(Total total, cell value, cell dy) {
#if REDUCE == REDUCE_mul
  const Total own = total_of(value);
  real others = total.part[0] / own.part[0];
  if (total.part[2] > own.part[2]) others *= 0;
  if (total.part[3] > own.part[3]) others *= INFINITY;
  int exponent;
  others *= frexp(widen(dy), &exponent);
  return scaled(others, total.part[1] - own.part[1] + exponent);
#else
  const bool shares = REDUCE == REDUCE_mean || ties(widen(value), total.part[0]);
  return narrow(shares ? over_count(widen(dy), total.part[1]) : 0);
#endif
}
#else
INLINE cell result_of(Total total) {
#if SCALES
  return scaled(total.part[0], total.part[1]);
#elif REDUCE != REDUCE_mean
  return narrow(total.part[0]);
#elif defined(INTEGER)  // a long division, which rounds down
  const i64 count = total.part[1], high = total.part[0] + (total.part[2] >> 32);
  const i64 quotient = high / count - (high % count < 0);
  const i64 rest = ((high - quotient * count) << 32) + (total.part[2] & 0xffffffffL);
  return (cell)(((u64)quotient << 32) + rest / count);
#else
  const bool fits = is_finite(total.part[0]);
  return narrow((fits ? total.part[0] : total.part[2]) / total.part[1] * (fits ? 1 : 1 / SHRUNK));
#endif
}
#endif
