// The gradient of MAX or AVG over whole row-major planes, as one flat stream of wide stores.
//
// Constants: AT_ONCE, and WIDEST (the cells in one store). A plane has at least that many, so a
// pack lies in at most two planes.

#include "pool/pool_values.h"

DEFINE_PACK(Cells, cell, WIDEST)

typedef struct {
  Pooling pooling;
  Grid grid;
  Divisor cells;
} Sizes;

KERNEL void pool_planes_grad(ARRAY(const cell, dy), ARRAY(cell, dx), ARRAY(const trace_t, trace),
                             ARRAY(const cell, x), Sizes sizes) {
  SEEK(const cell, dy);
  SEEK(cell, dx);
  SEEK(const trace_t, trace);
  const Pooling p = specialised(sizes.pooling);
  const idx cells = sizes.cells.value, all = p.planes * cells;
  const real weight = KIND == AVG ? one_over(row_divisor(p, 0, 0) * divisor(p.width, 0)) : 1;
  Cells packs[AT_ONCE];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    idx plane = smaller(STRIPED(turn) * WIDEST, all - 1);
    const idx first = peel(&plane, sizes.cells), next = smaller(plane + 1, p.planes - 1);
    const cell own = narrow(widen(dy[plane]) * weight), other = narrow(widen(dy[next]) * weight);
    UNROLL for (int i = 0; i < WIDEST; i++) {
      const bool is_own = first + i < cells;
      const bool takes =
          KIND == AVG || (is_own ? trace[plane] == first + i : trace[next] == first + i - cells);
      packs[turn].at[i] = !takes ? 0 : is_own ? own : other;
    }
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    const idx to = STRIPED(turn) * WIDEST;
    if (to + WIDEST <= all) Cells_store(dx + to, packs[turn]);
    else UNROLL for (int i = 0; i < WIDEST; i++) if (to + i < all) dx[to + i] = packs[turn].at[i];
  }
}
