// A thread's pack of a position's channels, from arrays of either memory order, and coordinates.
//
// Constants: PACK_SIZE; WIDE, if a pack lies side by side and is whole; REAL_BYTES, of
// positions; and COORDINATES, their kind.

#include "runtime/cells.h"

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

// `from` is at a pack's first channel, of which so many are `left`. Past them, the last repeats.
INLINE Cells channels_at(GLOBAL const cell* from, Strides strides, idx left) {
  if (WIDE) return Cells_load(from);
  Cells cells;
  UNROLL for (int i = 0; i < PACK_SIZE; i++)
    cells.at[i] = from[smaller(i, left - 1) * strides.channel];
  return cells;
}

INLINE void put_channels(GLOBAL cell* to, Strides strides, idx left, Cells cells) {
  if (WIDE) Cells_store(to, cells);
  else UNROLL for (int i = 0; i < PACK_SIZE; i++)
    if (i < left) to[i * strides.channel] = cells.at[i];
}
