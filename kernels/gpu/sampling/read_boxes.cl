// roi_align. A box's bins are cut into rectangles, called panes. A block takes some channels of one
// pane, and a thread takes one bin for a pack of channels.
//
// A cell's weight is a product of one weight for each axis. So the block first lists each bin's
// taps (cells with their weights) along each axis: two for each sample, or one for each cell under
// the bin if that is fewer.
//
// Where a bin has many taps, several threads take its rows in turn, and their sums are then added
// in a fixed order. So a box of any size is quick.
//
// Constants: INTERLEAVED, if the channels lie side by side.

#include "sampling/boxes.h"

#define FEW_TAPS 256  // for one thread
#define LISTED 1024   // the most taps in the list; an axis that does not fit is worked out anew
#define TOGETHER 4    // taps, whose loads are in flight at once

// Blocks are numbered by pane, then by box, and only then by channel. So the blocks that run
// together read few planes, which stay in the cache.
typedef struct {
  Divisor panes[2], pane[2], area;  // a box's panes; a pane's bins, by axis and in all
  Divisor count, packs_each;        // the boxes; the packs of a block
  Boxes boxes;
} Sizes;

typedef struct {
  idx offset;
  real weight;
} Tap;

// Every bin has `count` taps. If they `are_cells`, the first is at `lead` from the bin's start.
typedef struct {
  Side side;
  idx size, stride, count;
  real lead;
  bool are_cells;
} Axis;

INLINE Axis axis_of(Boxes b, Box box, int number) {
  const Side side = box.sides[number];
  Axis axis = {side, b.size[number], (number ? b.size[0] : 1) * b.x.position};
  const real rounding = (fabs(side.low) + fabs(side.length) * b.bins[number]) * 0x1p-20f;
  const real step = over_count(fabs(side.length), fmax(side.samples, (real)1));
  const real cells = fmin(ceil(fabs(side.length) - step + 2 * rounding) + 2, (real)axis.size);
  axis.lead = fmin(side.length, (real)0) + step / 2 - rounding;
  axis.are_cells = cells < 2 * side.samples;
  const real count = axis.are_cells ? cells : 2 * fmax(side.samples, (real)0);
  axis.count = smaller((idx)count, axis.size);
  if (box.sample < 0 || box.is_undefined) axis.count = 0;
  return axis;
}

INLINE Tap tap_of(Boxes b, Axis axis, idx bin, idx turn) {
  Tap tap;
  if (axis.are_cells) {
    const real start = axis.side.low + bin * axis.side.length + axis.lead;
    const idx first = (idx)fmin(fmax(start, (real)0), (real)axis.size);
    tap.offset = smaller(first, axis.size - axis.count) + turn;
    tap.weight = weight_of(b, axis.side, axis.size, bin, tap.offset);
  } else {
    const real position = position_of(axis.side, bin, (real)(turn / 2), axis.size);
    const idx first = smaller((idx)fmax(position, (real)0), axis.size - 1);
    const real share = turn % 2 ? position - first : 1 - (position - first);
    tap.offset = smaller(first + turn % 2, axis.size - 1);
    tap.weight = position < 0 ? 0 : over_count(share, axis.side.samples);
  }
  tap.offset *= axis.stride;
  return tap;
}

// The number of taps of `bins` bins, or 0 if they do not all fit in `room`.
INLINE int listed_of(Axis axis, idx bins, int room) {
  return axis.count <= room && axis.count * bins <= room ? (int)(axis.count * bins) : 0;
}

// Whether a bin may touch the plane. Most bins of a huge box do not.
INLINE bool is_near(Boxes b, Axis axis, idx bin) {
  return samples_of(b, axis.side, bin, -1, (real)axis.size).count > 0;
}

// A cell with no weight does not count, as it may be infinite.
INLINE void add_listed(real* sums, Boxes b, GLOBAL const cell* x, idx origin, idx left,
                       IN_SHARED const Tap* taps, int count) {
  NO_UNROLL for (int first = 0; first < count; first += TOGETHER) {
    Tap own[TOGETHER];
    Cells cells[TOGETHER];
    UNROLL for (int turn = 0; turn < TOGETHER; turn++) {
      own[turn] = taps[min(first + turn, count - 1)];
      cells[turn] = channels_at(x, origin + own[turn].offset, b.x, left, WIDE);
    }
    UNROLL for (int turn = 0; turn < TOGETHER; turn++)
      add_times(sums, cells[turn], own[turn].weight, first + turn < count && own[turn].weight != 0);
  }
}

