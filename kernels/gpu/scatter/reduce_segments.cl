// A scatter that reduces, or its gradient. The entries come sorted by target, then by position, so
// those of one row are a segment. A thread takes one pack of columns of SECTION entries.
//
// A segment belongs to the section in which it starts. What it leaves in a later section is a
// fragment, and every GROUP fragments of one segment are joined into one of the next level, so that
// a long segment is a tree. The owner climbs that tree. Every order is thus fixed by the index
// alone. With SAMPLED, each sample of a batch has sections of its own, so it is summed as it would
// be by itself.
//
// The stages are launches: FRAGMENTS, JOIN once for each further level, FINISH, and for a gradient
// SHARE. A gradient finds dy in `y`. `x` has the layout of `y`, and is absent where the two are
// one.
//
// Constants: SECTION, GROUP, AT_ONCE; EXCLUDES, which leaves out the cell of x; and CARRIED: the
// sort moved the updates, and not their positions.

#include "scatter/rows.h"
#include "scatter/totals.h"

enum { FRAGMENTS, JOIN, FINISH, SHARE };

typedef struct {
  idx stage, threads, entries, sections, from_zero, in_place, wants_dx, wants_dupdates;
  idx level_start, level_count, level_span;  // of the fragments that JOIN reads
  idx sample_entries, sample_rows, sample_fragments;
  Divisor sample_items;  // of this launch
  Order order;
  Table table, named, shares;  // the last two are the updates and their gradient
} Sizes;

typedef struct {
  Total at[PACK_SIZE];
} Totals;

DEFINE_PACK(Keys, idx, AT_ONCE)

// The arrays, each moved on to this thread's columns. Its sample has `count` entries from `origin` on.
typedef struct {
  GLOBAL const idx* keys;
  GLOBAL const idx* order;
  GLOBAL const cell *updates, *x;
  GLOBAL cell *y, *dupdates;
  GLOBAL Totals* fragments;
  idx packs, origin, count, stray;
  Table named, shares;
} Work;

#define LOOKED_AT (AT_ONCE / 2)  // fragments at a time
#define READS_VALUES (!GRADIENT || REDUCE != REDUCE_mean)

INLINE Totals totals_of(Cells cells) {
  Totals totals;
  UNROLL for (int i = 0; i < PACK_SIZE; i++) totals.at[i] = total_of(cells.at[i]);
  return totals;
}

INLINE Totals all_joined(Totals early, Totals late) {
  UNROLL for (int i = 0; i < PACK_SIZE; i++) early.at[i] = joined(early.at[i], late.at[i]);
  return early;
}

INLINE idx key_at(Work w, idx place) {
  return !SAMPLED || place < w.count ? w.keys[w.origin + place] : w.stray;
}

INLINE Keys keys_at(Work w, idx place) {
  if (!SAMPLED) return Keys_load(w.keys + place);
  Keys keys;
  UNROLL for (int j = 0; j < AT_ONCE; j++) keys.at[j] = key_at(w, place + j);
  return keys;
}

INLINE Keys entries_at(Work w, idx place) {
  if (!CARRIED && !SAMPLED) return Keys_load(w.order + place);
  Keys entries;
  UNROLL for (int j = 0; j < AT_ONCE; j++) {
    const idx sorted = w.origin + place + j;
    entries.at[j] = CARRIED ? sorted : place + j < w.count ? w.order[sorted] : 0;
  }
  return entries;
}

INLINE Cells update_of(Work w, idx entry) {
  return READS_VALUES ? Cells_load(w.updates + row_offset(w.named, entry)) : Cells_filled(0);
}

INLINE Cells x_of(Work w, Sizes s, idx key) {
  if (!READS_VALUES || EXCLUDES || s.from_zero) return Cells_filled(0);
  return Cells_load((s.in_place ? w.y : w.x) + row_offset(s.table, key));
}

// The target of the segment that reaches this place from before it, or else -1.
INLINE idx carried_into(Work w, Sizes s, idx place) {
  const idx key = key_at(w, place);
  return place > 0 && key_at(w, place - 1) == key && key < s.table.rows ? key : -1;
}

INLINE void make_fragment(Work w, Sizes s, idx section) {
  const idx first = section * SECTION, key = carried_into(w, s, first);
  if (key < 0) return;
  Totals totals;
  NO_UNROLL for (int done = 0; done < SECTION; done += AT_ONCE) {
    const Keys keys = keys_at(w, first + done);
    const Keys entries = entries_at(w, first + done);
    Cells cells[AT_ONCE];
    UNROLL for (int j = 0; j < AT_ONCE; j++)
      if (keys.at[j] == key) cells[j] = update_of(w, entries.at[j]);
    UNROLL for (int j = 0; j < AT_ONCE; j++)
      if (keys.at[j] == key)
        totals = done + j ? all_joined(totals, totals_of(cells[j])) : totals_of(cells[j]);
    if (keys.at[AT_ONCE - 1] != key) break;
  }
  w.fragments[section * w.packs] = totals;
}

