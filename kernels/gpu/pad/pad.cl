// Padding is the copy of copy.h, on bits. A thread has AT_ONCE packs in flight.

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
