// The most frequent value in each table of tally.cl. Of tied values, the smallest wins. A block of
// threads takes a table, and leaves it empty for the next launch.

#include "runtime/cells.h"

typedef struct {
  idx first, slot_bits;
} Sizes;

INLINE bool beats(u32 votes, cell value, u32 other_votes, cell other) {
  return votes > other_votes || (votes == other_votes && value < other);
}

KERNEL void winner(ARRAY(const cell, x), ARRAY(cell, y), ARRAY(unsigned_idx, owners),
                   ARRAY(u32, counts), Sizes sizes) {
  SEEK(const cell, x);
  SEEK(cell, y);
  SEEK(unsigned_idx, owners);
  SEEK(u32, counts);
  SHARED u32 all_votes[BLOCK];
  SHARED cell all_best[BLOCK];
  const int thread = THREAD_IN_BLOCK;
  const idx table = BLOCK_IN_GRID, end = (table + 1) << sizes.slot_bits;

  u32 votes = 0;
  cell best = 0;
  for (idx slot = (table << sizes.slot_bits) + thread; slot < end; slot += BLOCK) {
    const u32 own = counts[slot];
    if (!own) continue;
    const cell value = x[owners[slot] - 1];
    if (beats(own, value, votes, best)) votes = own, best = value;
    owners[slot] = counts[slot] = 0;
  }
  for (int left = BLOCK / 2; left > 0; left /= 2) {
    if (thread >= left && thread < 2 * left) all_votes[thread] = votes, all_best[thread] = best;
    BARRIER();
    if (thread < left && beats(all_votes[thread + left], all_best[thread + left], votes, best))
      votes = all_votes[thread + left], best = all_best[thread + left];
  }
  if (thread == 0) y[sizes.first + table] = best;
}
