// The gradient of roi_align, as a gather. A block makes a square of cells of dx, and takes the
// boxes that cover it in order. A thread owns a pack of channels of ROWS cells, one below another.
//
// A box is cut into panes of up to PANE bins a side. Each thread tests one pane, and the block
// lists those that reach its square. Then, for a few panes at a time, it works out each bin's
// weight in each row and column of the square. A weight is a product of one for each axis, so a
// thread sums a row of bins only once for all its cells.
//
// Constants: ROWS, PANE, and INTERLEAVED, if the channels lie side by side.

#include "sampling/boxes.h"

#define SIDE 16
#define PLACES (SIDE * SIDE / ROWS)  // the threads that share a pack
#define PACKS (BLOCK / PLACES)
#define MARKS (BLOCK / 32)
#define WEIGHED (BLOCK / (2 * SIDE))  // panes at once, with a thread for each row and column

// Blocks are numbered by bundle of channels, then by column and row of squares, then by sample.
typedef struct {
  Divisor bundles, across, down, panes[2];
  Boxes boxes;
} Sizes;

typedef struct {
  idx box, first[2];  // its first bins
} Pane;

// For each axis and each cell along it: the bins' weights, and a bit for each that is not 0.
typedef struct {
  real weights[2][PANE][SIDE];
  u32 bins[2][SIDE];
  idx origin;  // in dy
} Weighed;

INLINE int lowest_bit(u32 bits) { return popcount(~bits & (bits - 1)); }

INLINE Pane pane_of(Sizes s, idx number) {
  Pane pane;
  UNROLL for (int axis = 0; axis < 2; axis++)
    pane.first[axis] = peel(&number, s.panes[axis]) * PANE;
  pane.box = number;
  return pane;
}

// The bins of a pane that may touch the cells `first` to `last`, counted from the pane's `start`.
INLINE Span bins_over(Side side, idx bins, idx start, idx first, idx last) {
  const real count = side.samples > 0 ? (real)bins : 0;
  const Span all = reaching(side.low, side.length, count, (real)first - 1, (real)last + 1, bins);
  const idx from = all.count ? (idx)all.first : 0, stop = smaller(from + all.count, bins) - start;
  const Span own = {(real)larger(from - start, 0), smaller(stop, PANE) - larger(from - start, 0)};
  return own;
}

INLINE bool reaches(Boxes b, Box box, Pane pane, const idx* corner) {
  bool is_over = !box.is_undefined;
  UNROLL for (int axis = 0; axis < 2; axis++) {
    const idx first = corner[axis], last = first + SIDE - 1;
    is_over &= bins_over(box.sides[axis], b.bins[axis], pane.first[axis], first, last).count > 0;
  }
  return is_over;
}

INLINE void weigh(IN_SHARED Weighed* weighed, Boxes b, Box box, Pane pane, const idx* corner) {
  const int place = THREAD_IN_BLOCK % SIDE, axis = THREAD_IN_BLOCK / SIDE % 2;
  const Side side = axis ? box.sides[1] : box.sides[0];
  const idx own = (axis ? corner[1] : corner[0]) + place, size = axis ? b.size[1] : b.size[0];
  const idx start = axis ? pane.first[1] : pane.first[0];
  const Span span = bins_over(side, axis ? b.bins[1] : b.bins[0], start, own, own);
  u32 bins = 0;
  UNROLL for (int bin = 0; bin < PANE; bin++) weighed->weights[axis][bin][place] = 0;
  for (int turn = 0; own < size && turn < span.count; turn++) {
    const int bin = (int)span.first + turn;
    const real weight = weight_of(b, side, size, start + bin, own);
    weighed->weights[axis][bin][place] = weight, bins |= (u32)(weight != 0) << bin;
  }
  weighed->bins[axis][place] = bins;
  if (!axis && !place)
    weighed->origin = pane.box * b.y.batch + (pane.first[1] * b.bins[0] + start) * b.y.position;
}

