// Reads neighbouring cells straight into reals, in as few instructions as can be.
//
// A half is so small that a GPU has only about twenty instructions to spend on each that it moves.

#include "runtime/cells.h"

INLINE real half_in(u32 word, bool is_high) {
  if (BFLOAT) return as_float(is_high ? word & 0xffff0000 : word << 16);
  return widen((cell)(is_high ? word >> 16 : word));
}

// A bit for each of `count` packs from the place `first` on, set if it lies in an axis of this `size`.
// They are fewer than 32.
INLINE u32 packs_inside(idx first, int count, int pack, idx size) {
  const int begin = smaller((unsigned_idx)larger(-first, 0) / pack, count);
  const int end = smaller((unsigned_idx)larger(size - first, 0) / pack, count);
  return ~0u << begin & ~(~0u << end);
}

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
      reals[first + i] = FLOAT_BYTES == 4 ? as_float(word) : half_in(word, i % 2);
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

#if FLOAT_BYTES == 2
// A line has `count` cells, and a mask of it has one bit for `each` of them. This is a cell's bit.
INLINE u32 bit_for(int at, int count, int each) { return at >= 0 && at < count ? 1u << at / each : 0; }

// The aligned word that lies `at` cells after `from - odd`. Halves that are not `wanted` are unknown.
INLINE u32 pair_at(u32 wanted, GLOBAL const cell* from, int odd, int at, int count, int each,
                   u32 word) {
  u32 has[2];
  UNROLL for (int i = 0; i < 2; i++) {
    const u32 bit = odd ? bit_for(at + i - 1, count, each) : bit_for(at + i, count, each);
    has[i] = each > 1 ? wanted & bit : wanted << odd & bit_for(at + i, count + 1, 1);
  }
#ifdef IS_NVIDIA  // which reads the whole word; that cannot fault if either half is real
  load_if(has[0] | has[1], &word, (GLOBAL const cell*)((size_t)from & ~(size_t)3) + at, 4);
#else
  if (has[0]) word = (word & 0xffff0000) | from[at - odd];
  if (has[1]) word = (word & 0xffff) | (u32)from[at + 1 - odd] << 16;
#endif
  return word;
}

// Reads a line of halves that may start at an odd place, two at a time. A load of one half costs the
// cache as much as a load of two. Cells are `fill` unless it `has_row` and they are `in_row`.
INLINE void read_loose(bool has_row, u32 in_row, real* reals, GLOBAL const cell* from, int count,
                       int each, cell fill) {
  const u32 wanted = has_row ? in_row : 0, fills = (u32)fill * 0x10001;
  const u32 shift = (u32)(size_t)from * 8 & 31, odd = shift >> 4;
  u32 low = pair_at(wanted, from, odd, 0, count, each, fills);
  UNROLL for (int at = 0; at < count; at += 2) {
    const u32 high = pair_at(wanted, from, odd, at + 2, count, each, fills);
    const u32 kept = (in_row & bit_for(at, count, each) ? 0xffff : 0) |
                     (in_row & bit_for(at + 1, count, each) || at + 1 == count ? 0xffff0000 : 0);
    const u32 word = ((u32)(((u64)high << 32 | low) >> shift) & kept) | (fills & ~kept);
    UNROLL for (int i = 0; i < 2 && at + i < count; i++) reals[at + i] = half_in(word, i);
    low = high;
  }
}
#endif
