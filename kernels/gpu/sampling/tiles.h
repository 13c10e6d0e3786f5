// The tiles of the data's gradient, and the records that list the points that touch each.
//
// A record is a run of one point of up to 8 queries, each `stride` after the last: in a grid, down
// a column. So a smooth field needs few records, and neighbouring threads take neighbouring cells.

#include "primitives/lists.h"
#include "sampling/taps.h"

#define RUN_BITS 3

typedef struct {
  idx stride, run;  // the longest
  Divisor per_plane, extent[RANK];
  Lists lists;
} Tiling;
