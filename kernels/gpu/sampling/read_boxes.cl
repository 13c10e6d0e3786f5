// A block takes some channels of one box. A thread sums a bin's samples for a pack of them.
//
// Constants: INTERLEAVED, if the channels lie side by side.
//
// Where a bin has many samples in the plane, several threads take its rows in turn, and their sums
// are then added in a fixed order. So a box of any size is quick.

#include "sampling/boxes.h"

#define FEW_SAMPLES 128  // for one thread

typedef struct {
  Divisor blocks, packs_each, bins, columns;  // a box has so many blocks, with so many packs each
  Boxes boxes;
} Sizes;

INLINE void add_row(real* sums, Boxes b, Box box, GLOBAL const cell* x, idx left, real down,
                    idx column) {
  const Span span = samples_of(b, box.sides[0], column, -1, (real)b.size[0]);
  for (idx turn = 0; turn < span.count; turn++) {
    const real across = position_of(box.sides[0], column, span.first + turn, b.size[0]);
    if (across < 0) continue;
    const idx top = smaller((idx)down, b.size[1] - 1), first = smaller((idx)across, b.size[0] - 1);
    UNROLL for (int corner = 0; corner < 4; corner++) {
      const real below = down - top, beside = across - first;
      const real weight = (corner / 2 ? below : 1 - below) * (corner % 2 ? beside : 1 - beside);
      const idx own = smaller(top + corner / 2, b.size[1] - 1) * b.size[0] +
                      smaller(first + corner % 2, b.size[0] - 1);
      GLOBAL const cell* from = x + own * b.x.position;
      const Cells cells = weight == 0 ? Cells_filled(0) : channels_at(from, b.x, left);
      UNROLL for (int i = 0; i < PACK_SIZE; i++) sums[i] = fma(widen(cells.at[i]), weight, sums[i]);
    }
  }
}

KERNEL void read_boxes(ARRAY(cell, y), ARRAY(const cell, x), ARRAY(const u8, boxes), Sizes s) {
  SEEK(cell, y);
  SEEK(const cell, x);
  SEEK(const u8, boxes);
  SHARED real parts[PACK_SIZE][BLOCK];
  const Boxes b = s.boxes;
  const int thread = THREAD_IN_BLOCK;
  idx number = BLOCK_IN_GRID;
  const idx first_pack = peel(&number, s.blocks) * s.packs_each.value;
  const Box box = box_at(b, boxes, number);
  const bool reads = box.sample >= 0 && !box.is_undefined;
  const real rows = fmin(box.sides[1].samples, (real)b.size[1]);
  const real in_reach = rows * fmin(box.sides[0].samples, (real)b.size[0]);
  int ways = 1;
  while (reads && ways < BLOCK && ways < rows && in_reach > FEW_SAMPLES * ways) ways *= 2;
  const int way = thread & (ways - 1), each = BLOCK / ways;
  const idx items = s.bins.value * s.packs_each.value;
  idx first = 0;
  do {
    const idx item = first + thread / ways;
    idx bin = item, pack = item;
    if (INTERLEAVED) pack = peel(&bin, s.packs_each);
    else bin = peel(&pack, s.bins);
    idx row = bin;
    const idx column = peel(&row, s.columns), channel = (first_pack + pack) * PACK_SIZE;
    const bool is_due = item < items && channel < b.channels;
    real sums[PACK_SIZE] = {0};
    const Span span = samples_of(b, box.sides[1], row, -1, (real)b.size[1]);
    for (idx turn = way; reads && is_due && turn < span.count; turn += ways) {
      const real down = position_of(box.sides[1], row, span.first + turn, b.size[1]);
      GLOBAL const cell* planes = x + box.sample * b.x.batch + channel * b.x.channel;
      real line[PACK_SIZE] = {0};  // a sum of its own, so that long ones stay exact
      if (down >= 0) add_row(line, b, box, planes, b.channels - channel, down, column);
      UNROLL for (int i = 0; i < PACK_SIZE; i++) sums[i] += line[i];
    }
    UNROLL for (int i = 0; i < PACK_SIZE; i++)
      if (way) parts[i][thread] = sums[i];
    BARRIER();
    if (is_due && !way) {
      Cells cells;
      UNROLL for (int i = 0; i < PACK_SIZE; i++) {
        for (int other = 1; other < ways; other++) sums[i] += parts[i][thread + other];
        UNROLL for (int axis = 0; axis < 2; axis++)
          sums[i] = over_count(sums[i], fmax(box.sides[axis].samples, (real)1));
        cells.at[i] = narrow(box.is_undefined && box.sample >= 0 ? NAN : sums[i]);
      }
      const idx at = number * b.y.batch + bin * b.y.position + channel * b.y.channel;
      put_channels(y + at, b.y, b.channels - channel, cells);
    }
    BARRIER();
  } while ((first += each) < items);
}
