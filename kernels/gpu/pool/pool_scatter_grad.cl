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
#include "primitives/reading.h"

#define AXES 5  // planes, depth, height, width and channels
#define EACH_AXIS UNROLL for (int a = AXES - 1; a >= 0; a--)
#define EACH_REAL_AXIS UNROLL for (int a = 3; a > 3 - RANK; a--)  // of depth, height and width
#define IS_REAL(a) (a == 4 ? CHANNELS_LAST : a == 0 || a > 3 - RANK)

DEFINE_PACK(Cells, cell, STORED)
DEFINE_PACK(Entry, trace_t, 1)
DEFINE_PACK(Sums, real, STORED)

// Along one axis: the `tiles` of `tile` cells, and in each, the `groups` of `turns` outputs. Both
// strides leave the same remainder by STORED, so packs that are aligned in dx are so when held.
typedef struct {
  Divisor tiles, tile, groups;
  idx turns, size, stride, held_stride;
} Cut;

typedef struct {
  Ahead ahead;
  Pooling pooling;
  Grid grid;
  Cut cuts[5];  // AXES, which the host cannot look up
  Divisor width, height, run_packs;
  idx turns, held, items;
} Sizes;

// Along each axis, an output's place in its group.
typedef struct {
  idx at[4];
} Turn;

INLINE Axis axis_of(Pooling p, int a) { return a == 1 ? p.depth : a == 2 ? p.height : p.width; }

INLINE Turn turn_after(Turn turn, Sizes sizes) {
  bool carries = true;
  EACH_REAL_AXIS {
    turn.at[a] += carries;
    carries = a > 4 - RANK && turn.at[a] == sizes.cuts[a].turns;
    if (carries) turn.at[a] = 0;
  }
  return turn;
}

// A negative entry counts as a large one.
INLINE idx at_most(trace_t entry, idx most) {
  if (TRACE_BYTES > INDEX_BYTES) return (u64)entry < (u64)most ? (idx)entry : most;
  return (unsigned_idx)(idx)entry < (unsigned_idx)most ? (idx)entry : most;
}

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
      const Axis axis = axis_of(p, a);
      first = spanning(axis, begins[a]), last = spanning(axis, begins[a] + extents[a] - 1);
    }
    firsts[a] = first.first + (a ? peel(&thread, cut.groups) : thread) * cut.turns;
    counts[a] = smaller(last.first + last.count - firsts[a], cut.turns);
  }
  const int lead = start & (STORED - 1);
  IN_SHARED real* own = sums + (lead + thread * sizes.cuts[0].held_stride + (firsts[4] - begins[4]));
  SETTLE_SHARED(own);
  const idx first = settled(output_offset(p, firsts[0], firsts[1], firsts[2], firsts[3]) + firsts[4]);
  if (counts[0] <= 0 || counts[4] <= 0) counts[3] = 0;
  idx leads[AXES];  // how far into the group's first window the axis starts, as in `covers`
  EACH_REAL_AXIS {
    leads[a] = settled(axis_of(p, a).shift - firsts[a] * axis_of(p, a).step.value);
    counts[a] = settled(counts[a]), begins[a] = settled(begins[a]), extents[a] = settled(extents[a]);
  }

  NO_UNROLL for (int i = 4 * THREAD_IN_BLOCK; i < sizes.held; i += 4 * BLOCK)
    UNROLL for (int j = 0; j < 4; j++) sums[i + j] = 0;

  Turn next = {{0}};
  NO_UNROLL for (idx left = sizes.turns; left > 0; left -= AT_ONCE) {
    Turn turns[AT_ONCE];
    Entry entries[AT_ONCE];
    real terms[AT_ONCE];
    UNROLL for (int k = 0; k < AT_ONCE; k++) {
      const Turn turn = turns[k] = next;
      const unsigned_idx from = first + output_offset(p, 0, turn.at[1], turn.at[2], turn.at[3]);
      bool is_real = true;
      EACH_REAL_AXIS is_real &= turn.at[a] < counts[a];
      entries[k] = Entry_filled(-1);
      Entry_load_if(is_real, entries + k, trace + from);
      read_if(is_real, terms + k, dy + from, 1, 0);
      next = turn_after(turn, sizes);
    }
    UNROLL for (int k = 0; k < AT_ONCE; k++) {
      if (k >= left) break;
      // An entry that is no cell becomes the one after the plane's last, which is in no tile.
      const idx cells = cell_offset(p, p.depth.size, 0, 0), entry = at_most(entries[k].at[0], cells);
      const Place place = cell_at(entry, sizes.width, sizes.height);
      const idx won[] = {0, place.d, place.h, place.w};
      bool is_own = true;
      idx to = 0;
      EACH_REAL_AXIS {
        const Axis axis = axis_of(p, a);
        const idx into = won[a] * axis.scale.value + leads[a] - turns[k].at[a] * axis.step.value;
        is_own &= within(into, axis.span);
        if (a <= RUN_AXIS || a == 4 - RANK) is_own &= within(won[a] - begins[a], extents[a]);
        to += (won[a] - begins[a]) * sizes.cuts[a].held_stride;
      }
      BARRIER();
      if (is_own) own[to] += terms[k];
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
