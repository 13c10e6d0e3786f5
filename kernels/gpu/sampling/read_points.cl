// The forward pass of grid_sample and deformable_attention. A thread sums the points of one query
// and head, for a pack of channels.
//
// With one tap (nearest) it only copies, and so serves every dtype. `missing` then has the bits of
// the result at a NaN position.
//
// Constants: INTERLEAVED, if the channels lie side by side in x.

#include "sampling/patches.h"
#include "sampling/taps.h"

// Threads are numbered by query and then by head. The packs of channels come before both if
// INTERLEAVED, and otherwise after. Neighbouring queries of one head read the same cells, so they
// share a block's cache.
typedef struct {
  idx threads, missing[2];
  Divisor packs;
  Patches patches;
  Sampling sampling;
} Sizes;

KERNEL void read_points(ARRAY(cell, y), ARRAY(const cell, x), ARRAY(const u8, coordinates),
                        ARRAY(const u8, extra), ARRAY(const cell, x2), Sizes sizes) {
  SEEK(cell, y);
  SEEK(const cell, x);
  SEEK(const u8, coordinates);
  SEEK(const u8, extra);
  SEEK(const cell, x2);
  const Sampling s = sizes.sampling;
  idx batch = THREAD_IN_GRID;
  if (batch >= sizes.threads) return;
  const idx inner = INTERLEAVED ? peel(&batch, sizes.packs) : 0;
  const idx query = query_at(sizes.patches, peel(&batch, s.queries));
  const idx head = WEIGHTED ? peel(&batch, s.heads) : 0;
  const idx channel = (INTERLEAVED ? inner : peel(&batch, sizes.packs)) * PACK_SIZE;
  const idx left = s.channels - channel, first = point_number(s, batch, query, head, 0);
  const idx origin = batch * s.x.batch + head * s.x.head + channel * s.x.channel;
  Cells cells;
#if TAPS == 1
  const Taps taps = taps_of(point_at(coordinates, extra, first), s.levels[0]);
  const Corner own = corner_of(&taps, 0, s.levels[0]);
  const cell missing = (cell)((u64)sizes.missing[1] << 32 | (u32)sizes.missing[0]);
  cells = Cells_filled(taps.is_undefined ? missing : 0);
  if (own.is_inside) cells = cells_of(s, x, origin, s.levels[0], own, left);
#else
  real sums[PACK_SIZE] = {0};
  bool is_undefined = false;
  UNROLL_BY(2) for (idx point = 0; point < (WEIGHTED ? s.points.value : 1); point++) {
    const Level level = level_of(s, point);
    const Taps taps = taps_of(point_at(coordinates, extra, first + point), level);
    Cells given[CORNERS];  // first, so that the loads are in flight together
    UNROLL for (int corner = 0; corner < CORNERS; corner++)
      given[corner] = cells_of(s, x, origin, level, corner_of(&taps, corner, level), left);
    UNROLL for (int corner = 0; corner < CORNERS; corner++) {
      const Corner own = corner_of(&taps, corner, level);
      const real plain = corner_weight(&taps, corner, NO_AXIS, NO_AXIS);
      add_times(sums, given[corner], corner_factor(&taps, corner, NO_AXIS), own.is_inside);
      if (DIRECTED)
        add_times(sums, cells_of(s, x2, origin, level, own, left), plain, own.is_inside);
    }
    is_undefined |= taps.is_undefined;
  }
  UNROLL for (int i = 0; i < PACK_SIZE; i++) cells.at[i] = narrow(is_undefined ? NAN : sums[i]);
#endif
  const idx at = batch * s.y.batch + head * s.y.head + query * s.y.position + channel * s.y.channel;
  put_channels(y, at, s.y, left, WIDE_Y, cells);
}
