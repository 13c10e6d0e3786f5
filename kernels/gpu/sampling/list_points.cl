// Builds each tile's list of records (see tiles.h). It runs twice: first to count the records, and
// then, with PLACES, to write them. A thread takes a strip of RUN queries, and starts a new record
// wherever the tiles that a point touches change.
//
// Atomics on one word of global memory run one at a time. So a block counts in shared memory, for a
// WINDOW of tiles around its first point's tile. Points that are scattered farther than that seldom
// hit the same word.
//
// Constants: PLACES, WINDOW.

#include "sampling/tiles.h"

#define NONE (-1)

// Threads are numbered by point, then by column of queries, then by strip.
typedef struct {
  Divisor blocks, columns;  // `blocks` is the number for each sample and head
  Tiling tiling;
  Sampling sampling;
} Sizes;

typedef struct {
  Level level;
  idx first_list, window;  // this sample and head's first list; the window's first tile
  unsigned_idx first_record, step;
  int touched[RUN];
} Strip;

// The first tile that a point touches, and then a bit for each axis along which it touches two.
INLINE int touched_by(Point point, Level level, Tiling tiling) {
  const Taps taps = taps_of(point, level);
  int tile = 0, pairs = 0;
  bool is_inside = true;
  UNROLL for (int axis = RANK - 1; axis >= 0; axis--) {
    int low = taps.cells[axis][0], high = taps.cells[axis][TAPS - 1];
    UNROLL for (int tap = 0; tap < (TAPS == 4 && REFLECTS ? TAPS : 0); tap++)
      low = min(low, taps.cells[axis][tap]), high = max(high, taps.cells[axis][tap]);
    low = max(low, 0), high = min(high, (int)level.size[axis] - 1), is_inside &= low <= high;
    const int own = (int)divide(low, tiling.extent[axis]);
    tile = (int)((u32)tile * (u32)level.groups[axis] + own);
    pairs |= (high - own * (int)tiling.extent[axis].value >= tiling.extent[axis].value) << axis;
  }
  return is_inside ? ((int)level.first_group + tile) << RANK | pairs : NONE;
}

// Counts the strip's records in the window, or if it `writes`, puts each in its place.
INLINE void sweep(const Strip* strip, Lists lists, IN_SHARED u32* tallies, GLOBAL u32* ledger,
                  GLOBAL unsigned_idx* records, bool writes) {
  int begun = 0;
  UNROLL for (int turn = 0; turn < RUN; turn++) {
    const int touched = strip->touched[turn];
    if (turn + 1 < RUN && touched == strip->touched[(turn + 1) % RUN]) continue;
    const unsigned_idx record = strip->first_record + begun * strip->step + (turn - begun);
    const int pairs = touched & ((1 << RANK) - 1);
    begun = turn + 1;
    if (touched == NONE) continue;
    int later = pairs;  // the axes along which it takes the later tile
    do {
      const idx down = (later >> 1 & 1) + (later >> 2) * strip->level.groups[1];
      const idx tile = (touched >> RANK) + down * strip->level.groups[0] + (later & 1);
      const idx list = strip->first_list + tile;
      u32 place = 0;
      if (within(tile - strip->window, WINDOW))
        place = atomic_add(tallies + (tile - strip->window), 1u);
      else if (writes || !PLACES)
        place = atomic_add(ledger + (PLACES ? end_at(lists, list) : length_at(list)), 1u);
      if (writes) records[place] = record;
    } while ((later = (later - 1) & pairs) != pairs);
  }
}

KERNEL void list_points(ARRAY(u32, ledger), ARRAY(const u8, coordinates),
                        ARRAY(unsigned_idx, records), ARRAY(u32, slots), Sizes sizes) {
  SEEK(u32, ledger);
  SEEK(const u8, coordinates);
  SEEK(unsigned_idx, records);
  SEEK(u32, slots);
  SHARED u32 tallies[WINDOW];
  SHARED idx window;
  const Sampling s = sizes.sampling;
  const Tiling tiling = sizes.tiling;
  const int thread = THREAD_IN_BLOCK, counted = (int)smaller(s.groups.value, WINDOW);
  Strip strip;
  idx batch = BLOCK_IN_GRID, top = peel(&batch, sizes.blocks) * BLOCK + thread;
  strip.first_list = batch * s.groups.value;
  const idx head = WEIGHTED ? peel(&batch, s.heads) : 0;
  const idx point = WEIGHTED ? peel(&top, s.points) : 0;
  const idx column = peel(&top, sizes.columns);
  top = top * RUN * tiling.stride + column;
  strip.level = level_of(s, point);
  strip.first_record = ((unsigned_idx)top * s.points.value + point) * RUN;
  strip.step = tiling.stride * s.points.value * RUN;
  Point points[RUN];
  UNROLL for (int turn = 0; turn < RUN; turn++) {
    const idx query = smaller(top + turn * tiling.stride, s.queries.value - 1);
    points[turn] = coordinates_at(coordinates, point_number(s, batch, query, head, point));
  }
  UNROLL for (int turn = 0; turn < RUN; turn++) {
    const int touched = touched_by(points[turn], strip.level, tiling);
    strip.touched[turn] = top + turn * tiling.stride < s.queries.value ? touched : NONE;
  }
  for (int at = thread; at < counted; at += BLOCK) tallies[at] = 0;
  if (!thread)
    window = smaller(larger((strip.touched[0] >> RANK) - WINDOW / 2, 0), s.groups.value - counted);
  BARRIER();
  strip.window = window;
  sweep(&strip, tiling.lists, tallies, ledger, records, false);
  BARRIER();
  for (int at = thread; at < counted; at += BLOCK) {
    const idx list = strip.first_list + strip.window + at;
    if (!tallies[at]) continue;
    if (PLACES) tallies[at] = atomic_add(ledger + end_at(tiling.lists, list), tallies[at]);
    else atomic_add(ledger + length_at(list), tallies[at]);
  }
#if PLACES
  BARRIER();
  sweep(&strip, tiling.lists, tallies, ledger, records, true);
  clear_slots(ledger, tiling.lists, slots);
#endif
}
