// What the two kernels for small windows share. Their windows are compiled in, so that every loop
// unrolls and a thread's whole tile stays in registers.
//
// Constants:
//   KD KH KW, SD SH SW, DD DH DW, PD PH PW   kernel size, stride, dilation and leading padding
//   TH TW                                    the rows and columns that one thread writes
//   WALKED        the slices of the result that a thread makes in turn. If they are several, SD is 1,
//                 and they share each slice that the thread has reduced.
//   READ_COLUMNS, WRITE_COLUMNS              columns in one wide access; 1 with channels last
//   LOOSE         whether a line is a run of halves, to `read_loose` if its packs are not aligned
//   TAP_TRACE     whether the trace of MAX is the tap's number in its window, which fits a byte,
//                 and not the cell's offset in its plane

#include "pool/pool_values.h"
#include "primitives/ahead.h"
#include "primitives/reading.h"
#include "primitives/staging.h"

#define SPAN_D (DD * (KD - 1) + 1)
#define SPAN_H (DH * (KH - 1) + 1)
#define SPAN_W (DW * (KW - 1) + 1)

#define READ_PACK (READ_COLUMNS * PACK_SIZE)
#define WRITE_PACK (WRITE_COLUMNS * PACK_SIZE)
#define PUT_CELLS (PACK_SIZE == 3 ? 1 : WRITE_PACK)

// The slices of the result that are under way at once.
#define RING (WALKED > 1 ? SPAN_D : 1)
#define SLOTS (TW * PACK_SIZE)

typedef struct {
  Ahead ahead;
  Pooling pooling;
  Grid grid;
  Staging staging;
} Sizes;

DEFINE_FLUSH(flush_cells, cell)

INLINE Axis with_constants(Axis axis, int span, int stride, int begin) {
  axis.span = span;
  axis.step.value = stride;
  axis.shift = begin;
  return axis;
}

INLINE Pooling with_window(Pooling pooling) {
  pooling = specialised(pooling);
  pooling.depth = with_constants(pooling.depth, SPAN_D, SD, PD);
  pooling.height = with_constants(pooling.height, SPAN_H, SH, PH);
  pooling.width = with_constants(pooling.width, SPAN_W, SW, PW);
  return pooling;
}

// Whether a cell this far from the start of a window is one of its taps.
INLINE bool is_tap(int distance, int span, int dilation) {
  return distance >= 0 && distance < span && distance % dilation == 0;
}

// Reads a line of `packs`. Those that are not `in_row` are `fill`, and so are all unless it `has_row`.
INLINE void read_line(bool has_row, u32 in_row, real* line, GLOBAL const cell* start, int packs,
                      idx channels, cell fill) {
#if LOOSE
  if (!ALIGNED || READ_PACK % 2) {
    read_loose(has_row, in_row, line, start, packs * READ_PACK, READ_PACK, fill);
    return;
  }
#endif
  const u32 inside = has_row ? in_row : 0;
  UNROLL for (int pack = 0; pack < packs; pack++) {
    GLOBAL const cell* from = start + (i64)(pack * READ_COLUMNS) * channels;
    read_if(inside & 1 << pack, line + pack * READ_PACK, from, READ_PACK, fill);
  }
}

// A tile's results along one axis, and the items that each is folded from. Going forward those are
// the cells of its window. Going BACKWARD they are the outputs whose windows hold its cell, and the
// first cell lies `lead` into the first item's window. That `is_known` if it is a constant.
typedef struct {
  int count, stride, span, dilation, lead;
  bool is_known;
} Line;

INLINE int first_item(Line line, int i) {
  return BACKWARD ? CEIL_DIV(i + line.lead - line.span + 1, line.stride) : i * line.stride;
}

INLINE int last_item(Line line, int i) {
  return BACKWARD ? FLOOR_DIV(i + line.lead, line.stride) : i * line.stride + line.span - 1;
}

INLINE bool has_item(Line line, int i, int item) {
  const int into = BACKWARD ? i + line.lead - item * line.stride : item - i * line.stride;
  return is_tap(into, line.span, line.dilation);
}

// If all results have the last one's first item, that is the pivot. Each is then the items before
// the pivot and those from it on, and both come from running results. With no pivot it is -1.
INLINE int pivot_of(Line line) {
  const int first = first_item(line, line.count - 1);
  return line.is_known && line.dilation == 1 && first <= last_item(line, 0) ? first : -1;
}

// Items are taken from the pivot backward, and then from it forward.
INLINE int item_for(Line line, int step) {
  return step < pivot_of(line) ? pivot_of(line) - 1 - step : step;
}

// Folds the part of one item into its results, which lie `apart`. The first part replaces a result.
// In the gradient of AVG, the part's note is a factor that its value has yet to be multiplied by.
INLINE void take(Line line, int step, Partial part, Partial* running, Partial* results, int apart) {
  const int pivot = pivot_of(line), item = item_for(line, step);
  const bool starts = pivot < 0 || step == 0 || step == pivot;
#if BACKWARD && KIND == AVG
  *running = partial(starts ? part.value * part.note : fma(part.value, part.note, running->value), 0);
#else
  *running = starts ? part : step < pivot ? fold(part, *running) : fold(*running, part);
#endif
  UNROLL for (int i = 0; i < line.count; i++) {
    const int first = first_item(line, i), end = step < pivot ? first : last_item(line, i);
    if (pivot < 0 ? !has_item(line, i, item) : item != end) continue;
    const bool is_first = pivot < 0 ? line.is_known && item == first : step < pivot || first == pivot;
    results[i * apart] = is_first ? *running : fold(results[i * apart], *running);
  }
}

// The tiles of the slices that are under way. `at[j]` is j after the one that is being finished.
typedef struct {
  Partial at[RING][TH * SLOTS];
} Ring;

// Moves on by so many slices. The new tiles start as `empty`.
INLINE void advance(Ring* ring, int slices, Partial empty) {
  UNROLL for (int j = 0; j < RING; j++)
    UNROLL for (int i = 0; i < TH * SLOTS; i++)
      ring->at[j][i] = j + slices < RING ? ring->at[j + slices][i] : empty;
}

// A note says where a cell is. That of a sum of positions is the sum of their notes.
INLINE idx note_of(Pooling p, idx d, idx h, idx w) {
  if (TAP_TRACE) return (d * DH * KH + h * DD) * DW * KW + w * DD * DH;
  return cell_offset(p, d, h, w);
}

// A TAP_TRACE, from the note of a cell's distance to the start of its window.
INLINE idx tap_of(idx note) { return note / (DD * DH * DW); }
