// For the data's gradient, points are sorted by their first cell: the lowest corner that they read.
// The points that share a first cell are a *run*.
//
// The sort key numbers that cell among all samples, heads and levels. Each axis has extra room for
// first cells that lie just before the plane. A point that touches no cell gets the key `keys`,
// which is past all others.

#include "sampling/taps.h"

#define BEFORE (TAPS - 1)
#define RECORD_WORDS (REAL_BYTES == 4 && INDEX_BYTES == 4 ? 4 : 8)

DEFINE_PACK(Words, u32, RECORD_WORDS)
DEFINE_PACK(Run, idx, 2)  // its start and its stop among the sorted points

// What the gradient needs of a point: how far it is past its first cell, and then its weight.
typedef union {
  Words whole;
  struct {
    place_t numbers[3];
    idx query;
  } parts;
} Record;

INLINE real factor_of(Record record, int corner) {
  real factor = WEIGHTED ? record.parts.numbers[RANK % 3] : 1;
  UNROLL for (int axis = 0; axis < (TAPS > 1 ? RANK : 0); axis++)
    factor *= tap_of(corner, axis) ? record.parts.numbers[axis] : 1 - record.parts.numbers[axis];
  return factor;
}
