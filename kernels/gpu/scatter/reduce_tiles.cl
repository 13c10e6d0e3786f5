// A scatter with no sort. A block keeps a tile of the result in shared memory, and brings in its
// terms by integer atomics, whose order cannot matter: first their peaks, then the rest.
//
// Unless LISTED, the table falls into groups of one tile or a few, and a block reads its group's
// entries itself, a round at a time. A round's terms stay in registers between the two passes.
//
// If LISTED, a block reads the list that group.cl made for its tile, twice, and the second time
// from the cache. A hot list takes three launches: its sections find the PEAKS, they add their
// TALLIES, and one block makes the FINISH. Any other list is done whole, in the second.
//
// Where the entries are cut into slabs, a block leaves its outcomes for join_slabs.cl.
//
// Constants: LISTED, TILE (the most cells), AT_ONCE.

#include "scatter/links.h"
#include "scatter/records.h"
#include "scatter/outcomes.h"
#include "scatter/tallies.h"

#define OWNED CEIL_DIV(TILE, BLOCK)  // the cells that one thread looks after

enum { PEAKS, TALLIES, FINISH };

typedef struct {
  idx abreast;  // the records that a block takes side by side, with a thread for each column
  idx stage, terms, group_terms, slab_terms, group_cells, tile_cells;
  idx cell_terms;  // the most that one cell can have in a slab
  Divisor tiles, slabs, width;
  Lists lists;
  Result result;
  Links links;
} Sizes;

// A block's work. It goes from `begin` to `end` among the updates, or if LISTED among its
// `records`.
typedef struct {
  idx first_cell, cells, tile_start, slab, begin, end;
  int spare;
  GLOBAL const u32* records;
  GLOBAL u32* slot;  // of a hot list
  bool is_section;
} Work;

INLINE Work work_of(Sizes s, GLOBAL const u32* ledger, GLOBAL const u32* records,
                    GLOBAL u32* slots, idx number) {
  Work w;
#if LISTED
  const Stint stint = stint_of(ledger, s.lists, number, s.stage == FINISH);
  const bool is_idle = stint.is_idle;
  number = stint.list, w.is_section = stint.is_section, w.slot = slots + stint.slot;
  w.records = records, w.begin = stint.first, w.end = stint.first + stint.count;
  w.spare = spare_for(stint.length | 1);
#else
  const bool is_idle = w.is_section = false;
#endif
  w.tile_start = peel(&number, s.tiles) * s.tile_cells;
  w.slab = peel(&number, s.slabs);
  w.first_cell = number * s.group_cells + w.tile_start;
  w.cells = smaller(s.group_cells - w.tile_start, s.result.cells - w.first_cell);
  w.cells = is_idle ? 0 : smaller(w.cells, s.tile_cells);
#if !LISTED
  const idx origin = number * s.group_terms, left = smaller(s.group_terms, s.terms - origin);
  w.begin = origin + w.slab * s.slab_terms;
  w.end = w.begin + smaller(s.slab_terms, left - w.slab * s.slab_terms);
  w.spare = spare_for((u32)s.cell_terms);
#endif
  return w;
}

DEFINE_PACK(Start, u32, 1 + NUMBERED)  // of a record

typedef struct {
  Term terms[AT_ONCE];
  int cells[AT_ONCE];  // in the tile, or -1
  bool has_strays;
} Round;

INLINE void load_round(Round* held, Sizes s, Work w, GLOBAL const ENTRY* index,
                       GLOBAL const cell* updates, idx first) {
  idx place = THREAD_IN_BLOCK;
  const idx column = LISTED && CARRIED != 1 ? peel(&place, s.width) : 0;
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    const idx own = first + turn * (LISTED && CARRIED != 1 ? s.abreast : BLOCK) + place;
    const idx number = smaller(own, w.end - 1);
    Term* term = held->terms + turn;
#if LISTED
    GLOBAL const u32* words = w.records + number * RECORD_WORDS;
    const Start start = Start_load(words);
    const idx at = (idx)(start.at[0] & ~FILLER) * s.width.value + column - w.tile_start;
    term->order = NUMBERED ? start.at[1] : 0;
    if (CARRIED) term->value = ((GLOBAL const cell*)words)[FIRST_CARRIED + column];
    else if (!ASSIGNS)
      term->value = updates[link_at(s.links, term->order * s.width.value + column).named];
    const bool is_term = own < w.end && place < s.abreast && !(start.at[0] & FILLER);
    held->cells[turn] = is_term ? (int)at : -1;
#else
    const Link link = followed(s.links, index, number);
    const idx at = link.table - w.first_cell;
    term->order = (u32)(number - w.begin);
    if (!ASSIGNS) term->value = updates[link.named];
    held->cells[turn] = own < w.end && !link.is_stray && within(at, w.cells) ? (int)at : -1;
    held->has_strays |= link.is_stray;
#endif
  }
}

