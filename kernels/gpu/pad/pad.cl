// Padding: the copy in copy.h, which moves bits and so serves every dtype. A thread loads AT_ONCE
// packs before it stores any.

#include "pad/copy.h"

typedef struct {
  Copy copy;
} Sizes;

KERNEL void pad(ARRAY(const cell, x), ARRAY(cell, y), Sizes sizes) {
  SEEK(const cell, x);
  SEEK(cell, y);
  Pack packs[AT_ONCE];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    packs[turn] = copied_pack(x, sizes.copy, STRIPED(turn));
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    store_pack(y, sizes.copy, STRIPED(turn), packs[turn]);
}
