// Fills a dense result from a table of any strides, with zeros for a stray entry.
//
// Constants: AT_ONCE, and PACK_SIZE: the cells that lie side by side in both and share an entry.

#include "runtime/cells.h"
#include "scatter/links.h"

typedef struct {
  idx packs;
  Links links;
} Sizes;

DEFINE_PACK(Cells, cell, PACK_SIZE)

KERNEL void gather(ARRAY(cell, y), ARRAY(const cell, x), ARRAY(const ENTRY, index),
                   ARRAY(u32, flag), Sizes sizes) {
  SEEK(cell, y);
  SEEK(const cell, x);
  SEEK(const ENTRY, index);
  SEEK(u32, flag);
  Link links[AT_ONCE];
  Cells moved[AT_ONCE];
  bool has_strays = false;
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    links[turn] = followed(sizes.links, index, smaller(STRIPED(turn), sizes.packs - 1));
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    moved[turn] = Cells_load(x + (links[turn].is_stray ? 0 : links[turn].table));
    has_strays |= links[turn].is_stray;
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    if (links[turn].is_stray) moved[turn] = Cells_filled(0);
    if (STRIPED(turn) < sizes.packs) Cells_store(y + STRIPED(turn) * PACK_SIZE, moved[turn]);
  }
  report(sizes.links, flag, has_strays);
}
