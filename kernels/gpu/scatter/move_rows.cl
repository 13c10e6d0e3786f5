// Moves the rows that the targets name between a table and a dense array, one row for each entry.
//
// Constants: AT_ONCE; READS, for a gather; and CLEARS, to leave zeros in those rows. To write or
// clear, the targets must have no duplicates.

#include "scatter/rows.h"

typedef struct {
  idx threads;
  Table table;
} Sizes;

KERNEL void move_rows(ARRAY(const idx, targets), ARRAY(cell, table), ARRAY(cell, dense),
                      Sizes sizes) {
  SEEK(const idx, targets);
  SEEK(cell, table);
  SEEK(cell, dense);
  idx offsets[AT_ONCE];
  bool named[AT_ONCE];
  Cells moved[AT_ONCE];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    idx entry = smaller(STRIPED(turn), sizes.threads - 1);
    const idx pack = peel(&entry, sizes.table.packs), target = targets[entry];
    named[turn] = STRIPED(turn) < sizes.threads && target < sizes.table.rows;
    offsets[turn] = row_offset(sizes.table, named[turn] ? target : 0);
    offsets[turn] += pack_offset(sizes.table, pack);
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    moved[turn] = Cells_filled(0);
    if (named[turn] && (READS || !CLEARS))
      moved[turn] = Cells_load(READS ? table + offsets[turn] : dense + STRIPED(turn) * PACK_SIZE);
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    if (READS && STRIPED(turn) < sizes.threads)
      Cells_store(dense + STRIPED(turn) * PACK_SIZE, moved[turn]);
    if ((CLEARS || !READS) && named[turn])
      Cells_store(table + offsets[turn], CLEARS ? Cells_filled(0) : moved[turn]);
  }
}
