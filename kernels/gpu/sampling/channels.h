// A thread's pack of a position's channels, from arrays of either memory order, and coordinates.
//
// Constants: PACK_SIZE; WHOLE, if the channels fill every pack; WIDE, if a pack also lies side by
// side in x; REGROUPED, if x is channels-last and y is not; REAL_BYTES, of positions; and
// COORDINATES, their kind.

#include "runtime/cells.h"

#define WIDE_Y (WIDE && !REGROUPED)

#if REAL_BYTES == 8
typedef double place_t;
#else
typedef float place_t;
#endif

// An array of coordinates or weights is read through one of these, by its kind.
#define KIND_float16 0
#define KIND_bfloat16 1
#define KIND_float32 2
#define KIND_float64 2  // either is as wide as a position

INLINE place_t number_in(GLOBAL const u8* array, idx at, int kind) {
  if (kind == KIND_float32) return ((GLOBAL const place_t*)array)[at];
  const u16 bits = ((GLOBAL const u16*)array)[at];
  return kind == KIND_float16 ? half_to_float(bits) : as_float((u32)bits << 16);
}

// Its kind is that of the data, or else as wide as a position.
INLINE void set_number(GLOBAL u8* array, idx at, int kind, real value) {
  if (kind == KIND_float32) ((GLOBAL real*)array)[at] = value;
  else ((GLOBAL cell*)array)[at] = narrow(value);
}

typedef struct {
  idx batch, head, position, channel;
} Strides;

DEFINE_PACK(Cells, cell, PACK_SIZE)

// `at` is a pack's first channel, of which so many are `left`. Past them, the last repeats. It is
// apart from the array, because sums of indices take a GPU fewer steps than sums of pointers.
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
// Unless it `counts`, the cells may be anything.
INLINE void add_times(real* sums, Cells cells, real factor, bool counts) {
  UNROLL for (int i = 0; i < PACK_SIZE; i++)
    sums[i] = counts ? fma(widen(cells.at[i]), factor, sums[i]) : sums[i];
}
#endif
