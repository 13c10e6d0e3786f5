// Nearest resizing along any axes. A thread writes one aligned pack of the flat result, which may
// cross rows. The table `rows` gives where each row's source starts, and `columns` where each
// pixel's source lies in that row.
//
// Constants: those of cells.h, PACK_SIZE, and WHOLE_PACKS if a pixel is made of such packs.

#include "runtime/cells.h"

DEFINE_PACK(Cells, cell, PACK_SIZE)

typedef struct {
  Divisor pixel, width;
  idx cells;
} Sizes;

KERNEL void pick(ARRAY(const cell, x), ARRAY(cell, y), ARRAY(const idx, rows),
                 ARRAY(const idx, columns), Sizes sizes) {
  SEEK(const cell, x);
  SEEK(cell, y);
  SEEK(const idx, rows);
  SEEK(const idx, columns);
  const idx start = THREAD_IN_GRID * PACK_SIZE, count = sizes.cells - start;
  if (count <= 0) return;
  idx row = start, channel = peel(&row, sizes.pixel), column = peel(&row, sizes.width);
  idx row_start = rows[row], from = row_start + columns[column];
  if (WHOLE_PACKS) {
    Cells_store(y + start, Cells_load(x + (from + channel)));
    return;
  }
  Cells pack;
  UNROLL for (int i = 0; i < PACK_SIZE; i++) {
    pack.at[i] = x[from + channel];
    if (i + 1 < count && ++channel == sizes.pixel.value) {
      if (++column == sizes.width.value) column = 0, row_start = rows[++row];
      channel = 0, from = row_start + columns[column];
    }
  }
  if (count >= PACK_SIZE) Cells_store(y + start, pack);
  else UNROLL for (int i = 0; i < PACK_SIZE; i++) if (i < count) y[start + i] = pack.at[i];
}
