// An array of any strides, seen as a table of rows. Its leading axes number the rows, and the
// trailing ones lie along each row. A thread moves a pack of PACK_SIZE contiguous cells.
//
// Constants: LEAD and TRAIL, how many axes of each kind are left once those that can be are merged.

#include "runtime/cells.h"

typedef struct {
  Divisor size;
  idx stride;
} Step;

// Axes come fastest first. The trailing ones count packs, and all strides are in cells.
typedef struct {
  idx rows;
  Divisor packs;
  Step lead[LEAD], trail[TRAIL];
} Table;

// Threads run along a row's columns, then through the items of their launch, then through layers.
typedef struct {
  Divisor columns, items;
} Order;

DEFINE_PACK(Cells, cell, PACK_SIZE)

// Turns a thread's number into its item, and returns its pack of the row.
INLINE idx peel_pack(idx* thread, Order order) {
  idx layer = *thread;
  const idx column = peel(&layer, order.columns);
  *thread = peel(&layer, order.items);
  return layer * order.columns.value + column;
}

INLINE idx row_offset(Table table, idx row) {
  idx offset = 0;
  UNROLL for (int axis = 0; axis < LEAD - 1; axis++)
    offset += peel(&row, table.lead[axis].size) * table.lead[axis].stride;
  return offset + row * table.lead[LEAD - 1].stride;
}

INLINE idx pack_offset(Table table, idx pack) {
  idx offset = 0;
  UNROLL for (int axis = 0; axis < TRAIL - 1; axis++)
    offset += peel(&pack, table.trail[axis].size) * table.trail[axis].stride;
  return offset + pack * table.trail[TRAIL - 1].stride;
}
