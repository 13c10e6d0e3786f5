// The tiles of the data's gradient, and the records that list the points that touch each.
//
// A record is a run of one point of up to RUN queries, each `stride` after the last: in a grid,
// down a column. So a smooth field needs few records, and neighbouring threads take neighbouring
// cells.
//
// Constants: RUN.

#include "primitives/lists.h"
#include "sampling/taps.h"

typedef struct {
  idx stride;
  Divisor extent[RANK];
  Lists lists;
} Tiling;
