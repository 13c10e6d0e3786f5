// Groups the entries by the tile that they name, as lists.h describes: it counts the lists'
// lengths, or if it PLACES, writes the records.
//
// A block takes a chunk of one slab's entries. If STAGED, it first groups them in shared memory,
// so that neighbouring threads write neighbouring records.
//
// Constants: PLACES, STAGED, AT_ONCE, MOST_TILES.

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

KERNEL void group(ARRAY(u32, ledger), ARRAY(const ENTRY, index), ARRAY(const cell, updates),
                  ARRAY(u32, records), ARRAY(u32, slots), Sizes s) {
  SEEK(u32, ledger);
  SEEK(const ENTRY, index);
  SEEK(const cell, updates);
  SEEK(u32, records);
  SEEK(u32, slots);
  SHARED u32 tallies[MOST_TILES];
#if STAGED && PLACES
  SHARED u32 staged[CHUNK];  // first a counter, and then one word of each record at a time
  if (THREAD_IN_BLOCK == 0) staged[0] = 0;
#endif
  const int thread = THREAD_IN_BLOCK;
  idx batch = BLOCK_IN_GRID;
  const idx chunk = peel(&batch, s.chunks), first_list = batch * s.tiles;
  const idx slab = peel(&batch, s.slabs), origin = batch * s.per_batch;
  const idx first = origin + slab * s.per_slab + chunk * CHUNK + thread;
  const idx stop = origin + smaller((slab + 1) * s.per_slab, s.per_batch);
  idx rows[AT_ONCE];  // -1 for none
  bool has_strays = false;
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    const Link link = followed(s.links, index, smaller(first + turn * BLOCK, stop - 1));
    rows[turn] = link.is_stray || first + turn * BLOCK >= stop ? -1 : link.table;
    has_strays |= link.is_stray;
  }
  for (int tile = thread; tile < s.tiles; tile += BLOCK) tallies[tile] = 0;
  BARRIER();
  u32 places[AT_ONCE];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    if (rows[turn] >= 0) places[turn] = atomic_add(tallies + divide(rows[turn], s.tile_rows), 1u);
  BARRIER();

#if !PLACES
  for (int tile = thread; tile < s.tiles; tile += BLOCK)
    if (tallies[tile]) atomic_add(ledger + length_at(first_list + tile), tallies[tile]);
  report(s.links, ledger + FLAG, has_strays);
#else
  u32 starts[OWNED], own = 0;  // of this chunk's records in each list
  UNROLL for (int turn = 0; turn < OWNED; turn++) {
    const int tile = thread + turn * BLOCK;
    const u32 tally = tile < s.tiles ? tallies[tile] : 0;
    starts[turn] = tally ? atomic_add(ledger + end_at(s.lists, first_list + tile), tally) : 0;
    own += tally;
  }
#if STAGED
  own = atomic_add(staged, own);
  UNROLL for (int turn = 0; turn < OWNED; turn++)
    if (thread + turn * BLOCK < s.tiles) {
      const u32 tally = tallies[thread + turn * BLOCK];
      tallies[thread + turn * BLOCK] = own, starts[turn] -= own, own += tally;
    }
  BARRIER();
  const u32 filled = staged[0];
  BARRIER();
  u32 seconds[AT_ONCE];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    places[turn] = rows[turn] < 0 ? CHUNK : places[turn] + tallies[divide(rows[turn], s.tile_rows)];
    if (places[turn] < CHUNK) staged[places[turn]] = (u32)rows[turn];
    seconds[turn] = record_of(s, updates, 0, smaller(first + turn * BLOCK, stop - 1)).at[1];
  }
  BARRIER();
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    rows[turn] = thread + turn * BLOCK < filled ? (idx)staged[thread + turn * BLOCK] : -1;
#endif
  UNROLL for (int turn = 0; turn < OWNED; turn++)
    if (thread + turn * BLOCK < s.tiles) tallies[thread + turn * BLOCK] = starts[turn];
  BARRIER();
#if STAGED
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    if (places[turn] < CHUNK) staged[places[turn]] = seconds[turn];
  BARRIER();
#endif
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
#if STAGED
    if (rows[turn] < 0) continue;
    const u32 place = thread + turn * BLOCK;
    const Record record = {{(u32)rows[turn], staged[place]}};
#else
    const idx entry = smaller(first + turn * BLOCK, stop - 1);
    const Record record = record_of(s, updates, rows[turn], entry);
    if (rows[turn] < 0) continue;
    const u32 place = places[turn];
#endif
    const u32 to = tallies[divide(rows[turn], s.tile_rows)] + place;
    Record_store(records + (idx)to * RECORD_WORDS, record);
  }
  clear_slots(ledger, s.lists, slots);
#endif
}
