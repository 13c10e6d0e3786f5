// What group.cl lists for reduce_tiles.cl. A record is the number of a row, then that of its entry
// if NUMBERED, and then its CARRIED cells of the updates.
//
// Constants: RECORD_WORDS, NUMBERED, CARRIED.

#include "primitives/lists.h"
#include "runtime/cells.h"

#define FIRST_CARRIED ((4 * (1 + NUMBERED) + sizeof(cell) - 1) / sizeof(cell))