INLINE Outcome outcome_of(Sizes s, Work w, IN_SHARED const u32* words, GLOBAL const cell* updates,
                          int at) {
  const u32 peak = words[at];
  const Tally tally = tally_in_shared(words + TILE + at, TILE);
  Outcome outcome = {total_in(peak, tally, w.spare), (real)is_named(peak, tally)};
  if (ASSIGNS && peak) {
    const idx order = peak - 1;
    const idx term = LISTED ? order * s.width.value + modulo(at, s.width) : w.begin + order;
    outcome.total = total_of(updates[link_at(s.links, term).named]);
  }
  return outcome;
}

// Returns whether it has met a stray entry.
INLINE bool reduce_tile(IN_SHARED u32* words, Sizes s, Work w, GLOBAL cell* y, GLOBAL const cell* x,
                        GLOBAL const ENTRY* index, GLOBAL const cell* updates,
                        GLOBAL Outcome* outcomes) {
  const int thread = THREAD_IN_BLOCK, apart = (int)s.tile_cells;
  const bool finds_peaks = !w.is_section || s.stage == PEAKS;
  const bool tallies = !ASSIGNS && s.stage != PEAKS;
  const int words_kept = !w.is_section || s.stage == PEAKS ? 0 : s.stage == FINISH ? WORDS : 1;
  for (int at = thread; at < w.cells; at += BLOCK)
    UNROLL for (int word = 0; word < WORDS; word++)
      words[word * TILE + at] = word < words_kept ? w.slot[word * apart + at] : 0;

  const idx stride = AT_ONCE * (LISTED ? s.abreast : BLOCK);
  Round held;
  held.has_strays = false;
  u32 peaks[OWNED] = {0};  // as the last round left them
  idx begin = w.begin;
  do {
    const idx end = LISTED ? w.end : smaller(begin + stride, w.end);
    // The second pass goes backwards, from the round that the first has left in the registers.
    idx first = begin + (finds_peaks ? 0 : larger(end - begin - 1, 0) / stride * stride);
    if (begin < end) load_round(&held, s, w, index, updates, first);
    BARRIER();
    while (finds_peaks && begin < end) {
      UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
        if (held.cells[turn] >= 0)
          atomic_max(words + held.cells[turn], peak_for(held.terms[turn]));
      if (!LISTED || first + stride >= end) break;
      load_round(&held, s, w, index, updates, first += stride);
    }
    BARRIER();
#if !LISTED && !ASSIGNS
    UNROLL for (int turn = 0; turn < OWNED; turn++) {
      const int at = thread + turn * BLOCK;
      const u32 peak = at < w.cells ? words[at] : 0;
      if (peak != peaks[turn] && begin > w.begin)
        follow_peak(words + TILE + at, TILE, peaks[turn], peak);
      peaks[turn] = peak;
    }
    BARRIER();
#endif
    while (tallies && begin < end) {
      UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
        const int at = held.cells[turn];
        if (at >= 0)
          merge_in_shared(words + TILE + at, TILE, tally_of(held.terms[turn], words[at], w.spare));
      }
      if (!LISTED || first == begin) break;
      load_round(&held, s, w, index, updates, first -= stride);
    }
    begin = end;
  } while (!LISTED && begin < w.end);

  const bool finishes = s.slabs.value == 1 && (!w.is_section || s.stage == FINISH);
  cell starts[OWNED];
  UNROLL for (int turn = 0; turn < OWNED; turn++)
    if (finishes && thread + turn * BLOCK < w.cells)
      starts[turn] = start_of(s.result, x, y, w.first_cell + thread + turn * BLOCK);
  BARRIER();
  UNROLL for (int turn = 0; turn < OWNED; turn++) {
    const int at = thread + turn * BLOCK;
    if (at >= w.cells) break;
    if (w.is_section && s.stage == PEAKS) {
      if (words[at]) atomic_max(w.slot + at, words[at]);
    } else if (w.is_section && s.stage == TALLIES) {
      merge_in_global(w.slot + apart + at, apart, tally_in_shared(words + TILE + at, TILE));
    } else {
      const Outcome outcome = outcome_of(s, w, words, updates, at);
      if (finishes) finish(s.result, y, w.first_cell + at, starts[turn], outcome);
      else outcomes[w.slab * s.result.cells + w.first_cell + at] = outcome;
    }
  }
  return held.has_strays;
}

KERNEL void reduce_tiles(ARRAY(cell, y), ARRAY(const cell, x), ARRAY(const ENTRY, index),
                         ARRAY(const cell, updates), ARRAY(Outcome, outcomes), ARRAY(u32, ledger),
                         ARRAY(const u32, records), ARRAY(u32, slots), Sizes s) {
  SEEK(cell, y);
  SEEK(const cell, x);
  SEEK(const ENTRY, index);
  SEEK(const cell, updates);
  SEEK(Outcome, outcomes);
  SEEK(u32, ledger);
  SEEK(const u32, records);
  SEEK(u32, slots);
  SHARED u32 words[WORDS * TILE];
  const idx stints = LISTED ? stints_in(ledger, s.lists, s.stage == TALLIES) : BLOCK_IN_GRID + 1;
  for (idx number = BLOCK_IN_GRID; number < stints; number += LISTED ? BLOCKS_IN_GRID : 1) {
    const Work w = work_of(s, ledger, records, slots, number);
    report(s.links, ledger + FLAG, reduce_tile(words, s, w, y, x, index, updates, outcomes));
  }
}
