// Reads neighbouring cells straight into reals, in as few instructions as can be.
//
// A half is so small that a GPU has only about twenty instructions to spend on each that it moves.

#include "runtime/cells.h"

// If `wanted` is 0, all are `fill`. A `count` that is a power of two is a pack, as in cells.h.
INLINE void read_if(u32 wanted, real* reals, GLOBAL const cell* from, int count, cell fill) {
  const bool is_pack = ALIGNED && !(count & (count - 1));
#if FLOAT_BYTES == 2 || FLOAT_BYTES == 4
  const int together = is_pack ? smaller(count, 16 / FLOAT_BYTES) : 1;
  UNROLL for (int first = 0; first < count; first += together) {
    u32 words[4];
    UNROLL for (int i = 0; i < 4; i++)
      words[i] = FLOAT_BYTES == 4 ? as_uint(widen(fill)) : (u32)fill * (together > 1 ? 0x10001 : 1);
    load_if(wanted, words, from + first, together * FLOAT_BYTES);
    UNROLL for (int i = 0; i < together; i++) {
      const u32 word = words[i * FLOAT_BYTES / 4];
      if (FLOAT_BYTES == 4) reals[first + i] = as_float(word);
      else if (BFLOAT) reals[first + i] = as_float(i % 2 ? word & 0xffff0000 : word << 16);
      else reals[first + i] = widen((cell)(i % 2 ? word >> 16 : word));
    }
  }
#else
  union {
    cell at[32 / sizeof(cell)];
    u32 words[8];
  } pack;
  UNROLL for (int i = 0; i < count; i++) pack.at[i] = fill;
  if (is_pack && count > 1 && count * sizeof(cell) >= 4) {
    if (wanted) load_words(pack.words, from, count * sizeof(cell));
  } else if (wanted) {
    UNROLL for (int i = 0; i < count; i++) pack.at[i] = from[i];
  }
  UNROLL for (int i = 0; i < count; i++) reals[i] = widen(pack.at[i]);
#endif
}
