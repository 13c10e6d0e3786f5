// One level of the pyramids of pool_slide.h. A thread makes one total.

#include "pool/pool_slide.h"

typedef struct {
  Pooling pooling;
  Grid grid;
  Pass pass;
  Divisor items;
  idx level;
} Sizes;

KERNEL void pool_totals(ARRAY(const cell, source), ARRAY(cell, target), ARRAY(const trace_t, trace),
                        ARRAY(const cell, x), ARRAY(Partial, parts), Sizes sizes) {
  SEEK(const cell, source);
  SEEK(const trace_t, trace);
  SEEK(Partial, parts);
  idx rest = THREAD_IN_GRID;
  if (rest >= sizes.grid.threads) return;
  const Pass pass = sizes.pass;
  const idx inner = peel(&rest, pass.inner), start = peel(&rest, pass.gap);
  const idx item = peel(&rest, sizes.items);
  const Line line = {source, trace, parts, rest, start, inner};
  const idx end = smaller((item + 1) * BASE, item_from(pass, line, pass.sources));
  parts[total_at(pass, line, sizes.level, item)] =
      items_of(specialised(sizes.pooling), pass, line, sizes.level - 1, item * BASE, end);
}
