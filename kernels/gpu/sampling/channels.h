// Loads and stores of a pack, the channels of one position that a thread takes, in either memory
// order. Also those of coordinates and weights, whose dtype may differ from the data's.
//
// Constants: PACK_SIZE; WHOLE, if the channels fill every pack; WIDE, if a pack's channels also lie
// side by side in x; REGROUPED, if x is channels-last and y is not; REAL_BYTES, the width of the
// float in which positions are computed; and COORDINATES, the coordinates' KIND_.

#include "runtime/cells.h"

#define WIDE_Y (WIDE && !REGROUPED)

#if REAL_BYTES == 8
typedef double place_t;
#else
typedef float place_t;
#endif

// The dtypes that an array of coordinates or weights may have.
#define KIND_float16 0
#define KIND_bfloat16 1
#define KIND_float32 2
#define KIND_float64 2  // float32 and float64 are both read as place_t

INLINE place_t number_in(GLOBAL const u8* array, idx at, int kind) {
  if (kind == KIND_float32) return ((GLOBAL const place_t*)array)[at];
  const u16 bits = ((GLOBAL const u16*)array)[at];
  return kind == KIND_float16 ? half_to_float(bits) : as_float((u32)bits << 16);
}

// Stores a number in an array that has either the data's dtype or place_t.
INLINE void set_number(GLOBAL u8* array, idx at, int kind, real value) {
  if (kind == KIND_float32) ((GLOBAL real*)array)[at] = value;
  else ((GLOBAL cell*)array)[at] = narrow(value);
}

typedef struct {
  idx batch, head, position, channel;
} Strides;

DEFINE_PACK(Cells, cell, PACK_SIZE)

// Loads the pack whose first channel is at `at`. If fewer channels are `left` than a pack has, the
// last one repeats. The index is passed apart from the pointer, because a GPU adds indices in fewer
// steps than pointers.
INLINE Cells channels_at(GLOBAL const cell* array, idx at, Strides strides, idx left,
                         bool is_wide) {
  if (is_wide) return Cells_load(array + at);
  Cells cells;
  UNROLL for (int i = 0; i < PACK_SIZE; i++)
    cells.at[i] = array[at + (WHOLE ? i : smaller(i, left - 1)) * strides.channel];
  return cells;
}

INLINE void put_channels(GLOBAL cell* array, idx at, Strides strides, idx left, bool is_wide,
                         Cells cells) {
  if (is_wide) Cells_store(array + at, cells);
  else UNROLL for (int i = 0; i < PACK_SIZE; i++)
    if (WHOLE || i < left) array[at + i * strides.channel] = cells.at[i];
}

#ifndef INTEGER
// Adds cells * factor to the sums, if `counts`. Otherwise the cells may hold anything, even NaN.
INLINE void add_times(real* sums, Cells cells, real factor, bool counts) {
  UNROLL for (int i = 0; i < PACK_SIZE; i++)
    sums[i] = counts ? fma(widen(cells.at[i]), factor, sums[i]) : sums[i];
}
#endif
