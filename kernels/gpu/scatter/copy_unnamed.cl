// Copies the rows that no entry names, since reduce_segments.cl writes all the others.
//
// Each of a block's first `rows_each` threads looks for one row among the sorted keys. All then
// copy the rows that were not found.

#include "scatter/rows.h"

typedef struct {
  idx keys, rows_each, from_zero;
  Table table;
} Sizes;

KERNEL void copy_unnamed(ARRAY(const idx, keys), ARRAY(cell, y), ARRAY(const cell, x), Sizes s) {
  SEEK(const idx, keys);
  SEEK(cell, y);
  SEEK(const cell, x);
  SHARED idx unnamed[BLOCK];
  SHARED int count;
  const idx row = (idx)BLOCK_IN_GRID * s.rows_each + THREAD_IN_BLOCK;
  if (THREAD_IN_BLOCK == 0) count = 0;
  BARRIER();
  if (THREAD_IN_BLOCK < s.rows_each && row < s.table.rows) {
    idx low = 0;
    for (idx left = s.keys; left > 1; left -= left / 2)
      if (keys[low + left / 2] <= row) low += left / 2;
    if (keys[low] != row) unnamed[atomic_add(&count, 1)] = row;
  }
  BARRIER();
  const idx packs = count * s.table.packs.value;
  for (idx first = THREAD_IN_BLOCK; first < packs; first += AT_ONCE * BLOCK) {
    idx offsets[AT_ONCE];
    Cells moved[AT_ONCE];
    UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
      idx number = smaller(first + turn * BLOCK, packs - 1);
      offsets[turn] = pack_offset(s.table, peel(&number, s.table.packs));
      offsets[turn] += row_offset(s.table, unnamed[number]);
      moved[turn] = s.from_zero ? Cells_filled(0) : Cells_load(x + offsets[turn]);
    }
    UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
      if (first + turn * BLOCK < packs) Cells_store(y + offsets[turn], moved[turn]);
  }
}