// A bin with a weight of 0 is left out, because its dy may be infinite.
INLINE void add_pane(real sums[ROWS][PACK_SIZE], Boxes b, IN_SHARED const Weighed* weighed,
                     GLOBAL const cell* dy, idx channel, int column, int top) {
  const idx left = b.channels - channel;
  const u32 columns = weighed->bins[0][column];
  u32 rows = 0;
  UNROLL for (int row = 0; row < ROWS; row++) rows |= weighed->bins[1][top + row];
  for (; columns && rows; rows &= rows - 1) {
    const int down = lowest_bit(rows);
    const idx from = weighed->origin + down * b.bins[0] * b.y.position + channel * b.y.channel;
    real line[PACK_SIZE] = {0};
    u32 rest = columns;
    do {  // two bins at a time, so that more loads are in flight
      const u32 later = rest & (rest - 1);
      const int bins[2] = {lowest_bit(rest), lowest_bit(later ? later : rest)};
      Cells cells[2];
      UNROLL for (int turn = 0; turn < 2; turn++)
        cells[turn] = channels_at(dy, from + bins[turn] * b.y.position, b.y, left, WIDE);
      UNROLL for (int turn = 0; turn < 2; turn++, rest &= rest - 1)
        add_times(line, cells[turn], weighed->weights[0][bins[turn]][column], !turn || rest);
    } while (rest);
    UNROLL for (int row = 0; row < ROWS; row++) {
      const real weight = weighed->weights[1][down][top + row];
      UNROLL for (int i = 0; i < PACK_SIZE; i++)
        if (weight != 0) sums[row][i] = fma(line[i], weight, sums[row][i]);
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
  SHARED idx listed[BLOCK];
  SHARED Weighed weighed[WEIGHED];
  const Boxes b = s.boxes;
  const int thread = THREAD_IN_BLOCK, place = INTERLEAVED ? thread / PACKS : thread % PLACES;
  const int pack = INTERLEAVED ? thread % PACKS : thread / PLACES;
  const int column = place % SIDE, top = place / SIDE * ROWS;
  idx sample = BLOCK_IN_GRID, corner[2];
  const idx channel = (peel(&sample, s.bundles) * PACKS + pack) * PACK_SIZE;
  corner[0] = peel(&sample, s.across) * SIDE, corner[1] = peel(&sample, s.down) * SIDE;
  const idx left = b.channels - channel, panes = s.panes[0].value * s.panes[1].value;
  const idx stop = ranges[2 * sample + 2] * panes;
  idx first = (b.count - ranges[2 * sample + 1]) * panes;
  real sums[ROWS][PACK_SIZE] = {{0}};
  do {
    if (thread < MARKS) marks[thread] = 0;
    BARRIER();
    bool is_over = first + thread < stop;
    if (is_over) {
      const Pane pane = pane_of(s, first + thread);
      const Box box = box_at(b, boxes, pane.box);
      is_over = box.sample == sample && reaches(b, box, pane, corner);
    }
    if (is_over) atomic_or(marks + thread / 32, 1u << thread % 32);
    BARRIER();
    int count = 0, rank = popcount(marks[thread / 32] & ((1u << thread % 32) - 1)), done = 0;
    UNROLL for (int word = 0; word < MARKS; word++) {
      if (word == thread / 32) rank += count;
      count += popcount(marks[word]);
    }
    if (is_over) listed[rank] = first + thread;
    do {
      BARRIER();
      const int own = thread / (2 * SIDE);
      if (done + own < count) {
        const Pane pane = pane_of(s, listed[done + own]);
        weigh(weighed + own, b, box_at(b, boxes, pane.box), pane, corner);
      }
      BARRIER();
      for (int turn = 0; left > 0 && turn < min(WEIGHED, count - done); turn++)
        add_pane(sums, b, weighed + turn, dy, channel, column, top);
    } while ((done += WEIGHED) < count);
  } while ((first += BLOCK) < stop);
  const idx origin = sample * b.x.batch + channel * b.x.channel;
  UNROLL for (int row = 0; row < ROWS; row++) {
    const idx across = corner[0] + column, down = corner[1] + top + row;
    Cells cells;
    UNROLL for (int i = 0; i < PACK_SIZE; i++) cells.at[i] = narrow(sums[row][i]);
    if (across < b.size[0] && down < b.size[1] && left > 0)
      put_channels(dx, origin + (down * b.size[0] + across) * b.x.position, b.x, left, WIDE, cells);
  }
}
