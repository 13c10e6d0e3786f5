// The gradient of a max, as a scatter with no atomics. Its work follows the outputs, not the taps.
//
// A block owns a tile of dx, and sums it in shared memory. The outputs over the tile are cut into
// groups, one for each thread. Threads walk their groups in step, with a barrier after each turn.
// A group is at least a window wide, so the outputs of one turn never name the same cell.
//
// Constants: HELD, the cells of a tile, with their padding. RUN_AXIS, the last axis that is cut; it
// and those after it are one run of memory. AT_ONCE, the turns whose loads are in flight together.
// STORED, the cells in one store.

#include "pool/pool_values.h"
#include "primitives/ahead.h"

#define AXES 5  // planes, depth, height, width and channels
#define EACH_AXIS UNROLL for (int a = AXES - 1; a >= 0; a--)
#define IS_REAL(a) (a == 4 ? CHANNELS_LAST : a == 0 || a > 3 - RANK)

DEFINE_PACK(Cells, cell, STORED)
DEFINE_PACK(Sums, real, STORED)

// Along one axis: the `tiles` of `tile` cells, and in each, the `groups` of `turns` outputs. Both
// strides leave the same remainder by STORED, so packs that are aligned in dx are so when held.
typedef struct {
  Divisor tiles, tile, groups, turns;
  idx size, stride, held_stride;
} Cut;

typedef struct {
  Ahead ahead;
  Pooling pooling;
  Grid grid;
  Cut cuts[5];  // AXES, which the host cannot look up
  Divisor width, height, run_packs;
  idx turns, held, items;
} Sizes;

KERNEL void pool_scatter_grad(ARRAY(const cell, dy), ARRAY(cell, dx), ARRAY(const trace_t, trace),
                              ARRAY(const cell, unused), Sizes sizes) {
  SEEK(const cell, dy);
  SEEK(cell, dx);
  SEEK(const trace_t, trace);
  fetch_ahead(dy, sizeof(cell), sizes.ahead);
  fetch_ahead(trace, sizeof(trace_t), sizes.ahead);
  SHARED real sums[HELD] PACK_ALIGNED;
  const Pooling p = specialised(sizes.pooling);

  idx block = BLOCK_IN_GRID, thread = THREAD_IN_BLOCK, start = 0;
  idx begins[AXES], extents[AXES], firsts[AXES], counts[AXES];  // the tile, and the group
  EACH_AXIS {
    const Cut cut = sizes.cuts[a];
    begins[a] = firsts[a] = 0, extents[a] = counts[a] = 1;
    if (!IS_REAL(a)) continue;
    if (a <= RUN_AXIS) begins[a] = peel(&block, cut.tiles) * cut.tile.value;
    extents[a] = smaller(cut.tile.value, cut.size - begins[a]);
    start += begins[a] * cut.stride;
    Range first = {begins[a], 0}, last = {begins[a], extents[a]};
    if (a > 0 && a < 4) {
      const Axis axis = a == 1 ? p.depth : a == 2 ? p.height : p.width;
      first = spanning(axis, begins[a]), last = spanning(axis, begins[a] + extents[a] - 1);
    }
    firsts[a] = first.first + (a ? peel(&thread, cut.groups) : thread) * cut.turns.value;
    counts[a] = last.first + last.count - firsts[a];
  }
  const int lead = start & (STORED - 1);
  const int own = lead + thread * sizes.cuts[0].held_stride + (firsts[4] - begins[4]);

  const idx turns = counts[0] > 0 && counts[4] > 0 ? sizes.turns : 0;
  const unsigned_idx first = output_offset(p, firsts[0], firsts[1], firsts[2], firsts[3]) + firsts[4];

  NO_UNROLL for (int i = 4 * THREAD_IN_BLOCK; i < sizes.held; i += 4 * BLOCK)
    UNROLL for (int j = 0; j < 4; j++) sums[i + j] = 0;

  NO_UNROLL for (idx turn = 0; turn < sizes.turns; turn += AT_ONCE) {
    Place places[AT_ONCE];
    trace_t entries[AT_ONCE];
    cell terms[AT_ONCE];
    UNROLL for (int k = 0; k < AT_ONCE; k++) {
      idx rest = turn + k;
      const idx w = peel(&rest, sizes.cuts[3].turns);
      const idx h = RANK > 2 ? peel(&rest, sizes.cuts[2].turns) : RANK > 1 ? rest : 0;
      const idx d = RANK > 2 ? rest : 0;
      const Place at = {firsts[4], firsts[3] + w, firsts[2] + h, firsts[1] + d, firsts[0]};
      const unsigned_idx from = first + output_offset(p, 0, d, h, w);
      const bool has_row = (RANK < 3 || d < counts[1]) & (RANK < 2 || h < counts[2]);
      const bool is_real = (turn + k < turns) & has_row & (w < counts[3]);
      places[k] = at, entries[k] = trace[is_real ? from : 0], terms[k] = dy[is_real ? from : 0];
      if (!is_real) entries[k] = -1;
    }
    UNROLL for (int k = 0; k < AT_ONCE; k++) {
      if (turn + k >= sizes.turns) continue;
      const Place won = winner_at(p, places[k], entries[k], sizes.width, sizes.height);
      const idx cells[] = {0, won.d, won.h, won.w};
      bool is_own = won.plane >= 0;
      idx to = own;
      UNROLL for (int a = 4 - RANK; a < 4; a++) {
        if (a <= RUN_AXIS) is_own &= within(cells[a] - begins[a], extents[a]);
        to += (cells[a] - begins[a]) * sizes.cuts[a].held_stride;
      }
      BARRIER();
      if (is_own) sums[to] += widen(terms[k]);
    }
  }
  BARRIER();

  const int length = extents[RUN_AXIS] * sizes.cuts[RUN_AXIS].stride;
  NO_UNROLL for (int item = THREAD_IN_BLOCK; item < sizes.items; item += BLOCK) {
    idx run = item, to = start;
    const int into = (RUN_AXIS ? peel(&run, sizes.run_packs) : run) * STORED;
    int begin = lead;
    bool is_inside = true;
    EACH_AXIS {
      if (a >= RUN_AXIS || !IS_REAL(a)) continue;
      const idx at = a ? peel(&run, sizes.cuts[a].tile) : run;
      is_inside &= at < extents[a];
      to += at * sizes.cuts[a].stride, begin += at * sizes.cuts[a].held_stride;
    }
    const int from = (begin & -STORED) + into, skipped = begin - from;
    if (!is_inside || skipped + length <= 0) continue;
    const Sums held = Sums_load_shared(sums, (u32)from / STORED);
    Cells results;
    UNROLL for (int i = 0; i < STORED; i++) results.at[i] = narrow(held.at[i]);
    Cells_store_some(dx, to - skipped, results, skipped, skipped + length);
  }
}
