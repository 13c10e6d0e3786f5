// What all pooling kernels share: the rule of plans/axis.py, and where a thread works.
//
// Arrays are (planes, depth, height, width, channels). A row-major array has one channel.
//
// Constants:
//   KIND           MAX, AVG or LP, and NORM, the p of LP
//   DIVISOR        what AVG divides by: REAL_CELLS, PADDED_CELLS or OVERRIDE
//   IN_HALVES      whether two channels are the low and high half of one integer, for AVG
//   ADAPTIVE, DILATED   whether any axis is adaptive, or dilated
//   RANK           how many of the three axes are real; the others have one cell
//   CHANNELS_LAST  and PACK_SIZE, the channels that one thread takes at once
//   WRITE_Y        whether a forward kernel writes y
//   TRACE_BYTES    the size of the trace, or 0 for none. The trace is what a gradient needs of each
//                  window: for MAX where the maximum was, and for LP a slope and a peak.

#include "runtime/cells.h"

#define MAX 0
#define AVG 1
#define LP 2

#define REAL_CELLS 0
#define PADDED_CELLS 1
#define OVERRIDE 2

#if KIND == LP
typedef struct {
  real slope, peak;
} trace_t;
#elif TRACE_BYTES == 8
typedef i64 trace_t;
#elif TRACE_BYTES == 1
typedef u8 trace_t;
#else
typedef int trace_t;
#endif

typedef struct {
  idx size, count, shift, span, end;
  Divisor scale, step, dilation;
} Axis;

typedef struct {
  idx planes, channels, divisor_override;
  Axis depth, height, width;
} Pooling;

// `pooling` with the fields that the constants fix, so that the compiler can fold them.
INLINE Pooling specialised(Pooling pooling) {
  const Divisor one = {1, 1, 0};
  const Axis one_cell = {1, 1, 0, 1, 0, one, one, one};
  if (RANK < 3) pooling.depth = one_cell;
  if (RANK < 2) pooling.height = one_cell;
  if (!ADAPTIVE) pooling.depth.scale = pooling.height.scale = pooling.width.scale = one;
  if (!DILATED) pooling.depth.dilation = pooling.height.dilation = pooling.width.dilation = one;
  if (!CHANNELS_LAST) pooling.channels = 1;
  return pooling;
}

INLINE idx cell_offset(Pooling p, idx d, idx h, idx w) {
  return (d * p.height.size + h) * p.width.size + w;
}

INLINE idx input_offset(Pooling p, idx plane, idx d, idx h, idx w) {
  return cell_offset(p, plane * p.depth.size + d, h, w) * p.channels;
}

INLINE idx output_offset(Pooling p, idx plane, idx d, idx h, idx w) {
  return (((plane * p.depth.count + d) * p.height.count + h) * p.width.count + w) * p.channels;
}

// How a thread's number splits into its place. Each is a count of threads along that axis.
typedef struct {
  idx threads;
  Divisor packs, columns, rows, slices;
} Grid;

typedef struct {
  idx channel, w, h, d, plane;
} Place;

INLINE Place place_in(Grid grid, idx thread) {
  Place place;
  place.channel = CHANNELS_LAST ? settled(peel(&thread, grid.packs)) * PACK_SIZE : 0;
  place.w = settled(peel(&thread, grid.columns));
  place.h = RANK > 1 ? settled(peel(&thread, grid.rows)) : 0;
  place.d = RANK > 2 ? settled(peel(&thread, grid.slices)) : 0;
  place.plane = settled(thread);
  return place;
}

typedef struct {
  idx first, count;
} Range;

// How many cells lie from `first` to `last`, one dilation apart.
INLINE idx cells_between(Axis axis, idx first, idx last) {
  if (!DILATED) return larger(last - first + 1, 0);
  return last < first ? 0 : divide(last - first, axis.dilation) + 1;
}

// The real cells of an output's window.
INLINE Range window(Axis axis, idx output) {
  const idx low = output * axis.step.value - axis.shift, high = low + axis.span - 1;
  Range range;
  if (ADAPTIVE) range.first = divide(low + axis.scale.value - 1, axis.scale);
  else if (DILATED && low < 0)
    range.first = low + cells_between(axis, low, -1) * axis.dilation.value;
  else range.first = larger(low, 0);
  const idx last = ADAPTIVE ? divide(high, axis.scale) : smaller(high, axis.size - 1);
  range.count = cells_between(axis, range.first, last);
  return range;
}

// Whether an input inside the axis is a cell of this output's window.
INLINE bool covers(Axis axis, idx output, idx input) {
  const idx offset = input * axis.scale.value + axis.shift - output * axis.step.value;
  return within(offset, axis.span) && (!DILATED || modulo(offset, axis.dilation) == 0);
}

// The outputs whose windows span this input. A dilated one may still step over it.
INLINE Range spanning(Axis axis, idx input) {
  const idx offset = input * axis.scale.value + axis.shift;
  Range range;
  range.first = offset < axis.span ? 0 : divide(offset - axis.span, axis.step) + 1;
  range.count = smaller(divide(offset, axis.step) + 1, axis.count) - range.first;
  return range;
}

// The offset of the first real cell in the window `at` this place, or -1 if it has none.
INLINE idx first_cell(Pooling p, Place at) {
  const Range deep = window(p.depth, at.d), tall = window(p.height, at.h);
  const Range wide = window(p.width, at.w);
  const bool empty = deep.count == 0 || tall.count == 0 || wide.count == 0;
  return empty ? -1 : cell_offset(p, deep.first, tall.first, wide.first);
}

// The cell at an offset in a plane. `width` and `height` are those of x.
INLINE Place cell_at(idx offset, Divisor width, Divisor height) {
  Place place = {0, 0, 0, 0, 0};
  place.w = RANK > 1 ? peel(&offset, width) : offset;
  place.h = RANK > 2 ? peel(&offset, height) : RANK > 1 ? offset : 0;
  place.d = RANK > 2 ? offset : 0;
  return place;
}

#if KIND == MAX
// The cell that an entry of a mask names, with a `plane` of -1 unless it is in the window.
INLINE Place winner_at(Pooling p, Place at, trace_t entry, Divisor width, Divisor height) {
  const bool is_cell = (entry >= 0) & (entry < cell_offset(p, p.depth.size, 0, 0));
  Place won = cell_at(is_cell ? (idx)entry : 0, width, height);
  const bool is_deep = RANK < 3 || covers(p.depth, at.d, won.d);
  const bool is_tall = RANK < 2 || covers(p.height, at.h, won.h);
  won.plane = is_cell & is_deep & is_tall & covers(p.width, at.w, won.w) ? at.plane : -1;
  return won;
}
#endif

// This axis's factor in the divisor of an average.
INLINE real divisor(Axis axis, idx output) {
  if (DIVISOR == OVERRIDE) return 1;
  if (DIVISOR == REAL_CELLS) return larger(window(axis, output).count, 1);
  const idx low = output * axis.step.value - axis.shift;
  return larger(cells_between(axis, low, smaller(low + axis.span, axis.size + axis.end) - 1), 1);
}

// The factors of the depth and the height together.
INLINE real row_divisor(Pooling p, idx od, idx oh) {
  return DIVISOR == OVERRIDE ? p.divisor_override : divisor(p.depth, od) * divisor(p.height, oh);
}
