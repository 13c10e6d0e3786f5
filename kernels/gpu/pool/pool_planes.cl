// Pooling of whole planes that are small and row-major, as after the last layer of a network.
//
// A thread reduces one plane. Its cells are too few to fill wide loads, so the block first copies
// all its planes, which lie side by side, into shared memory.
//
// Constants: CELLS (the most in a plane), WIDEST (the cells in the widest load).

#include "pool/pool_values.h"

// A gap every 128 bytes keeps planes of any size in different banks.
#define GAP (sizeof(cell) < 4 ? (u32)(4 / sizeof(cell)) : 1u)
#define STAGED(n) ((n) + (n) / (u32)(128 / sizeof(cell)) * GAP)
#define TURNS ((CELLS + WIDEST - 1) / WIDEST)

DEFINE_PACK(Cells, cell, WIDEST)

typedef struct {
  Pooling pooling;
  Grid grid;
} Sizes;

KERNEL void pool_planes(ARRAY(const cell, x), ARRAY(cell, y), ARRAY(trace_t, trace), Sizes sizes) {
  SEEK(const cell, x);
  SEEK(cell, y);
  SEEK(trace_t, trace);
  SHARED cell staged[STAGED(TURNS * WIDEST * BLOCK)];
  const Pooling p = specialised(sizes.pooling);
  const idx first = (idx)BLOCK_IN_GRID * BLOCK, plane = THREAD_IN_GRID;
  const u32 cells = p.width.size, all = smaller(p.planes - first, BLOCK) * cells;
  x += first * cells;

  Cells loaded[TURNS];
  UNROLL for (int turn = 0; turn < TURNS; turn++) {
    const u32 at = (turn * BLOCK + THREAD_IN_BLOCK) * WIDEST;
    if (at + WIDEST <= all) loaded[turn] = Cells_load(x + at);
  }
  UNROLL for (int turn = 0; turn < TURNS; turn++) {
    const u32 at = (turn * BLOCK + THREAD_IN_BLOCK) * WIDEST;
    if (at + WIDEST <= all)
      UNROLL for (int i = 0; i < WIDEST; i++) staged[STAGED(at) + i] = loaded[turn].at[i];
  }
  const u32 last = all - all % WIDEST + THREAD_IN_BLOCK;
  if (last < all) staged[STAGED(last)] = x[last];
  BARRIER();
  if (plane >= p.planes) return;

  Partial whole = nothing(0);
  UNROLL_BY(8) for (u32 i = 0; i < cells; i++)
    whole = fold(whole, part_of(term(widen(staged[STAGED((u32)THREAD_IN_BLOCK * cells + i)]), 0), i));
  const real result = result_of(&whole, 0, row_divisor(p, 0, 0) * divisor(p.width, 0));
  if (WRITE_Y) y[plane] = narrow(result);
  if (TRACE_BYTES) trace[plane] = trace_of(whole);
}