// Joins those of a level's fragments, from `next` up to `stop`, that are this segment's. It looks
// at several at once, or each load would wait for the one before. It returns where they end.
INLINE idx take_fragments(Work w, Totals* totals, idx key, idx start, idx span, idx next,
                          idx stop) {
  for (bool goes_on = true; goes_on && next < stop;) {
    bool is_own[LOOKED_AT];
    Totals found[LOOKED_AT];
    UNROLL for (int j = 0; j < LOOKED_AT; j++)
      is_own[j] = key_at(w, smaller(next + j, stop - 1) * span) == key && next + j < stop;
    UNROLL for (int j = 0; j < LOOKED_AT; j++)
      if (is_own[j]) found[j] = w.fragments[(start + next + j) * w.packs];
    UNROLL for (int j = 0; j < LOOKED_AT; j++)
      if (is_own[j]) *totals = all_joined(*totals, found[j]), next++;
    goes_on = is_own[LOOKED_AT - 1];
  }
  return next;
}

INLINE void join_fragments(Work w, Sizes s, idx group) {
  const idx first = group * GROUP, key = carried_into(w, s, first * s.level_span);
  if (key < 0) return;
  Totals totals = w.fragments[(s.level_start + first) * w.packs];
  const idx stop = smaller(first + GROUP, s.level_count);
  take_fragments(w, &totals, key, s.level_start, s.level_span, first + 1, stop);
  w.fragments[(s.level_start + s.level_count + group) * w.packs] = totals;
}

// Takes in the rest of a segment from section `next` on, in the largest fragments that fit.
INLINE Totals climbed(Work w, Sizes s, Totals totals, idx key, idx next) {
  idx start = 0, count = s.sections, span = SECTION;
  while (next < count && key_at(w, next * span) == key) {
    const idx stop = smaller((next + GROUP - 1) / GROUP * GROUP, count);
    next = take_fragments(w, &totals, key, start, span, next, stop);
    if (next % GROUP || next == count) break;
    start += count, count = (count + GROUP - 1) / GROUP, next /= GROUP, span *= GROUP;
  }
  return totals;
}

#if GRADIENT
INLINE Cells gradients_of(Totals totals, Cells values, Cells dy) {
  Cells cells;
  UNROLL for (int i = 0; i < PACK_SIZE; i++)
    cells.at[i] = gradient_of(totals.at[i], READS_VALUES ? values.at[i] : 0, dy.at[i]);
  return cells;
}

// Gives its gradient to each entry of the segment from `place` to the end of its section.
INLINE void share_out(Work w, Totals totals, Cells dy, idx key, idx place) {
  do {
    const idx entry = w.order[w.origin + place];
    const Cells shares = gradients_of(totals, update_of(w, entry), dy);
    Cells_store(w.dupdates + row_offset(w.shares, entry), shares);
  } while (++place % SECTION && key_at(w, place) == key);
}

// The owner has left the segment's total in its first fragment, and has overwritten dy in `y`.
INLINE void share_fragment(Work w, Sizes s, GLOBAL const cell* dy, idx section) {
  const idx first = section * SECTION, key = carried_into(w, s, first);
  if (key < 0) return;
  idx low = 1, high = section;
  while (low < high) {
    const idx middle = (low + high) / 2;
    if (key_at(w, middle * SECTION - 1) == key) high = middle;
    else low = middle + 1;
  }
  share_out(w, w.fragments[low * w.packs], Cells_load(dy + row_offset(s.table, key)), key, first);
}

// Skipped entries, which sort after those of all samples, have no gradient.
INLINE void clear_skipped(Work w, Sizes s, idx first) {
  for (idx place = first + SECTION - 1; place >= first && w.keys[place] == w.stray; place--)
    if (w.order[place] < s.entries)
      Cells_store(w.dupdates + row_offset(w.shares, w.order[place]), Cells_filled(0));
}
#endif

