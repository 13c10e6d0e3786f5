// The data's gradient, as a gather. A thread owns a pack of one cell's channels. The points that
// read the cell form one run (see runs.h) for each corner, and the thread adds them in sorted
// order.
//
// A long run is summed as a tree, so that no thread has much to add. Earlier launches, with NODES,
// make the tree one tier at a time. A node of the first tier sums a whole section of a run, for all
// corners. A node of a higher tier sums 32 nodes of the tier below. A cell then adds the nodes that
// no higher node covers, and the points that are left over. The digits of the run's length say how
// many there are of each. A node that starts at point `n` and spans `m` points is number `n / m` in
// its tier.
//
// Constants: NODES, AT_ONCE.

#include "sampling/runs.h"

#define TIER_BITS 5

// A section has 2^section_bits points, and a node of this launch's tier 2^span_bits.
typedef struct {
  idx threads, count, keys, section_bits, span_bits, tier_start, lower_start;
  Divisor packs, cells;
  Sampling sampling;
} Sizes;

// The arrays. `nodes` already points at this thread's pack.
typedef struct {
  GLOBAL const u32* records;
  GLOBAL const cell* dy;
  GLOBAL real* nodes;
  idx in_y, left, row;  // `left`: the channels from this pack on; `row`: all channels
} Work;

DEFINE_PACK(Sums, real, PACK_SIZE)

INLINE void add_node(Sums* sums, Work w, idx node, int corner) {
  GLOBAL const real* from = w.nodes + (node * CORNERS + corner) * w.row;
  UNROLL for (int i = 0; i < PACK_SIZE; i++)
    if (WHOLE || i < w.left) sums->at[i] += from[i];
}

INLINE Record record_at(Work w, idx place) {
  const Record record = {Words_load(w.records + place * RECORD_WORDS)};
  return record;
}

#if NODES
// Makes the node of this number, if there is one. It must cover point (number + 1) * span - 1, so
// that point's key says which run it belongs to.
INLINE void make_node(Work w, Sizes sizes, GLOBAL const idx* keys, GLOBAL const idx* runs,
                      idx number) {
  const Sampling s = sizes.sampling;
  const idx span = (idx)1 << sizes.span_bits, last = number * span + span - 1, key = keys[last];
  if (key == sizes.keys) return;
  const Run run = Run_load(runs + 2 * key);
  const idx first = run.at[0] + ((last - run.at[0]) & -span);
  if (run.at[1] - first < span) return;
  Sums sums[CORNERS];
  UNROLL for (int corner = 0; corner < CORNERS; corner++) sums[corner] = Sums_filled(0);
  if (sizes.span_bits == sizes.section_bits) {
    idx batch = divide(key, s.groups);
    const idx head = peel(&batch, s.heads);
    w.in_y += batch * s.y.batch + head * s.y.head;
    UNROLL_BY(AT_ONCE) for (idx place = first; place < first + span; place++) {
      const Record record = record_at(w, place);
      const Cells cells = dy_at(s, w.dy, w.in_y, record.parts.query, w.left);
      UNROLL for (int corner = 0; corner < CORNERS; corner++)
        add_times(sums[corner].at, cells, factor_of(record, corner), true);
    }
  } else {
    const idx lower = sizes.lower_start + (first >> (sizes.span_bits - TIER_BITS));
    UNROLL_BY(2) for (int turn = 0; turn < 1 << TIER_BITS; turn++)
      UNROLL for (int corner = 0; corner < CORNERS; corner++)
        add_node(sums + corner, w, lower + turn, corner);
  }
  UNROLL for (int corner = 0; corner < CORNERS; corner++) {
    GLOBAL real* to = w.nodes + ((sizes.tier_start + number) * CORNERS + corner) * w.row;
    if (WIDE) Sums_store(to, sums[corner]);
    else UNROLL for (int i = 0; i < PACK_SIZE; i++)
      if (i < w.left) to[i] = sums[corner].at[i];
  }
}
#else
INLINE void add_nodes(Sums* sums, Work w, Sizes sizes, Run run, int corner) {
  idx bits = sizes.section_bits, tier_start = 0;
  for (idx nodes = (run.at[1] - run.at[0]) >> bits; nodes; nodes >>= TIER_BITS) {
    const idx first = tier_start + (run.at[0] >> bits);
    UNROLL_BY(2) for (idx node = nodes >> TIER_BITS << TIER_BITS; node < nodes; node++)
      add_node(sums, w, first + node, corner);
    tier_start += sizes.count >> bits, bits += TIER_BITS;
  }
}

