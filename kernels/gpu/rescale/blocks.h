// Where a block of cells lies. Constants: those of cells.h, and RANK.

#include "runtime/cells.h"

typedef struct {
  Divisor count, factor;
  idx size, stride;
} Axis;

// A block at an edge of the array may be smaller than the others.
typedef struct {
  idx start, cells, extents[RANK];
} Block;

INLINE Block block_at(idx number, const Axis* axes) {
  Block block = {0, 1};
  UNROLL for (int d = RANK - 1; d >= 0; d--) {
    const idx first = peel(&number, axes[d].count) * axes[d].factor.value;
    block.extents[d] = smaller(axes[d].factor.value, axes[d].size - first);
    block.start += first * axes[d].stride;
    block.cells *= block.extents[d];
  }
  return block;
}
