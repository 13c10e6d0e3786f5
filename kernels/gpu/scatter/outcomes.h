// A cell's outcome: the total of its terms, and whether it has any. Also how an outcome is written
// to a result of any strides.
//
// Constants: TABLE_RANK (once axes are merged), and EXCLUDES, which leaves out the cell of x.

#include "scatter/totals.h"

typedef struct {
  Total total;
  real is_named;
} Outcome;

typedef struct {
  Divisor size;
  idx x, y;
} CellAxis;

typedef struct {
  idx cells, from_zero, in_place;
  CellAxis axes[TABLE_RANK];  // fastest first
} Result;

INLINE Outcome followed_by(Outcome early, Outcome late) {
  if (early.is_named == 0) return late;
  if (late.is_named != 0) early.total = joined(early.total, late.total);
  return early;
}

// Cells are numbered in row-major order.
INLINE idx offset_of(Result result, idx number, bool in_x) {
  idx offset = 0;
  UNROLL for (int axis = 0; axis < TABLE_RANK; axis++) {
    const idx place = axis < TABLE_RANK - 1 ? peel(&number, result.axes[axis].size) : number;
    offset += place * (in_x ? result.axes[axis].x : result.axes[axis].y);
  }
  return offset;
}

// `x` is absent where it is `y`, or zeros.
INLINE cell start_of(Result result, GLOBAL const cell* x, GLOBAL const cell* y, idx number) {
  return result.from_zero ? 0 : (result.in_place ? y : x)[offset_of(result, number, true)];
}

INLINE void finish(Result result, GLOBAL cell* y, idx number, cell start, Outcome outcome) {
  const Total total = EXCLUDES ? outcome.total : joined(total_of(start), outcome.total);
  if (outcome.is_named != 0 || !result.in_place)
    y[offset_of(result, number, false)] = outcome.is_named != 0 ? result_of(total) : start;
}