KERNEL void read_boxes(ARRAY(cell, y), ARRAY(const cell, x), ARRAY(const u8, boxes), Sizes s) {
  SEEK(cell, y);
  SEEK(const cell, x);
  SEEK(const u8, boxes);
  SHARED real parts[BLOCK];
  SHARED Tap taps[LISTED];
  const Boxes b = s.boxes;
  const int thread = THREAD_IN_BLOCK;
  idx first_pack = BLOCK_IN_GRID;
  const idx first_column = peel(&first_pack, s.panes[0]) * s.pane[0].value;
  const idx first_row = peel(&first_pack, s.panes[1]) * s.pane[1].value;
  const idx number = peel(&first_pack, s.count);
  first_pack *= s.packs_each.value;
  const Box box = box_at(b, boxes, number);
  const Axis across = axis_of(b, box, 0), down = axis_of(b, box, 1);
  // The columns' taps come first, since they are used the most.
  const int of_columns = listed_of(across, s.pane[0].value, LISTED);
  const int of_rows = listed_of(down, s.pane[1].value, LISTED - of_columns);
  for (int at = thread; at < of_columns + of_rows; at += BLOCK) {
    const bool is_row = at >= of_columns;
    const Axis own = is_row ? down : across;
    const int place = is_row ? at - of_columns : at, count = (int)own.count;
    taps[at] = tap_of(b, own, (is_row ? first_row : first_column) + place / count, place % count);
  }
  int way_bits = 0;
  while (1 << way_bits < smaller(BLOCK, down.count) &&
         (real)down.count * across.count > FEW_TAPS << way_bits)
    way_bits++;
  const int ways = 1 << way_bits, way = thread & (ways - 1);
  const idx items = s.area.value * s.packs_each.value;
  BARRIER();
  idx first = 0;
  do {
    const idx item = first + (thread >> way_bits);
    idx below = item, pack = item;
    if (INTERLEAVED) pack = peel(&below, s.packs_each);
    else below = peel(&pack, s.area);
    const idx beside = peel(&below, s.pane[0]);
    const idx column = first_column + beside, row = first_row + below;
    const idx channel = (first_pack + pack) * PACK_SIZE, left = b.channels - channel;
    const bool is_due = item < items && left > 0 && column < b.bins[0] && row < b.bins[1];
    const bool may_read =
        (of_columns && of_rows) || (is_near(b, across, column) && is_near(b, down, row));
    real sums[PACK_SIZE] = {0};
    for (idx turn = way; is_due && may_read && turn < down.count; turn += ways) {
      const Tap upright =
          of_rows ? taps[of_columns + below * down.count + turn] : tap_of(b, down, row, turn);
      if (upright.weight == 0) continue;
      const idx from = box.sample * b.x.batch + channel * b.x.channel + upright.offset;
      real line[PACK_SIZE] = {0};
      if (of_columns)
        add_listed(line, b, x, from, left, taps + beside * across.count, across.count);
      else NO_UNROLL for (idx along = 0; along < across.count; along++) {
        const Tap tap = tap_of(b, across, column, along);
        const Cells cells = channels_at(x, from + tap.offset, b.x, left, WIDE);
        add_times(line, cells, tap.weight, tap.weight != 0);
      }
      UNROLL for (int i = 0; i < PACK_SIZE; i++) sums[i] = fma(line[i], upright.weight, sums[i]);
    }
    if (ways > 1) UNROLL for (int i = 0; i < PACK_SIZE; i++) {
      parts[thread] = sums[i];
      BARRIER();
      NO_UNROLL for (int other = 1; !way && other < ways; other++) sums[i] += parts[thread + other];
      BARRIER();
    }
    Cells cells;
    UNROLL for (int i = 0; i < PACK_SIZE; i++)
      cells.at[i] = narrow(box.is_undefined && box.sample >= 0 ? NAN : sums[i]);
    const idx at = number * b.y.batch + (row * b.bins[0] + column) * b.y.position;
    if (is_due && !way) put_channels(y, at + channel * b.y.channel, b.y, left, WIDE, cells);
  } while ((first += BLOCK >> way_bits) < items);
}
