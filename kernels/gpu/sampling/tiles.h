// The data's gradient is made in tiles. Each tile has a list of records, which name the points that
// touch it.
//
// A record names a run: the same point of up to RUN queries that lie `stride` apart. In a grid, a
// run goes down a column. So a smooth field needs few records, and neighbouring threads take
// neighbouring cells.
//
// Constants: RUN.

#include "primitives/lists.h"
#include "sampling/taps.h"

typedef struct {
  idx stride;
  Divisor extent[RANK];
  Lists lists;
} Tiling;
