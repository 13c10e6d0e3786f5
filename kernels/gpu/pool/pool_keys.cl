// A max whose windows overlap much, one axis after the other in shared memory.
//
// Each cell becomes an integer *key*, which holds its value and its place. The largest key names the
// winner, in whatever order keys are compared. A block takes strips of TH rows of the result:
//   1. a thread goes down a column of x, and keeps the largest key for each row of its strip;
//   2. a thread goes along one of those rows, and finds the largest key of TW windows;
//   3. a thread turns a column of those keys back into results, and stores them.
//
// Constants: KH KW SH SW, the window's size and stride. CHANNELS and HELD, a block's channels and
// keys. Every window must hold a real cell.

#include "pool/pool_pivots.h"
#include "pool/pool_values.h"

// A half leaves the lowest 13 bits of a float free, which is room for the place.
#define COLUMN_BITS 8
#define PLACES 0x1fff
#if FLOAT_BYTES == 2
typedef i32 Key;
#define VALUE_SHIFT 0
#else
typedef i64 Key;
#define VALUE_SHIFT 32
#endif
#define VALUE_BITS (FLOAT_BYTES == 2 ? ~PLACES : -1)
#define NAN_BITS (0x7fffffff & VALUE_BITS)
#define NO_KEY ((Key)((u64)1 << (31 + VALUE_SHIFT)))
#define ROWS_READ ((TH - 1) * SH + KH)
#define COLUMNS_READ ((TW - 1) * SW + KW)

// A block has one of the `chunks` of the channels, one of the `pieces` of a row, and `together`
// strips. `read` and `written` are the most columns that a piece has in x and in y.
typedef struct {
  Pooling pooling;
  Grid grid;
  idx strips, together, groups, pitch;
  Divisor chunks, pieces, plane_strips, read, written, held_rows;
} Sizes;

// Makes the bits of floats compare as integers do. It is its own inverse.
INLINE i32 ordered(i32 bits) { return bits ^ (bits >> 31 & NAN_BITS); }

// Of equal values the first wins, so their places count down. Of NaNs the last does.
INLINE Key key_of(cell stored, int place) {
  const real value = widen(stored) + 0.0f;  // so that -0 ties with 0
  const bool is_nan = value != value;
  const u32 bits = is_nan ? NAN_BITS : ordered(as_uint(value));
  return (Key)(((u64)bits << VALUE_SHIFT) + (u32)(is_nan ? place : PLACES - place));
}

INLINE Key higher(Key a, Key b) { return a > b ? a : b; }
DEFINE_SLIDE(Key, higher)

// A thread's column in steps 1 and 3. `h` and `w` count within the block, `top` within the plane.
typedef struct {
  idx channel, w, h, top, plane;
} Column;

INLINE Column column_of(Sizes s, int item, Divisor columns, idx first_strip) {
  idx strip = (u32)item / CHANNELS;
  const idx w = peel(&strip, columns);
  idx plane = first_strip + strip;
  const idx top = peel(&plane, s.plane_strips) * TH;
  const Column column = {(idx)((u32)item % CHANNELS), w, strip * TH, top, plane};
  return column;
}

