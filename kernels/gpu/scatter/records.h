// What group.cl lists for reduce_tiles.cl. A record is the number of a row, then that of its entry
// if NUMBERED, and then its CARRIED cells of the updates. Where the row has the bit FILLER, the
// record only takes up room.
//
// Constants: RECORD_WORDS, NUMBERED, CARRIED.

#include "primitives/lists.h"
#include "runtime/cells.h"

#define FILLER 0x80000000u
#define FIRST_CARRIED ((4 * (1 + NUMBERED) + sizeof(cell) - 1) / sizeof(cell))
