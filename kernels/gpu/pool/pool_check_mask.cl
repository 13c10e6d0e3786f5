// Raises a flag if an entry of the mask is neither -1 nor a cell of its own window.

#include "pool/pool_values.h"

typedef struct {
  Pooling pooling;
  Grid grid;
  Divisor width, height;
} Sizes;

KERNEL void pool_check_mask(ARRAY(const trace_t, mask), ARRAY(int, flag), Sizes sizes) {
  SEEK(const trace_t, mask);
  SEEK(int, flag);
  if (THREAD_IN_GRID >= sizes.grid.threads) return;
  const Pooling p = specialised(sizes.pooling);
  const Place at = place_in(sizes.grid, THREAD_IN_GRID);
  const trace_t entry = mask[THREAD_IN_GRID];
  if (entry != -1 && winner_at(p, at, entry, sizes.width, sizes.height).plane < 0) atomic_or(flag, 1);
}
