// The data's gradient. A block keeps a tile of a bundle of channels in shared memory, and adds the
// points of its list in fixed point, at its sample's scale. So their order cannot matter.
//
// LANES threads take a record, each with a pack of the bundle. A hot list takes a second launch,
// which `finishes` it from its slot. If a sample has terms that are not finite, a second pass
// counts those, and overwrites the cells that they reach.
//
// Constants: LANES; FIXED_WORDS; and TILE, the most sums of a block.

#include "primitives/fixed_point.h"
#include "sampling/tiles.h"

// Bits beyond the count of points: a cubic's taps may share a cell, and a bound may round down.
#define HEADROOM 3

typedef struct {
  idx finishes, cells;  // of a tile
  Divisor bundles;
  Tiling tiling;
  Sampling sampling;
} Sizes;

typedef struct {
  idx batch, head, channel, origin[RANK], extent[RANK];
  Level level;
} Tile;

INLINE Tile tile_of(Sizes sizes, idx list, idx bundle) {
  const Sampling s = sizes.sampling;
  Tile tile;
  idx number = peel(&list, sizes.tiling.per_plane);
  tile.head = peel(&list, s.heads), tile.batch = list;
  tile.channel = (bundle * LANES + THREAD_IN_BLOCK % LANES) * PACK_SIZE;
  tile.level = s.levels[0];
  UNROLL for (int other = 1; other < LEVELS; other++)
    if (number >= s.levels[other].first_tile) tile.level = s.levels[other];
  number -= tile.level.first_tile;
  UNROLL for (int axis = 0; axis < RANK; axis++) {
    tile.extent[axis] = sizes.tiling.extent[axis].value;
    tile.origin[axis] = number % tile.level.tiles[axis] * tile.extent[axis];
    number /= tile.level.tiles[axis];
  }
  return tile;
}

// Where the sum of a cell lies, for channel `i` of this thread's pack.
INLINE int sum_at(Sizes sizes, idx own, int i) {
  return (int)(i * sizes.cells + own) * LANES + THREAD_IN_BLOCK % LANES;
}

INLINE void add_run(IN_SHARED u32* words, Sizes sizes, const Tile* tile, unsigned_idx record,
                    GLOBAL const cell* dy, GLOBAL const u8* coordinates, GLOBAL const u8* extra,
                    u32 peak, int spare) {
  const Sampling s = sizes.sampling;
  idx query = record >> RUN_BITS;
  const idx point = WEIGHTED ? peel(&query, s.points) : 0, left = s.channels - tile->channel;
  for (int more = record % (1 << RUN_BITS); more >= 0; more--, query += sizes.tiling.stride) {
    const Cells given = channels_at(dy + query * s.y.position, s.y, left);
    const idx item = (tile->batch * s.queries + query) * s.heads.value + tile->head;
    const Taps taps = taps_of(coordinates, extra, item * s.points.value + point, tile->level);
    UNROLL for (int corner = 0; corner < CORNERS; corner++) {
      const idx own = corner_in(&taps, corner, tile->origin, tile->extent);
      const real factor = corner_factor(&taps, corner, NO_AXIS) * taps.weight;
      if (own == OUTSIDE || (factor == 0 && peak != NOT_FINITE)) continue;
      UNROLL for (int i = 0; i < PACK_SIZE; i++) {
        const Fixed term = fixed_of(widen(given.at[i]) * factor, peak, spare);
        add_in_shared(words + sum_at(sizes, own, i), TILE, term);
      }
    }
  }
}

INLINE void put_cell(IN_SHARED const u32* words, Sizes sizes, const Tile* tile, idx own,
                     GLOBAL cell* dx, u32 peak, int spare) {
  const Sampling s = sizes.sampling;
  idx rest = own, number = tile->level.start, stride = 1;
  UNROLL for (int axis = 0; axis < RANK; axis++) {
    const idx place = tile->origin[axis] + peel(&rest, sizes.tiling.extent[axis]);
    if (place >= tile->level.size[axis]) return;
    number += place * stride, stride *= tile->level.size[axis];
  }
  dx += number * s.x.position;
  Cells cells;
  UNROLL for (int i = 0; i < PACK_SIZE; i++) {
    const Fixed sum = fixed_in_shared(words + sum_at(sizes, own, i), TILE);
    cells.at[i] = narrow(value_of(sum, peak, spare));
    if (peak == NOT_FINITE && sum.whole && tile->channel + i < s.channels)
      dx[i * s.x.channel] = cells.at[i];
  }
  if (peak != NOT_FINITE) put_channels(dx, s.x, s.channels - tile->channel, cells);
}

KERNEL void spread_points(ARRAY(cell, dx), ARRAY(const cell, dy), ARRAY(const u8, coordinates),
                          ARRAY(const u8, extra), ARRAY(const u32, scales),
                          ARRAY(const u32, ledger), ARRAY(const unsigned_idx, records),
                          ARRAY(u32, slots), Sizes sizes) {
  SEEK(cell, dx);
  SEEK(const cell, dy);
  SEEK(const u8, coordinates);
  SEEK(const u8, extra);
  SEEK(const u32, scales);
  SEEK(const u32, ledger);
  SEEK(const unsigned_idx, records);
  SEEK(u32, slots);
  SHARED u32 words[FIXED_WORDS * TILE];
  const Sampling s = sizes.sampling;
  const int thread = THREAD_IN_BLOCK, sums = (int)sizes.cells * LANES * PACK_SIZE;
  idx number = BLOCK_IN_GRID;
  const idx bundle = peel(&number, sizes.bundles);
  const Stint stint = stint_of(ledger, sizes.tiling.lists, number, sizes.finishes);
  const Tile tile = tile_of(sizes, stint.list, bundle);
  const int used = stint.is_idle ? 0 : sums, passes = 1 + scales[2 * tile.batch + 1];
  const int spare = spare_for(stint.length | 1) + RUN_BITS + HEADROOM;
  const bool has_channels = tile.channel < s.channels, writes = !stint.is_section || sizes.finishes;
  dx += tile.batch * s.x.batch + tile.head * s.x.head + tile.channel * s.x.channel;
  dy += tile.batch * s.y.batch + tile.head * s.y.head + tile.channel * s.y.channel;
  int pass = 0;
  do {
    const u32 peak = pass ? NOT_FINITE : scales[2 * tile.batch];
    GLOBAL u32* slot = slots + stint.slot + (2 * bundle + pass) * FIXED_WORDS * sums;
    const Fixed none = {0, 0};
    for (int at = thread; at < used; at += BLOCK)
      set_in_shared(words + at, TILE, sizes.finishes ? fixed_in_global(slot + at, sums) : none);
    BARRIER();
    for (idx turn = thread / LANES; has_channels && turn < stint.count; turn += BLOCK / LANES) {
      const unsigned_idx record = records[stint.first + turn];
      add_run(words, sizes, &tile, record, dy, coordinates, extra, peak, spare);
    }
    BARRIER();
    for (idx own = thread / LANES; writes && used && own < sizes.cells; own += BLOCK / LANES)
      if (has_channels) put_cell(words, sizes, &tile, own, dx, peak, spare);
    for (int at = thread; !writes && at < used; at += BLOCK)
      add_in_global(slot + at, sums, fixed_in_shared(words + at, TILE));
    BARRIER();
  } while (++pass < passes);
}