INLINE void close_segment(Work w, Sizes s, Totals totals, idx key, idx begun) {
  GLOBAL cell* row = w.y + row_offset(s.table, key);
#if GRADIENT
  const Cells dy = Cells_load(row);
  if (s.wants_dupdates) share_out(w, totals, dy, key, begun);
  if (s.wants_dx)
    Cells_store(row, EXCLUDES ? Cells_filled(0) : gradients_of(totals, x_of(w, s, key), dy));
#else
  Cells cells;
  UNROLL for (int i = 0; i < PACK_SIZE; i++) cells.at[i] = result_of(totals.at[i]);
  Cells_store(row, cells);
#endif
}

INLINE void finish_section(Work w, Sizes s, idx section) {
  const idx first = section * SECTION;
  idx previous = section ? key_at(w, first - 1) : -1, key = -1, begun = 0;
  const idx carried = previous;
  if (key_at(w, first + SECTION - 1) == carried) return;
  Totals totals;
  NO_UNROLL for (idx place = first; place < first + SECTION; place += AT_ONCE) {
    const Keys keys = keys_at(w, place);
    const Keys entries = entries_at(w, place);
    Cells cells[AT_ONCE], starts[AT_ONCE];
    bool owned[AT_ONCE];
    UNROLL for (int j = 0; j < AT_ONCE; j++) {
      owned[j] = keys.at[j] != carried && keys.at[j] < s.table.rows;
      if (owned[j]) cells[j] = update_of(w, entries.at[j]);
      if (owned[j] && keys.at[j] != previous) starts[j] = x_of(w, s, keys.at[j]);
      previous = keys.at[j];
    }
    UNROLL for (int j = 0; j < AT_ONCE; j++) {
      const bool begins = owned[j] && keys.at[j] != key;
      if (begins) {
        if (key >= 0) close_segment(w, s, totals, key, begun);
        key = keys.at[j], begun = place + j, totals = totals_of(starts[j]);
      }
      if (EXCLUDES && begins) totals = totals_of(cells[j]);
      else if (owned[j]) totals = all_joined(totals, totals_of(cells[j]));
    }
  }
  if (key < 0) return;
  totals = climbed(w, s, totals, key, section + 1);
  close_segment(w, s, totals, key, begun);
  if (GRADIENT && section + 1 < s.sections && key_at(w, first + SECTION) == key)
    w.fragments[(section + 1) * w.packs] = totals;
}

// Where a sample's entries start among the sorted ones. It searches only if some were skipped.
INLINE idx origin_of(GLOBAL const idx* keys, Sizes s, idx sample) {
  idx low = 0, high = sample * s.sample_entries;
  while (low < high && keys[s.entries - 1] == s.table.rows) {
    const idx middle = low + (high - low) / 2;
    if (keys[middle] < sample * s.sample_rows) low = middle + 1;
    else high = middle;
  }
  return high;
}

KERNEL void reduce_segments(ARRAY(const idx, keys), ARRAY(const idx, order),
                            ARRAY(Totals, fragments), ARRAY(cell, y), ARRAY(const cell, updates),
                            ARRAY(const cell, x), ARRAY(const cell, dy), ARRAY(cell, dupdates),
                            Sizes sizes) {
  SEEK(const idx, keys);
  SEEK(const idx, order);
  SEEK(Totals, fragments);
  SEEK(cell, y);
  SEEK(const cell, updates);
  SEEK(const cell, x);
  SEEK(const cell, dy);
  SEEK(cell, dupdates);
  idx section = THREAD_IN_GRID;
  if (section >= sizes.threads) return;
  const idx pack = peel_pack(&section, sizes.order), column = pack_offset(sizes.table, pack);
  const idx item = section, packs = sizes.table.packs.value;
  idx sample = SAMPLED ? item : 0;
  if (SAMPLED) section = peel(&sample, sizes.sample_items);
  const idx origin = SAMPLED ? origin_of(keys, sizes, sample) : 0;
  const idx count = SAMPLED ? origin_of(keys, sizes, sample + 1) - origin : sizes.entries;
  const Work w = {keys, order, updates + pack_offset(sizes.named, pack), x + column, y + column,
                  dupdates + pack_offset(sizes.shares, pack),
                  fragments + (sample * sizes.sample_fragments * packs + pack),
                  packs, origin, count, sizes.table.rows, sizes.named, sizes.shares};
  if (sizes.stage == FRAGMENTS) make_fragment(w, sizes, section);
  else if (sizes.stage == JOIN) join_fragments(w, sizes, section);
  else if (sizes.stage == FINISH) finish_section(w, sizes, section);
#if GRADIENT
  else {
    if (item * SECTION < sizes.entries) clear_skipped(w, sizes, item * SECTION);
    share_fragment(w, sizes, dy + column, section);
  }
#endif
}
