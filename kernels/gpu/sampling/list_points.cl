// Counts the records of each tile, or if it PLACES, writes them. A thread walks one strip of
// queries, and ends a run wherever the tiles that a point touches change.

#include "sampling/tiles.h"

// Threads run through the points, the heads, the columns of queries, their strips and the samples.
typedef struct {
  idx threads;
  Divisor columns, strips;
  Tiling tiling;
  Sampling sampling;
} Sizes;

// Empty if any `high` is below its `low`.
typedef struct {
  int low[3], high[3];
} Touched;

INLINE Touched touched_by(const Taps* taps, Tiling tiling) {
  Touched touched = {{0}, {0}};
  UNROLL for (int axis = 0; axis < RANK; axis++) {
    u32 low = OUTSIDE;  // which is the highest of all, without its sign
    int high = OUTSIDE;
    UNROLL for (int tap = 0; tap < TAPS; tap++)
      low = min(low, (u32)taps->cells[axis][tap]), high = max(high, taps->cells[axis][tap]);
    touched.low[axis] = high < 0 ? 0 : (int)divide(low, tiling.extent[axis]);
    touched.high[axis] = high < 0 ? -1 : (int)divide(high, tiling.extent[axis]);
  }
  return touched;
}

INLINE bool are_alike(Touched one, Touched other) {
  bool alike = true;
  UNROLL for (int axis = 0; axis < RANK; axis++)
    alike &= one.low[axis] == other.low[axis] && one.high[axis] == other.high[axis];
  return alike;
}

KERNEL void list_points(ARRAY(u32, ledger), ARRAY(const u8, coordinates), ARRAY(const u8, extra),
                        ARRAY(unsigned_idx, records), ARRAY(u32, slots), Sizes sizes) {
  SEEK(u32, ledger);
  SEEK(const u8, coordinates);
  SEEK(const u8, extra);
  SEEK(unsigned_idx, records);
  SEEK(u32, slots);
  const Sampling s = sizes.sampling;
  const Tiling tiling = sizes.tiling;
  if (PLACES) clear_slots(ledger, tiling.lists, slots);
  idx batch = THREAD_IN_GRID;
  if (batch >= sizes.threads) return;
  const idx point = peel(&batch, s.points), head = peel(&batch, s.heads);
  const idx column = peel(&batch, sizes.columns);
  const idx top = peel(&batch, sizes.strips) * tiling.run * tiling.stride + column;
  const Level level = level_of(s, point);
  const idx first_list = (batch * s.heads.value + head) * tiling.per_plane.value + level.first_tile;
  Touched last = {{0}, {-1}};
  for (idx turn = 0, begun = 0; turn <= tiling.run; turn++) {
    const idx query = top + turn * tiling.stride;
    Touched touched = {{0}, {-1}};
    if (turn < tiling.run && query < s.queries) {
      const idx item = (batch * s.queries + query) * s.heads.value + head;
      const Taps taps = taps_of(coordinates, extra, item * s.points.value + point, level);
      touched = touched_by(&taps, tiling);
    }
    if (are_alike(touched, last)) continue;
    const unsigned_idx own = (top + begun * tiling.stride) * s.points.value + point;
    for (int deep = last.low[2]; deep <= last.high[2]; deep++)
      for (int down = last.low[1]; down <= last.high[1]; down++)
        for (int across = last.low[0]; across <= last.high[0]; across++) {
          const idx list = first_list + (deep * level.tiles[1] + down) * level.tiles[0] + across;
          const idx counter = PLACES ? end_at(tiling.lists, list) : length_at(tiling.lists, list);
          const u32 place = atomic_add(ledger + counter, 1u);
          if (PLACES) records[place] = own << RUN_BITS | (turn - begun - 1);
        }
    last = touched, begun = turn;
  }
}
