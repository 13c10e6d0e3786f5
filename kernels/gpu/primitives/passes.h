// The types of a kernel that may be one pass of several. The arrays between two passes hold `real`.
//
// Constants: READS_CELLS and WRITES_CELLS, which are false for such an array.

#include "runtime/cells.h"

#if READS_CELLS
typedef cell source_t;
#define READ widen
#else
typedef real source_t;
#define READ
#endif
#if WRITES_CELLS
typedef cell target_t;
#define WRITE narrow
#else
typedef real target_t;
#define WRITE
#endif
