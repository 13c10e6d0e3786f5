// What group.cl leaves for reduce_tiles.cl: a list of records for each tile, in no fixed order.
//
// A record is a row's number, then its entry's if NUMBERED, and then its CARRIED cells of the
// updates. A list of more than two sections is hot: several blocks share it, and meet in a slot of
// global memory.
//
// Constants: RECORD_WORDS, NUMBERED, CARRIED.

#include "runtime/cells.h"

// The ledger's words: these, each list's length, each list's end, and the sections of hot lists.
enum { FLAG, PLACED, SLOTS_TAKEN, SECTIONS_TAKEN, LENGTHS };
enum { OF_LIST, IN_SLOT, IN_ORDER, SECTION_WORDS };

typedef struct {
  idx count, section, slot_words;  // a section is so many records
} Lists;

#define FIRST_CARRIED ((4 * (1 + NUMBERED) + sizeof(cell) - 1) / sizeof(cell))

INLINE idx end_at(Lists lists, idx list) { return LENGTHS + lists.count + list; }
INLINE idx section_at(Lists lists, idx n) { return LENGTHS + 2 * lists.count + n * SECTION_WORDS; }
INLINE bool is_hot(Lists lists, u32 length) { return length > 2 * lists.section; }