KERNEL void pool_keys(ARRAY(const cell, x), ARRAY(cell, y), ARRAY(trace_t, trace), Sizes s) {
  SEEK(const cell, x);
  SEEK(cell, y);
  SEEK(trace_t, trace);
  SHARED Key held[HELD] PACK_ALIGNED;
  const Pooling p = specialised(s.pooling);
  idx block = BLOCK_IN_GRID;
  const idx first_channel = CHANNELS_LAST ? peel(&block, s.chunks) * CHANNELS : 0;
  const idx first_output = peel(&block, s.pieces) * s.written.value;
  const idx first_strip = block * s.together, strips = smaller(s.together, s.strips - first_strip);
  const idx left = first_output * SW - p.width.shift, skipped = larger(-left, 0);
  const idx row_cells = p.width.size * p.channels;

  NO_UNROLL for (int i = 4 * THREAD_IN_BLOCK; i < s.held_rows.value * s.pitch; i += 4 * BLOCK)
    UNROLL for (int j = 0; j < 4; j++) held[i + j] = NO_KEY;
  BARRIER();

  NO_UNROLL for (int item = THREAD_IN_BLOCK; item < strips * s.read.value * CHANNELS; item += BLOCK) {
    const Column own = column_of(s, item, s.read, first_strip);
    const idx w = own.w + skipped, channel = first_channel + own.channel;
    if (left + w >= p.width.size || channel >= p.channels || w * CHANNELS >= s.pitch) continue;
    // In place of padding, the nearest row is read again.
    GLOBAL const cell* column = x + (input_offset(p, own.plane, 0, 0, left + w) + channel);
    const idx first = (own.top * SH - p.height.shift) * row_cells;
    const idx last = (p.height.size - 1) * row_cells;
    Key keys[ROWS_READ], maxima[TH];
    UNROLL for (int j = 0; j < ROWS_READ; j++) {
      const idx below = smaller(first + j * row_cells, last);
      keys[j] = key_of(column[j < KH - 1 ? larger(below, 0) : below], j << COLUMN_BITS);
    }
    slide(keys, maxima, TH, SH, KH);
    UNROLL for (int th = 0; th < TH; th++)
      held[(own.h + th) * s.pitch + w * CHANNELS + own.channel] = maxima[th] ^ w;
  }
  BARRIER();

  // Results replace the keys. Rows are taken from left to right, so none that is still needed is lost.
  const int row_items = s.groups * s.held_rows.value * CHANNELS;
  NO_UNROLL for (int begin = 0; begin < row_items; begin += BLOCK) {
    const u32 item = smaller(begin + THREAD_IN_BLOCK, row_items - 1);
    idx group = item / CHANNELS;
    const int row = peel(&group, s.held_rows) * s.pitch + item % CHANNELS;
    Key keys[COLUMNS_READ], maxima[TW];
    const bool is_active = begin + THREAD_IN_BLOCK < row_items;
    if (is_active) {
      UNROLL for (int j = 0; j < COLUMNS_READ; j++)
        keys[j] = held[row + (group * TW * SW + j) * CHANNELS];
      slide(keys, maxima, TW, SW, KW);
    }
    BARRIER();
    if (is_active)
      UNROLL for (int tw = 0; tw < TW; tw++) held[row + (group * TW + tw) * CHANNELS] = maxima[tw];
  }
  BARRIER();

  const int written_items = strips * s.written.value * CHANNELS;
  NO_UNROLL for (int item = THREAD_IN_BLOCK; item < written_items; item += BLOCK) {
    const Column own = column_of(s, item, s.written, first_strip);
    const idx ow = first_output + own.w, channel = first_channel + own.channel;
    if (ow >= p.width.count || channel >= p.channels) continue;
    const idx top = own.top * SH - p.height.shift;
    const idx to = output_offset(p, own.plane, 0, own.top, ow) + channel;
    UNROLL for (int th = 0; th < TH; th++) {
      if (own.top + th >= p.height.count) continue;
      const Key key = held[(own.h + th) * s.pitch + own.w * CHANNELS + own.channel];
      const real value = as_float(ordered((i32)(key >> VALUE_SHIFT) & VALUE_BITS));
      const int place = (int)(value != value ? key : ~key) & PLACES;
      const idx h = smaller(larger(top + (place >> COLUMN_BITS), 0), p.height.size - 1);
      const idx where = cell_offset(p, 0, h, left + (place & ((1 << COLUMN_BITS) - 1)));
      cell result = narrow(value);
      // A key has lost the sign of a zero, and the bits of a NaN.
      if (!(fabs(value) > 0))
        result = narrow(widen(x[input_offset(p, own.plane, 0, 0, where) + channel]));
      if (WRITE_Y) y[to + th * p.width.count * p.channels] = result;
      if (TRACE_BYTES) trace[to + th * p.width.count * p.channels] = where;
    }
  }
}
