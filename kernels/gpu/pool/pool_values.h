// What the pooling kernels make of a window's cells.

#include "pool/pool.h"

// Part of a window, reduced. `where` matters for MAX alone.
typedef struct {
  real value;
  idx where;
} Partial;

#define PADDING (KIND == MAX ? LOWEST_CELL : (cell)0)

INLINE Partial partial(real value, idx where) {
  const Partial result = {value, where};
  return result;
}

// Adds cells that come later in row-major order: the first maximum stays, the last NaN wins.
INLINE Partial fold(Partial so_far, Partial later) {
  if (KIND != MAX) return partial(so_far.value + later.value, 0);
  const bool wins = (later.value > so_far.value) | (later.value != later.value);
  return partial(wins ? later.value : so_far.value, wins ? later.where : so_far.where);
}

#ifdef INTEGER
INLINE real term(cell stored, int i) {
  return IN_HALVES && i % 2 == 0 ? (real)(u32)stored : widen(stored);
}

INLINE real floor_quotient(real sum, real count) { return sum / count - (sum % count < 0); }

// Halves go to the even side.
INLINE real rounded_quotient(real sum, real count) {
  const real quotient = floor_quotient(sum, count), rest = sum - quotient * count;
  return quotient + (rest + (quotient & 1) > count - rest);
}

// Only a divisor that is under the count of cells can take a mean out of range.
INLINE real saturated(real mean) {
  if (DIVISOR != OVERRIDE) return mean;
  return mean < LOWEST_CELL ? LOWEST_CELL : mean > HIGHEST_CELL ? HIGHEST_CELL : mean;
}

INLINE real result_of(const Partial* wholes, int slot, real count) {
#if IN_HALVES  // a long division
  const i64 unit = (i64)1 << 32, low = wholes[slot & ~1].value;
  const i64 high = wholes[slot | 1].value + low / unit, upper = floor_quotient(high, count);
  const i64 lower = rounded_quotient((high - upper * count) * unit + low % unit, count);
  const i64 exact = upper + lower / unit, kept = saturated(exact);
  return slot % 2 ? kept : kept == exact ? lower : -(kept < exact);
#else
  return KIND == AVG ? saturated(rounded_quotient(wholes[slot].value, count)) : wholes[slot].value;
#endif
}

#else
INLINE real power(real base, real exponent) {
  if (exponent == 0) return 1;
  if (exponent == 1) return base;
  if (exponent == 2) return base * base;
  if (exponent == 3) return base * base * base;
  if (exponent == -1) return 1 / base;
  if (exponent == (real)0.5) return sqrt(base);
  return pow(base, exponent);
}

INLINE real term(cell stored, int i) {
  return KIND == LP ? power(fabs(widen(stored)), (real)NORM) : widen(stored);
}

INLINE real result_of(const Partial* wholes, int slot, real count) {
  if (KIND == AVG) return over_count(wholes[slot].value, count);
  return KIND == LP ? power(wholes[slot].value, (real)(1 / NORM)) : wholes[slot].value;
}

// A cell's gradient under LP, from the sum of dy * slope over its windows.
INLINE real lp_gradient(cell stored, real gathered) {
  const real x = widen(stored), size = power(fabs(x), (real)(NORM - 1));
  return x == 0 ? 0 : (x < 0 ? -size : x > 0 ? size : x) * gathered;
}
#endif

INLINE trace_t trace_of(Partial whole, real result) {
#if KIND == LP
  return result == 0 ? 0 : power(result, (real)(1 - NORM));
#else
  return (trace_t)whole.where;
#endif
}
