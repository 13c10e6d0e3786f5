// Runs before and after the sort of points (see runs.h). Before it, this gives each point its key.
// After it, with RECORDS, this writes the points' records in their new order, and where each run
// starts and stops.
//
// Points enter the sort in memory order, so a run is in the order of its queries.
//
// Constants: RECORDS, AT_ONCE.

#include "sampling/runs.h"

typedef struct {
  idx count, keys;
  Sampling sampling;
} Sizes;

INLINE idx key_of(Sizes sizes, const Taps* taps, Level level, idx plane) {
  idx origin[RANK];
  UNROLL for (int axis = 0; axis < RANK; axis++) origin[axis] = -BEFORE;
  const Corner own = corner_in(taps, 0, origin, level.groups);
  if (!own.is_inside) return sizes.keys;
  return plane * sizes.sampling.groups.value + level.first_group + own.number;
}

// `runs` starts as zeros.
KERNEL void sort_points(ARRAY(idx, keys), ARRAY(const u8, coordinates), ARRAY(const u8, extra),
                        ARRAY(const idx, order), ARRAY(u32, records), ARRAY(idx, runs),
                        Sizes sizes) {
  SEEK(idx, keys);
  SEEK(const u8, coordinates);
  SEEK(const u8, extra);
  SEEK(const idx, order);
  SEEK(u32, records);
  SEEK(idx, runs);
  const Sampling s = sizes.sampling;
  idx numbers[AT_ONCE];
  Point points[AT_ONCE];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    const idx place = smaller(STRIPED(turn), sizes.count - 1);
    numbers[turn] = RECORDS ? order[place] : place;
    points[turn] = point_at(coordinates, extra, numbers[turn]);
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    const idx place = STRIPED(turn);
    if (place >= sizes.count) return;
    idx batch = numbers[turn];
    const Level level = level_of(s, WEIGHTED ? peel(&batch, s.points) : 0);
    const idx head = WEIGHTED ? peel(&batch, s.heads) : 0, query = peel(&batch, s.queries);
    const Taps taps = taps_of(points[turn], level);
    const idx key = key_of(sizes, &taps, level, batch * s.heads.value + head);
#if RECORDS
    if (key == sizes.keys) return;
    Record record = {Words_filled(0)};
    record.parts.numbers[2] = taps.point.weight, record.parts.query = query;
    UNROLL for (int axis = 0; axis < RANK; axis++)
      record.parts.numbers[axis] = taps.weights[axis][TAPS - 1][0];
    Words_store(records + place * RECORD_WORDS, record.whole);
    if (!place || keys[place - 1] != key) runs[2 * key] = place;
    if (place + 1 == sizes.count || keys[place + 1] != key) runs[2 * key + 1] = place + 1;
#else
    keys[place] = key;
#endif
  }
}
