// The most frequent value of each small block of cells. Of tied values, the smallest wins.
//
// A thread takes one block. Unless the block's first value has a majority, the thread counts one
// value after another, smallest first, until the rest cannot win. A block of labels has few
// distinct values, so that ends soon. Up to HELD cells stay in registers. If HELD is 0, each round
// reads them again.

#include "rescale/blocks.h"

typedef struct {
  Axis axes[RANK];
  idx blocks;
} Sizes;

typedef struct {
  idx offset, at[RANK];
} Walk;

INLINE void step_on(Walk* walk, Block block, const Axis* axes) {
  bool carries = true;
  UNROLL for (int d = RANK - 1; d >= 0; d--) {
    const bool wraps = carries && walk->at[d] + 1 == block.extents[d];
    const idx move = wraps ? -walk->at[d] : carries;
    walk->at[d] += move, walk->offset += move * axes[d].stride;
    carries = wraps;
  }
}

KERNEL void vote(ARRAY(const cell, x), ARRAY(cell, y), Sizes sizes) {
  SEEK(const cell, x);
  SEEK(cell, y);
  if (THREAD_IN_GRID >= sizes.blocks) return;
  const Block block = block_at(THREAD_IN_GRID, sizes.axes);
  Walk walk = {block.start};  // it comes back to the start after the last cell
  real held[HELD + 1];
  UNROLL for (int i = 0; i < HELD; i++) {
    held[i] = x[walk.offset];
    step_on(&walk, block, sizes.axes);
  }

  real candidate = x[block.start], best = candidate;
  int votes = 0, left = block.cells;
  for (bool is_first = true; left > votes; is_first = false) {
    real next = HIGHEST_CELL;
    int own = 0;
    UNROLL_BY(ROUND) for (int i = 0; i < (HELD ? HELD : block.cells); i++) {
      const real value = HELD ? held[i] : x[walk.offset];
      if (!HELD) step_on(&walk, block, sizes.axes);
      own += value == candidate && i < block.cells;
      if ((is_first || value > candidate) && value < next) next = value;
    }
    if (is_first && 2 * own > left) break;
    if (!is_first && own > votes) best = candidate, votes = own;
    left -= is_first ? 0 : own;
    candidate = next;
  }
  y[THREAD_IN_GRID] = (cell)best;
}
