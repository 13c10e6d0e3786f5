// The gradient of padding. Most cells of dx are *plain*: a copy of one cell of dy. So a block first
// crops a tile of dy into shared memory. Only the cells near an edge are sums. The block numbers
// those of its tile, axis by axis, and deals them out evenly to its threads. Otherwise a warp would
// wait for one thread at the end of each row.
//
// Constants: AT_ONCE (a thread's packs), PERIODIC, MIRRORS, and those of copy.h.

#include "pad/copy.h"

#define TILE_GROUPS (BLOCK * AT_ONCE * GROUPS)
#define GROUP_PITCH (sizeof(Pack) / sizeof(target_t) / GROUPS)  // a lone half takes a word
#define EACH_AXIS UNROLL for (int a = 0; a < RANK; a++)
#define IN_FLIGHT (PERIODIC ? 2 : 4)  // the terms that are loaded at once

// `Fold` of plans/pad.py. If there is a period, 0 <= shift < period.
typedef struct {
  idx shift, period, left, left_end, right, right_start;
  idx plain_start, plain_length;
  Divisor edges;  // the positions that are not plain; 1 if there are none
  Divisor inner;  // the groups at one position along this axis
} Fold;

typedef struct {
  Copy copy;
  Fold folds[RANK];
} Sizes;

// The positions of a cell's terms along one axis. They are two interleaved series, which start at
// `first` and `second`, advance by `step`, and stop before `end`.
typedef struct {
  idx first, second, step, end;
} Terms;

INLINE Terms terms_of(Sizes s, int a, idx i) {
  const Fold f = s.folds[a];
  const idx count = s.copy.axes[a].size, past = i - (s.copy.axes[a].count.value - f.right);
  if (PERIODIC) {
    const idx own = i + f.shift - (i + f.shift >= f.period ? f.period : 0);
    const idx mirrored = f.shift - i + (f.shift < i ? f.period : 0);
    const Terms twice = {smaller(own, mirrored), larger(own, mirrored), f.period, count};
    const Terms once = {own, own + f.period, 2 * f.period, count};
    return MIRRORS && mirrored != own ? twice : once;
  }
  const idx own = i + f.shift < 0 ? count : i + f.shift;
  const idx first = i < f.left ? i : past >= 0 ? f.right_start + past : own;
  const idx step = i < f.left ? f.left : past >= 0 ? f.right : count;
  const Terms terms = {first, first + step, 2 * step, i < f.left ? f.left_end : count};
  return terms;
}

INLINE Terms advanced(Terms t) {
  const Terms next = {t.second, t.first + t.step, t.step, t.end};
  return next;
}

INLINE bool is_plain(Fold f, idx i) { return within(i - f.plain_start, f.plain_length); }

// How many groups before this one lie at an edge of axis `a`.
INLINE idx edges_before(Sizes s, int a, idx group) {
  const Fold f = s.folds[a];
  const idx inner = peel(&group, f.inner), i = peel(&group, s.copy.axes[a].count);
  const idx plain = smaller(larger(i - f.plain_start, 0), f.plain_length);
  const idx edges = group * (s.copy.axes[a].count.value - f.plain_length) + i - plain;
  return edges * f.inner.value + (is_plain(f, i) ? 0 : inner);
}

// The inverse of edges_before: the group that has this number among those at an edge.
INLINE idx edge_group(Sizes s, int a, idx number) {
  const Fold f = s.folds[a];
  const idx inner = peel(&number, f.inner), edge = peel(&number, f.edges);
  const idx i = edge < f.plain_start ? edge : edge + f.plain_length;
  return (number * s.copy.axes[a].count.value + i) * f.inner.value + inner;
}

INLINE void add_line(real* totals, GLOBAL const source_t* line, idx pitch, Terms t) {
  real sums[GROUP];
  EACH_CHANNEL sums[c] = 0;
  NO_UNROLL while (t.first < t.end) {
    Group loaded[IN_FLIGHT];
    UNROLL for (int n = 0; n < IN_FLIGHT; n++, t = advanced(t))
      loaded[n] = t.first < t.end ? Group_load(line + t.first * pitch) : Group_filled(0);
    UNROLL for (int n = 0; n < IN_FLIGHT; n++) EACH_CHANNEL sums[c] += READ(loaded[n].at[c]);
  }
  EACH_CHANNEL totals[c] += sums[c];
}

// Sums a group that is at an edge of axis `along`. If it is also at an edge of a faster axis, it is
// left to that axis. The other axes seldom have a second term, so they make the outer loops.
INLINE void sum_edge(IN_SHARED target_t* sum, GLOBAL const source_t* dy, Sizes s, int along,
                     idx group) {
  const Terms single = {0, 1, 2, 1};
  Terms terms[3] = {single, single, single};
  idx pitches[3] = {0, 0, 0}, pitch = channels_of(s.copy);
  const idx channel = HAS_CHANNELS ? peel(&group, s.copy.position) * GROUP : 0;
  EACH_AXIS {
    const idx i = peel(&group, s.copy.axes[a].count);
    if (a < along && !is_plain(s.folds[a], i)) return;
    const int loop = a == along ? 0 : a < along ? a + 1 : a;
    const Terms own = {i + s.copy.axes[a].shift, s.copy.axes[a].size, 0, s.copy.axes[a].size};
    terms[loop] = a < along ? own : terms_of(s, a, i);
    pitches[loop] = pitch, pitch *= s.copy.axes[a].size;
  }
  dy += group * pitch + channel;
  real totals[GROUP];
  EACH_CHANNEL totals[c] = 0;
  NO_UNROLL for (Terms p = terms[2]; p.first < p.end; p = advanced(p))
    NO_UNROLL for (Terms q = terms[1]; q.first < q.end; q = advanced(q))
      add_line(totals, dy + (p.first * pitches[2] + q.first * pitches[1]), pitches[0], terms[0]);
  EACH_CHANNEL sum[c] = WRITE(totals[c]);
}

KERNEL void pad_grad(ARRAY(const source_t, dy), ARRAY(target_t, dx), Sizes sizes) {
  SEEK(const source_t, dy);
  SEEK(target_t, dx);
  SHARED target_t tile[TILE_GROUPS * GROUP_PITCH] __attribute__((aligned(16)));
  IN_SHARED Pack* staged = (IN_SHARED Pack*)tile + THREAD_IN_BLOCK;
  Pack packs[AT_ONCE];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    packs[turn] = copied_pack(dy, sizes.copy, STRIPED(turn));
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) staged[turn * BLOCK] = packs[turn];
  BARRIER();
  const idx start = (idx)BLOCK_IN_GRID * TILE_GROUPS;
  const idx stop = smaller(start + TILE_GROUPS, sizes.copy.groups);
  EACH_AXIS {
    // Each axis starts at a different warp, since it often has work for only a few threads.
    const idx own = (THREAD_IN_BLOCK + 32 * a) % BLOCK, end = edges_before(sizes, a, stop);
    NO_UNROLL for (idx edge = edges_before(sizes, a, start) + own; edge < end; edge += BLOCK) {
      const idx group = edge_group(sizes, a, edge);
      sum_edge(tile + (group - start) * GROUP_PITCH, dy, sizes, a, group);
    }
  }
  BARRIER();
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    store_pack(dx, sizes.copy, STRIPED(turn), staged[turn * BLOCK]);
}
