// Moves the rows that the targets name between a table and the updates, or their gradient. The
// targets must have no duplicates.
//
// Constants: AT_ONCE; READS, to take the rows from the table; and CLEARS, to leave zeros there.

#include "scatter/rows.h"

typedef struct {
  idx threads;
  Order order;
  Table table, named;
} Sizes;

KERNEL void move_rows(ARRAY(const idx, targets), ARRAY(cell, table), ARRAY(cell, named),
                      Sizes sizes) {
  SEEK(const idx, targets);
  SEEK(cell, table);
  SEEK(cell, named);
  idx offsets[AT_ONCE], own[AT_ONCE];
  bool wins[AT_ONCE];
  Cells moved[AT_ONCE];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    idx entry = smaller(STRIPED(turn), sizes.threads - 1);
    const idx pack = peel_pack(&entry, sizes.order), target = targets[entry];
    wins[turn] = STRIPED(turn) < sizes.threads && target < sizes.table.rows;
    offsets[turn] = row_offset(sizes.table, wins[turn] ? target : 0);
    offsets[turn] += pack_offset(sizes.table, pack);
    own[turn] = row_offset(sizes.named, entry) + pack_offset(sizes.named, pack);
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    moved[turn] = Cells_filled(0);
    if (wins[turn] && (READS || !CLEARS))
      moved[turn] = Cells_load(READS ? table + offsets[turn] : named + own[turn]);
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    if (READS && STRIPED(turn) < sizes.threads) Cells_store(named + own[turn], moved[turn]);
    if ((CLEARS || !READS) && wins[turn])
      Cells_store(table + offsets[turn], CLEARS ? Cells_filled(0) : moved[turn]);
  }
}
