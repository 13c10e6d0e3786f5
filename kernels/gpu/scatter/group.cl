// Groups the entries by the tile that they name, as lists.h describes: it counts the lists'
// lengths, or if it PLACES, writes the records.
//
// A block takes a chunk of one slab's entries, and groups them in shared memory. Each group is
// filled up to whole sectors of 32 bytes, since a GPU takes thrice as long to write parts of those.
//
// Constants: PLACES, AT_ONCE, MOST_TILES, RECORDS_IN_SECTOR; STAGED, the records that shared memory
// holds at a time.

#include "scatter/links.h"
#include "scatter/records.h"

#define CHUNK (AT_ONCE * BLOCK)
#define OWNED CEIL_DIV(MOST_TILES, BLOCK)  // the tiles that one thread looks after

typedef struct {
  idx per_batch, per_slab, tiles;
  idx columns[CARRIED + 1];  // their offsets in a row of the updates, and one to spare
  Divisor chunks, slabs, tile_rows;
  Lists lists;
  Links links;
} Sizes;

DEFINE_PACK(Record, u32, RECORD_WORDS)

INLINE Record record_of(Sizes s, GLOBAL const cell* updates, idx row, idx entry) {
  union {
    Record whole;
    cell cells[CEIL_DIV(4 * RECORD_WORDS, sizeof(cell))];
  } record = {Record_filled(0)};
  record.whole.at[0] = (u32)row;
  if (NUMBERED) record.whole.at[1] = (u32)entry;
  const idx first = link_at(s.links, entry).named;
  UNROLL for (int column = 0; column < CARRIED; column++)
    record.cells[FIRST_CARRIED + column] = updates[first + s.columns[column]];
  return record.whole;
}

INLINE idx tile_of(Sizes s, Record record) { return divide(record.at[0] & ~FILLER, s.tile_rows); }
INLINE u32 filled_up(u32 records) { return (records + RECORDS_IN_SECTOR - 1) & -RECORDS_IN_SECTOR; }

KERNEL void group(ARRAY(u32, ledger), ARRAY(const ENTRY, index), ARRAY(const cell, updates),
                  ARRAY(u32, records), ARRAY(u32, slots), Sizes s) {
  SEEK(u32, ledger);
  SEEK(const ENTRY, index);
  SEEK(const cell, updates);
  SEEK(u32, records);
  SEEK(u32, slots);
  SHARED u32 tallies[MOST_TILES];
#if PLACES
  SHARED Record staged[STAGED] __attribute__((aligned(16)));
  IN_SHARED u32* counter = staged[0].at;  // until the records come
  if (THREAD_IN_BLOCK == 0) *counter = 0;
#endif
  const int thread = THREAD_IN_BLOCK;
  idx batch = BLOCK_IN_GRID;
  const idx chunk = peel(&batch, s.chunks), first_list = batch * s.tiles;
  const idx slab = peel(&batch, s.slabs), origin = batch * s.per_batch;
  const idx first = origin + slab * s.per_slab + chunk * CHUNK + thread;
  const idx stop = origin + smaller((slab + 1) * s.per_slab, s.per_batch);
  Record own[AT_ONCE];
  bool has_strays = false;
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    const idx entry = smaller(first + turn * BLOCK, stop - 1);
    const Link link = followed(s.links, index, entry);
    own[turn] = record_of(s, updates, link.table, entry);
    if (link.is_stray || first + turn * BLOCK >= stop) own[turn].at[0] = FILLER;
    has_strays |= link.is_stray;
  }
  for (int tile = thread; tile < s.tiles; tile += BLOCK) tallies[tile] = 0;
  BARRIER();
  u32 places[AT_ONCE];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    places[turn] =
        own[turn].at[0] == FILLER ? FILLER : atomic_add(tallies + tile_of(s, own[turn]), 1u);
  BARRIER();

#if !PLACES
  for (int tile = thread; tile < s.tiles; tile += BLOCK)
    if (tallies[tile]) atomic_add(ledger + length_at(first_list + tile), filled_up(tallies[tile]));
  report(s.links, ledger + FLAG, has_strays);
#else
  // For each tile: where its records end in the chunk, and how far they move from there to its
  // list.
  u32 ends[OWNED], moves[OWNED], start = 0;
  UNROLL for (int turn = 0; turn < OWNED; turn++) {
    const int tile = thread + turn * BLOCK;
    const u32 room = filled_up(ends[turn] = tile < s.tiles ? tallies[tile] : 0);
    moves[turn] = room ? atomic_add(ledger + end_at(s.lists, first_list + tile), room) : 0;
    start += room;
  }
  start = atomic_add(counter, start);
  UNROLL for (int turn = 0; turn < OWNED; turn++) {
    if (thread + turn * BLOCK < s.tiles) tallies[thread + turn * BLOCK] = start;
    ends[turn] += start, moves[turn] -= start, start = filled_up(ends[turn]);
  }
  BARRIER();
  const u32 in_all = *counter;
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) places[turn] += tallies[tile_of(s, own[turn])];
  BARRIER();
  UNROLL for (int turn = 0; turn < OWNED; turn++)
    if (thread + turn * BLOCK < s.tiles) tallies[thread + turn * BLOCK] = moves[turn];
  u32 done = 0;
  do {
    UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
      if (places[turn] - done < STAGED) staged[places[turn] - done] = own[turn];
    UNROLL for (int turn = 0; turn < OWNED; turn++) {
      Record filler = Record_filled(0);
      filler.at[0] = FILLER | (u32)((thread + turn * BLOCK) * s.tile_rows.value);
      const u32 end = ends[turn] - done;
      UNROLL for (int more = 0; more < RECORDS_IN_SECTOR - 1; more++)
        if (end < STAGED && end + more < filled_up(end)) staged[end + more] = filler;
    }
    BARRIER();
    for (u32 place = thread; place < min(in_all - done, (u32)STAGED); place += BLOCK) {
      const Record record = staged[place];
      const u32 to = tallies[tile_of(s, record)] + done + place;
      Record_store(records + (idx)to * RECORD_WORDS, record);
    }
    BARRIER();
  } while ((done += STAGED) < in_all);
  clear_slots(ledger, s.lists, slots);
#endif
}
