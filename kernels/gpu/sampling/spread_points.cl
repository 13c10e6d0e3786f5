// The data's gradient, by tiles. A block keeps one tile in shared memory, for a bundle of channels.
// It adds the tile's points as fixed-point integers, at a scale that slopes.cl found for the
// sample. So the order of the points cannot change the result.
//
// If LISTED, the points are those of the tile's list. Otherwise they are all points of its plane.
// LANES threads take a record, each with one pack of the bundle. A very long list is shared among
// blocks, which add into a slot of global memory (see lists.h). A second launch then `finishes`
// that tile from its slot. If a sample has terms that are not finite, a second pass counts those,
// and overwrites the cells that they reach.
//
// Constants: LISTED; LANES; FIXED_WORDS; and TILE, the most sums of a block.

#include "primitives/fixed_point.h"
#include "sampling/tiles.h"

// Spare bits besides those for the count of points. A cubic's weights add up to more than 1, and so
// may their derivatives.
#define HEADROOM (DIRECTED ? 3 : 1)
#define SHARING_BITS (TAPS == 4 && CLAMPS ? 4 : 0)  // padding may put many corners on one cell

// Blocks are numbered by bundle, and then by stint: a list, or a section of a long one.
typedef struct {
  idx finishes, cells;  // of a tile
  Divisor bundles;
  Tiling tiling;
  Sampling sampling;
} Sizes;

typedef struct {
  idx batch, head, channel, in_x, in_y, origin[RANK], extent[RANK];
  Level level;
  u32 peak;
  int spare;
  // So few points that dropping their fractions of a unit loses under 2^-32 of the peak.
  bool is_coarse;
} Tile;

INLINE Tile tile_of(Sizes sizes, idx list, idx bundle, u32 points) {
  const Sampling s = sizes.sampling;
  Tile tile;
  idx number = peel(&list, s.groups);
  tile.head = peel(&list, s.heads), tile.batch = list;
  tile.channel = (bundle * LANES + THREAD_IN_BLOCK % LANES) * PACK_SIZE;
  tile.in_x = tile.batch * s.x.batch + tile.head * s.x.head + tile.channel * s.x.channel;
  tile.in_y = tile.batch * s.y.batch + tile.head * s.y.head + tile.channel * s.y.channel;
  tile.level = peel_level(s, &number);
  UNROLL for (int axis = 0; axis < RANK; axis++) {
    const idx rest = axis < RANK - 1 ? number / tile.level.groups[axis] : 0;
    tile.extent[axis] = sizes.tiling.extent[axis].value;
    tile.origin[axis] = (number - rest * tile.level.groups[axis]) * tile.extent[axis];
    number = rest;
  }
  const int bits = spare_for(points | 1) + spare_for(RUN) - 1;
  tile.spare = bits + HEADROOM;
  tile.is_coarse = FLOAT_BYTES < 8 && tile.spare + bits + SHARING_BITS < 32;
  return tile;
}

// Where the sum of a cell lies, for channel `i` of this thread's pack.
INLINE int sum_at(Sizes sizes, idx own, int i) {
  return (int)(i * sizes.cells + own) * LANES + THREAD_IN_BLOCK % LANES;
}

// If `is_plain`, the terms are finite and only their whole units count. That needs no branch: a
// corner with no weight, or outside the tile, adds zeros to a cell that few other threads take.
INLINE void add_point(IN_SHARED u32* words, Sizes sizes, const Tile* tile, Point point, Cells dy,
                      bool is_plain) {
  const Taps taps = taps_of(point, tile->level);
  const idx any_cell = smaller(THREAD_IN_BLOCK / LANES, sizes.cells - 1);
  const int scale = scale_of(tile->peak, tile->spare);
  UNROLL for (int corner = 0; corner < CORNERS; corner++) {
    const Corner own = corner_in(&taps, corner, tile->origin, tile->extent);
    const real factor = own.is_inside ? corner_factor(&taps, corner, NO_AXIS) : 0;
    if (!is_plain && (!own.is_inside || (factor == 0 && tile->peak != NOT_FINITE))) continue;
    const idx target = is_plain && factor == 0 ? any_cell : own.number;
    UNROLL for (int i = 0; i < PACK_SIZE; i++) {
      const real given = widen(dy.at[i]);
      // With no weight or step, dy itself is under the peak, and is scaled once for all corners.
      const real units = WEIGHTED || DIRECTED ? times_2_to(given * factor, scale)
                                              : times_2_to(given, scale) * factor;
      const Fixed whole = {convert_long_rte((float)units), 0};
      add_in_shared(words + sum_at(sizes, target, i), TILE,
                    is_plain ? whole : fixed_of(given * factor, tile->peak, tile->spare));
    }
  }
}

