// Turns each entry of an index into its target: the number of a row. A stray entry gets the count
// of rows, which sorts last and which every kernel skips. So does the padding.
//
// Constants: AT_ONCE. With no room for targets, it only checks.

#include "scatter/links.h"

typedef struct {
  idx entries, room, rows;
  Links links;
} Sizes;

KERNEL void locate(ARRAY(const ENTRY, index), ARRAY(idx, targets), ARRAY(u32, flag), Sizes sizes) {
  SEEK(const ENTRY, index);
  SEEK(idx, targets);
  SEEK(u32, flag);
  idx found[AT_ONCE];
  bool has_strays = false;
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    const Link link = followed(sizes.links, index, smaller(STRIPED(turn), sizes.entries - 1));
    found[turn] = link.is_stray || STRIPED(turn) >= sizes.entries ? sizes.rows : link.table;
    has_strays |= link.is_stray;
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    if (STRIPED(turn) < sizes.room) targets[STRIPED(turn)] = found[turn];
  report(sizes.links, flag, has_strays);
}
