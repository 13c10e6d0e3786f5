// Makes the results, or BACKWARD the gradient, from the parts that pool_slide.cl leaves.

#include "pool/pool_values.h"

DEFINE_PACK(Cells, cell, PACK_SIZE)

typedef struct {
  Pooling pooling;
  Grid grid;
  idx parts_at;
} Sizes;

KERNEL void pool_finish(ARRAY(const cell, source), ARRAY(cell, target), ARRAY(trace_t, trace),
                        ARRAY(const cell, x), ARRAY(const Partial, parts), Sizes sizes) {
  SEEK(cell, target);
  SEEK(trace_t, trace);
  SEEK(const cell, x);
  SEEK(const Partial, parts);
  if (THREAD_IN_GRID >= sizes.grid.threads) return;
  const Pooling p = specialised(sizes.pooling);
  const idx to = THREAD_IN_GRID * PACK_SIZE;
  Partial wholes[PACK_SIZE];
  UNROLL for (int i = 0; i < PACK_SIZE; i++) wholes[i] = parts[sizes.parts_at + to + i];
  Cells results;
  UNROLL for (int i = 0; i < PACK_SIZE; i++) {
#if BACKWARD
    const real weight = DIVISOR == OVERRIDE ? one_over(p.divisor_override) : 1;
    const real given = KIND == LP ? lp_gradient(x[to + i], wholes[i]) : wholes[i].value * weight;
    results.at[i] = narrow(given);
#else
    const Place at = place_in(sizes.grid, THREAD_IN_GRID);
    if (KIND == MAX && wholes[i].value == widen(PADDING)) wholes[i].note = first_cell(p, at);
    const real count = row_divisor(p, at.d, at.h) * divisor(p.width, at.w);
    results.at[i] = narrow(result_of(wholes, i, count));
    if (TRACE_BYTES) trace[to + i] = trace_of(wholes[i]);
#endif
  }
  if (WRITE_Y) Cells_store(target + to, results);
}