INLINE void add_run(IN_SHARED u32* words, Sizes sizes, const Tile* tile, unsigned_idx record,
                    GLOBAL const cell* dy, GLOBAL const u8* coordinates, GLOBAL const u8* extra,
                    bool is_plain) {
  const Sampling s = sizes.sampling;
  idx query = record / RUN, number;
  const idx own = WEIGHTED ? peel(&query, s.points) : 0, left = s.channels - tile->channel;
  Point point = point_at(coordinates, extra, point_number(s, tile->batch, query, tile->head, own));
  Cells given = dy_at(s, dy, tile->in_y, query, left);
  NO_UNROLL for (int more = record % RUN; more >= 0; more--) {
    const Point this_point = point;
    const Cells this_dy = given;
    if (more) {  // load the next point while this one is added
      number = point_number(s, tile->batch, query += sizes.tiling.stride, tile->head, own);
      point = point_at(coordinates, extra, number);
      given = dy_at(s, dy, tile->in_y, query, left);
    }
    if (is_plain) add_point(words, sizes, tile, this_point, this_dy, true);
    else add_point(words, sizes, tile, this_point, this_dy, false);
  }
}

INLINE void put_cell(IN_SHARED const u32* words, Sizes sizes, const Tile* tile, idx own,
                     GLOBAL cell* dx, bool is_plain) {
  const Sampling s = sizes.sampling;
  idx rest = own, number = tile->level.start, stride = 1;
  bool is_inside = true;
  UNROLL for (int axis = 0; axis < RANK; axis++) {
    const idx place =
        tile->origin[axis] + (axis < RANK - 1 ? peel(&rest, sizes.tiling.extent[axis]) : rest);
    is_inside &= place < tile->level.size[axis];
    number += (is_inside ? place : 0) * stride, stride *= tile->level.size[axis];
  }
  const idx at = tile->in_x + number * s.x.position;
  const bool overwrites = !is_plain && tile->peak == NOT_FINITE;
  Cells cells;
  UNROLL for (int i = 0; i < PACK_SIZE; i++) {
    const Fixed sum = fixed_in_shared(words + sum_at(sizes, own, i), TILE);
    cells.at[i] = narrow(is_plain ? times_2_to((real)sum.whole, -scale_of(tile->peak, tile->spare))
                                  : value_of(sum, tile->peak, tile->spare));
    if (is_inside && overwrites && sum.whole && tile->channel + i < s.channels)
      dx[at + i * s.x.channel] = cells.at[i];
  }
  if (is_inside && !overwrites) put_channels(dx, at, s.x, s.channels - tile->channel, WIDE, cells);
}

INLINE void spread_tile(IN_SHARED u32* words, Sizes sizes, Stint stint, idx bundle, GLOBAL cell* dx,
                        GLOBAL const cell* dy, GLOBAL const u8* coordinates, GLOBAL const u8* extra,
                        GLOBAL const u32* scales, GLOBAL const unsigned_idx* records,
                        GLOBAL u32* slots) {
  const Sampling s = sizes.sampling;
  const int thread = THREAD_IN_BLOCK, sums = (int)sizes.cells * LANES * PACK_SIZE;
  Tile tile = tile_of(sizes, stint.list, bundle, stint.length);
  const int used = stint.is_idle ? 0 : sums, passes = 1 + scales[2 * tile.batch + 1];
  const bool has_channels = tile.channel < s.channels, writes = !stint.is_section || sizes.finishes;
  const bool is_plain = tile.is_coarse && passes == 1;
  const int count = has_channels ? (int)stint.count : 0;
  const int written = has_channels && writes && used ? (int)sizes.cells : 0;
  int pass = 0;
  tile.peak = scales[2 * tile.batch];
  do {
    GLOBAL u32* slot = slots + stint.slot + (2 * bundle + pass) * FIXED_WORDS * sums;
    const Fixed none = {0, 0};
    UNROLL_BY(4) for (int at = thread; at < used; at += BLOCK)
      set_in_shared(words + at, TILE, none);
    for (int at = thread; LISTED && sizes.finishes && at < used; at += BLOCK)
      set_in_shared(words + at, TILE, fixed_in_global(slot + at, sums));
    BARRIER();
    for (int turn = thread / LANES; turn < count; turn += BLOCK / LANES) {
      const unsigned_idx record = LISTED ? records[stint.first + turn] : turn;
      add_run(words, sizes, &tile, record, dy, coordinates, extra, is_plain);
    }
    BARRIER();
    UNROLL_BY(2) for (int own = thread / LANES; is_plain && own < written; own += BLOCK / LANES)
      put_cell(words, sizes, &tile, own, dx, true);
    NO_UNROLL for (int own = thread / LANES; !is_plain && own < written; own += BLOCK / LANES)
      put_cell(words, sizes, &tile, own, dx, false);
    for (int at = thread; !writes && at < used; at += BLOCK)
      add_in_global(slot + at, sums, fixed_in_shared(words + at, TILE));
    BARRIER();
    tile.peak = NOT_FINITE;
  } while (++pass < passes);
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
  const Lists lists = sizes.tiling.lists;
  const idx points = sizes.sampling.queries.value * sizes.sampling.points.value;
  idx number = BLOCK_IN_GRID;
  const idx bundle = peel(&number, sizes.bundles), step = divide(BLOCKS_IN_GRID, sizes.bundles);
  const idx stints = LISTED ? stints_in(ledger, lists, !sizes.finishes) : number + 1;
  for (; number < stints; number += LISTED ? step : 1) {
    const Stint whole = {number, 0, points, 0, (u32)points, false, false};
    const Stint stint = LISTED ? stint_of(ledger, lists, number, sizes.finishes) : whole;
    spread_tile(words, sizes, stint, bundle, dx, dy, coordinates, extra, scales, records, slots);
  }
}
