// The gradient of roi_align, as a gather. A thread owns some channels of one cell, and takes the
// boxes over it in order. A box is separable, so a bin's share of a cell is two weights' product.
//
// A block is a square of cells. It looks at a box for each thread at a time, and marks those that
// reach it.
//
// Constants: PACKS, those of one thread.

#include "sampling/boxes.h"

#define SIDE 16
#define MARKS (BLOCK / 32)

// Blocks run through the bundles of channels, the columns and rows of squares, and the samples.
typedef struct {
  Divisor bundles, across, down;
  Boxes boxes;
} Sizes;

// The bins that may touch these cells.
INLINE Span bins_over(Boxes b, Box box, int axis, idx first, idx last) {
  const Side side = box.sides[axis];
  const real bins = side.samples > 0 ? (real)b.bins[axis] : 0;
  Span span = reaching(side.low, side.length, bins, (real)first - 1, (real)last + 1, b.bins[axis]);
  span.count = smaller(span.count, span.count ? b.bins[axis] - (idx)span.first : 0);
  return span;
}

INLINE real weight_of(Boxes b, Box box, int axis, idx bin, idx own) {
  const Side side = box.sides[axis];
  const Span span = samples_of(b, side, bin, (real)own - 1, (real)own + 1);
  real weight = 0;
  for (idx turn = 0; turn < span.count; turn++) {
    const real position = position_of(side, bin, span.first + turn, b.size[axis]);
    if (position >= 0) weight += fmax(1 - fabs(position - own), (real)0);
  }
  return over_count(weight, side.samples);
}

INLINE void add_box(real* sums, Boxes b, Box box, GLOBAL const cell* dy, idx left, idx column,
                    idx row) {
  const Span across = bins_over(b, box, 0, column, column), down = bins_over(b, box, 1, row, row);
  for (idx i = 0; across.count && i < down.count; i++) {
    const real upright = weight_of(b, box, 1, (idx)down.first + i, row);
    for (idx j = 0; upright != 0 && j < across.count; j++) {
      const real weight = upright * weight_of(b, box, 0, (idx)across.first + j, column);
      const idx bin = ((idx)down.first + i) * b.bins[0] + (idx)across.first + j;
      if (weight == 0) continue;
      UNROLL for (int pack = 0; pack < PACKS; pack++) {
        const int channel = pack * PACK_SIZE < left ? pack * PACK_SIZE : 0;
        const idx at = bin * b.y.position + channel * b.y.channel;
        const Cells cells = channels_at(dy + at, b.y, left - channel);
        UNROLL for (int k = 0; k < PACK_SIZE; k++)
          sums[pack * PACK_SIZE + k] = fma(widen(cells.at[k]), weight, sums[pack * PACK_SIZE + k]);
      }
    }
  }
}

KERNEL void spread_boxes(ARRAY(cell, dx), ARRAY(const cell, dy), ARRAY(const u8, boxes),
                         ARRAY(const unsigned_idx, ranges), Sizes s) {
  SEEK(cell, dx);
  SEEK(const cell, dy);
  SEEK(const u8, boxes);
  SEEK(const unsigned_idx, ranges);
  SHARED u32 marks[MARKS];
  const Boxes b = s.boxes;
  const int thread = THREAD_IN_BLOCK;
  idx sample = BLOCK_IN_GRID;
  const idx channel = peel(&sample, s.bundles) * PACKS * PACK_SIZE, left = b.channels - channel;
  const idx leftmost = peel(&sample, s.across) * SIDE, top = peel(&sample, s.down) * SIDE;
  const idx column = leftmost + thread % SIDE, row = top + thread / SIDE;
  const bool is_cell = column < b.size[0] && row < b.size[1];
  const idx stop = ranges[2 * sample + 2];
  idx first = b.count - ranges[2 * sample + 1];
  real sums[PACKS * PACK_SIZE] = {0};
  do {
    if (thread < MARKS) marks[thread] = 0;
    BARRIER();
    if (first + thread < stop) {
      const Box box = box_at(b, boxes, first + thread);
      if (box.sample == sample && !box.is_undefined &&
          bins_over(b, box, 0, leftmost, leftmost + SIDE - 1).count &&
          bins_over(b, box, 1, top, top + SIDE - 1).count)
        atomic_or(marks + thread / 32, 1u << thread % 32);
    }
    BARRIER();
    for (int word = 0; is_cell && word < MARKS; word++)
      for (u32 rest = marks[word]; rest; rest &= rest - 1) {
        const idx number = first + 32 * word + popcount(~rest & (rest - 1));
        GLOBAL const cell* own = dy + number * b.y.batch + channel * b.y.channel;
        add_box(sums, b, box_at(b, boxes, number), own, left, column, row);
      }
    BARRIER();
  } while ((first += BLOCK) < stop);
  dx += sample * b.x.batch + (row * b.size[0] + column) * b.x.position + channel * b.x.channel;
  UNROLL for (int pack = 0; pack < PACKS; pack++) {
    Cells cells;
    UNROLL for (int k = 0; k < PACK_SIZE; k++) cells.at[k] = narrow(sums[pack * PACK_SIZE + k]);
    if (is_cell && pack * PACK_SIZE < left)
      put_channels(dx + pack * PACK_SIZE * b.x.channel, b.x, left - pack * PACK_SIZE, cells);
  }
}
