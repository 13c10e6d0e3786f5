// Joins the outcomes that reduce_tiles.cl has left for each slab, in a fixed tree, into the result.
//
// Each of `ways` threads takes a range of a cell's slabs.

#include "scatter/outcomes.h"

typedef struct {
  idx slabs, ways;
  Divisor cells_each;  // of a block
  Result result;
} Sizes;

KERNEL void join_slabs(ARRAY(cell, y), ARRAY(const cell, x), ARRAY(const Outcome, outcomes),
                       Sizes s) {
  SEEK(cell, y);
  SEEK(const cell, x);
  SEEK(const Outcome, outcomes);
  SHARED Outcome ranges[BLOCK];
  idx way = THREAD_IN_BLOCK;
  const idx number = (idx)BLOCK_IN_GRID * s.cells_each.value + peel(&way, s.cells_each);
  const idx each = (s.slabs - 1) / s.ways + 1;
  const idx stop = number < s.result.cells ? smaller((way + 1) * each, s.slabs) : 0;
  Outcome outcome = {total_of(0), 0};
  UNROLL_BY(8) for (idx slab = way * each; slab < stop; slab++)
    outcome = followed_by(outcome, outcomes[slab * s.result.cells + number]);
  ranges[THREAD_IN_BLOCK] = outcome;
  BARRIER();
  if (way || number >= s.result.cells) return;
  for (idx other = 1; other < s.ways; other++)
    outcome = followed_by(outcome, ranges[THREAD_IN_BLOCK + other * s.cells_each.value]);
  finish(s.result, y, number, start_of(s.result, x, y, number), outcome);
}
