// The gradient of MAX where each cell lies in very many windows, too many to look through.
//
// Each output adds its dy to the cell that won, in fixed point, so the order does not matter. That
// takes four launches, which `stage` tells apart. A cell's peak and sum lie together in `words`.

#include "pool/pool_values.h"
#include "primitives/fixed_point.h"

#define CELL_WORDS (1 + FIXED_WORDS)

enum { CLEAR, FIND_PEAKS, ADD, FINISH };

typedef struct {
  Pooling pooling;
  Grid grid;
  Divisor width, height;
  idx stage, spare;
} Sizes;

KERNEL void pool_winners_grad(ARRAY(const cell, dy), ARRAY(cell, dx), ARRAY(const trace_t, trace),
                              ARRAY(const cell, x), ARRAY(u32, words), Sizes s) {
  SEEK(const cell, dy);
  SEEK(cell, dx);
  SEEK(const trace_t, trace);
  SEEK(u32, words);
  const idx own = THREAD_IN_GRID;
  if (own >= s.grid.threads) return;
  if (s.stage == CLEAR) {
    UNROLL for (int i = 0; i < CELL_WORDS; i++) words[own * CELL_WORDS + i] = 0;
  } else if (s.stage == FINISH) {
    words += own * CELL_WORDS;
    dx[own] = narrow(value_of(fixed_in_global(words + 1, 1), *words, s.spare));
  } else {
    const Pooling p = specialised(s.pooling);
    const Place at = place_in(s.grid, own);
    if (winner_at(p, at, trace[own], s.width, s.height).plane < 0) return;
    words += (input_offset(p, at.plane, 0, 0, (idx)trace[own]) + at.channel) * CELL_WORDS;
    const real gradient = widen(dy[own]);
    if (s.stage == FIND_PEAKS) atomic_max(words, peak_of(gradient));
    else add_in_global(words + 1, 1, fixed_of(gradient, *words, s.spare));
  }
}
