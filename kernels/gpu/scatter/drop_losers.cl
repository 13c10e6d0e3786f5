// Of the entries with one target, marks all but the last as skipped. It is launched twice: to
// claim, and to drop.
//
// Atomics on one word run one at a time, so a block first settles what it can in shared memory.

#include "primitives/winners.h"

typedef struct {
  idx drops, entries, rows;
  Board board;
} Sizes;

KERNEL void drop_losers(ARRAY(idx, targets), ARRAY(unsigned_idx, words), Sizes sizes) {
  SEEK(idx, targets);
  SEEK(unsigned_idx, words);
  SHARED u32 latest[BLOCK];
  SHARED idx known[BLOCK];
  const idx entry = THREAD_IN_GRID, target = entry < sizes.entries ? targets[entry] : sizes.rows;
  const u32 own = THREAD_IN_BLOCK, slot = (u32)target * 0x9e3779b9u / (0xffffffffu / BLOCK + 1);
  latest[own] = 0;
  known[own] = target;
  BARRIER();  // in both launches: PoCL mishandles a barrier that a branch may skip
  if (!sizes.drops) atomic_max(latest + slot, own);
  BARRIER();
  if (target >= sizes.rows) return;
  if (sizes.drops) {
    if (!has_won(words, sizes.board, target, entry)) targets[entry] = sizes.rows;
  } else if (latest[slot] == own || known[latest[slot]] != target) {
    claim(words, sizes.board, target, entry);
  }
}
