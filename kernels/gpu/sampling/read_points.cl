// A thread sums the points of one query and head, for a pack of channels.
//
// With one tap it copies, and so serves every dtype. `missing` then has the bits of an undefined
// point's result.
//
// Constants: INTERLEAVED, if the channels lie side by side.

#include "sampling/taps.h"

// Threads run through the inner packs, the queries and heads of a sample, and the outer packs.
typedef struct {
  idx threads, missing[2];
  Divisor inner, items, outer;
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
  const idx inner = INTERLEAVED ? peel(&batch, sizes.inner) : 0, item = peel(&batch, sizes.items);
  const idx channel = (INTERLEAVED ? inner : peel(&batch, sizes.outer)) * PACK_SIZE;
  idx query = item;
  const idx head = WEIGHTED ? peel(&query, s.heads) : 0, left = s.channels - channel;
  const idx points = WEIGHTED ? s.points.value : 1;
  const idx first = (batch * sizes.items.value + item) * points;
  const idx origin = batch * s.x.batch + head * s.x.head + channel * s.x.channel;
  Cells cells;
#if TAPS == 1
  const Taps taps = taps_of(coordinates, extra, first, s.levels[0]);
  const idx own = corner_cell(&taps, 0, s.levels[0]);
  const cell missing = (cell)((u64)sizes.missing[1] << 32 | (u32)sizes.missing[0]);
  cells = Cells_filled(taps.is_undefined ? missing : 0);
  if (own != OUTSIDE) cells = channels_at(x + origin + own * s.x.position, s.x, left);
#else
  real sums[PACK_SIZE] = {0};
  UNROLL_BY(2) for (idx point = 0; point < points; point++) {
    const Level level = level_of(s, point);
    const Taps taps = taps_of(coordinates, extra, first + point, level);
    UNROLL for (int corner = 0; corner < CORNERS; corner++) {
      const idx own = corner_cell(&taps, corner, level), at = origin + own * s.x.position;
      const real factor = own == OUTSIDE ? 0 : corner_factor(&taps, corner, NO_AXIS) * taps.weight;
      const Cells given = own == OUTSIDE ? Cells_filled(0) : channels_at(x + at, s.x, left);
      UNROLL for (int i = 0; i < PACK_SIZE; i++) sums[i] = fma(widen(given.at[i]), factor, sums[i]);
      if (DIRECTED && own != OUTSIDE) {
        const Cells moved = channels_at(x2 + at, s.x, left);
        const real plain = corner_weight(&taps, corner, NO_AXIS, NO_AXIS);
        UNROLL for (int i = 0; i < PACK_SIZE; i++) sums[i] += widen(moved.at[i]) * plain;
      }
    }
    UNROLL for (int i = 0; i < PACK_SIZE; i++)
      if (taps.is_undefined) sums[i] = NAN;
  }
  UNROLL for (int i = 0; i < PACK_SIZE; i++) cells.at[i] = narrow(sums[i]);
#endif
  y += batch * s.y.batch + head * s.y.head + query * s.y.position + channel * s.y.channel;
  put_channels(y, s.y, left, cells);
}