// The key of the run whose first corner is this cell. `steps` lead to the next along each axis.
INLINE idx key_at(Sampling s, idx own, idx* steps) {
  Level level = s.levels[0];
  UNROLL for (int other = 1; other < LEVELS; other++)
    if (own >= s.levels[other].start) level = s.levels[other];
  idx key = level.first_group;
  own -= level.start;
  UNROLL for (int axis = 0; axis < RANK; axis++) {
    const idx rest = axis < RANK - 1 ? (idx)((unsigned_idx)own / level.size[axis]) : 0;
    steps[axis] = axis ? steps[axis - 1] * level.groups[axis - 1] : 1;
    key += (own - rest * level.size[axis] + BEFORE) * steps[axis], own = rest;
  }
  return key;
}

INLINE Run run_of(GLOBAL const idx* runs, const idx* steps, int corner) {
  UNROLL for (int axis = 0; axis < RANK; axis++) runs -= 2 * tap_of(corner, axis) * steps[axis];
  return Run_load(runs);
}

// The left-over points of all corners are taken as one series, so that each turn of the loop has a
// full AT_ONCE of them.
INLINE Sums sums_over(Work w, Sizes sizes, GLOBAL const idx* runs, const idx* steps) {
  idx ends[CORNERS], skips[CORNERS], total = 0, longest = 0;
  UNROLL for (int corner = 0; corner < CORNERS; corner++) {
    const Run run = run_of(runs, steps, corner);
    const idx length = run.at[1] - run.at[0];
    ends[corner] = total += length & (((idx)1 << sizes.section_bits) - 1);
    skips[corner] = run.at[1] - total, longest = larger(longest, length);
  }
  Sums sums = Sums_filled(0);
  for (idx first = 0; first < total; first += AT_ONCE) {
    real factors[AT_ONCE];
    Cells cells[AT_ONCE];
    UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
      const idx own = smaller(first + turn, total - 1);
      idx skip = skips[0];
      int corner = 0;
      UNROLL for (int later = 1; later < CORNERS; later++)
        if (own >= ends[later - 1]) corner = later, skip = skips[later];
      const Record record = record_at(w, own + skip);
      factors[turn] = factor_of(record, corner);
      cells[turn] = dy_at(sizes.sampling, w.dy, w.in_y, record.parts.query, w.left);
    }
    UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
      add_times(sums.at, cells[turn], factors[turn], first + turn < total);
  }
  NO_UNROLL for (int corner = 0; longest >> sizes.section_bits && corner < CORNERS; corner++)
    add_nodes(&sums, w, sizes, run_of(runs, steps, corner), corner);
  return sums;
}
#endif

KERNEL void gather_points(ARRAY(cell, dx), ARRAY(const cell, dy), ARRAY(const idx, keys),
                          ARRAY(const idx, runs), ARRAY(const u32, records), ARRAY(real, nodes),
                          Sizes sizes) {
  SEEK(cell, dx);
  SEEK(const cell, dy);
  SEEK(const idx, keys);
  SEEK(const idx, runs);
  SEEK(const u32, records);
  SEEK(real, nodes);
  const Sampling s = sizes.sampling;
  idx number = THREAD_IN_GRID;
  if (number >= sizes.threads) return;
  const idx channel = peel(&number, sizes.packs) * PACK_SIZE;
  Work w = {records, dy, nodes + channel, channel, s.channels - channel, s.channels};
#if NODES
  make_node(w, sizes, keys, runs, number);
#else
  idx steps[RANK];
  const idx own = peel(&number, sizes.cells), key = number * s.groups.value + key_at(s, own, steps);
  const idx head = WEIGHTED ? peel(&number, s.heads) : 0;
  w.in_y += number * s.y.batch + head * s.y.head;
  const Sums sums = sums_over(w, sizes, runs + 2 * key, steps);
  Cells cells;
  UNROLL for (int i = 0; i < PACK_SIZE; i++) cells.at[i] = narrow(sums.at[i]);
  const idx at = number * s.x.batch + head * s.x.head + own * s.x.position + channel;
  put_channels(dx, at, s.x, w.left, WIDE, cells);
#endif
}
