// How a pass combines the cells along its axis, and how the result is stored after the last pass.
//
// A Value is what is kept between passes, and has PARTS numbers. With IN_HALVES, they are the high
// and the low 32 bits of a 64-bit cell. For a mean, they are the sum, the count of its terms, and
// the sum times SHRUNK, which is used if the plain sum overflows.
//
// Other constants: KIND, SKIPS_NAN, IS_MASK (for bool), and those of cells.h, which are set so that
// integers are filtered as floats.

#include "runtime/cells.h"

#define FILTER 0
#define AVG 1
#define MAX 2
#define MIN 3
#define HALF 4294967296.0

#ifdef INTEGER
#define OF_FLOATS 0
#else
#define OF_FLOATS 1
#endif

typedef struct {
  real at[PARTS];
} Value;

INLINE Value value_of(cell stored) {
  Value value;
#if IN_HALVES
  value.at[0] = stored >> 32, value.at[1] = (u32)stored;
#elif KIND == AVG
  const real number = widen(stored);
  const bool is_skipped = SKIPS_NAN && number != number;
  value.at[0] = is_skipped ? 0 : number;
  value.at[1] = !is_skipped;
  value.at[2] = value.at[0] * SHRUNK;
#else
  value.at[0] = widen(stored);
#endif
  return value;
}

INLINE cell cell_of(Value value) {
#if IN_HALVES
  const real whole = floor(value.at[0]), low = rint(value.at[1] + (value.at[0] - whole) * HALF);
  const real carry = floor(low / HALF), high = whole + carry;
  if (high < (real)(LOWEST_CELL >> 32)) return LOWEST_CELL;
  if (high > (real)(HIGHEST_CELL >> 32)) return HIGHEST_CELL;
  return (cell)((u64)(i64)high << 32 | (u64)(low - carry * HALF));
#elif KIND == FILTER && !OF_FLOATS
  const real highest = IS_MASK ? 1 : HIGHEST_CELL;
  return narrow(rint(fmin(fmax(value.at[0], (real)LOWEST_CELL), highest)));
#elif KIND == AVG
  const bool fits = is_finite(value.at[0]);
  const real mean = over_count(fits ? value.at[0] : value.at[2], value.at[1]);
  return narrow(value.at[1] > 0 ? mean * (fits ? 1 : 1 / SHRUNK) : (real)NAN);
#else
  return narrow(value.at[0]);
#endif
}

// Combines one more term with the result so far.
INLINE real fold(real so_far, real term, real weight) {
#if KIND == FILTER
  return OF_FLOATS && weight == 0 ? so_far : fma(term, weight, so_far);  // never 0 * inf
#else
  if (KIND == AVG) return so_far + term;
  const bool wins = KIND == MIN ? term < so_far : term > so_far;
  return wins | (SKIPS_NAN ? so_far != so_far : term != term) ? term : so_far;
#endif
}

// A long sum is added in sections. `lost` collects the rounding errors of adding them.
typedef struct {
  real total, lost;
} LongSum;

INLINE LongSum add_section(LongSum sum, real section) {
  const real later = sum.total + section, lost = (sum.total - later) + section;
  const LongSum result = {later, sum.lost + (later - later == 0 ? lost : 0)};
  return result;
}
