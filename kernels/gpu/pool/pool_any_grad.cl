// The gradient of pooling with any window, as a gather: no atomics, and one order of summing.
//
// A thread owns one input position in each of REPEAT planes. It works out once which outputs cover
// that position and with what weight, and then adds them up for all its planes.

#include "pool/pool_values.h"

DEFINE_PACK(Cells, cell, PACK_SIZE)
DEFINE_PACK(Traces, trace_t, PACK_SIZE)

typedef struct {
  Pooling pooling;
  Grid grid;
} Sizes;

ROOMY_KERNEL_IF(KIND == AVG)
void pool_any_grad(ARRAY(const cell, dy), ARRAY(cell, dx), ARRAY(const trace_t, trace),
                   ARRAY(const cell, x), Sizes sizes) {
  SEEK(const cell, dy);
  SEEK(cell, dx);
  SEEK(const cell, x);
  SEEK(const trace_t, trace);
  if (THREAD_IN_GRID >= sizes.grid.threads) return;
  const Pooling p = specialised(sizes.pooling);
  const Place at = place_in(sizes.grid, THREAD_IN_GRID);
  const Range deep = spanning(p.depth, at.d), tall = spanning(p.height, at.h);
  const Range wide = spanning(p.width, at.w);
  const idx own = cell_offset(p, at.d, at.h, at.w);

  real sums[REPEAT][PACK_SIZE];
  Cells cells[REPEAT];
  // The last thread moves back to have REPEAT planes too, and does not write those of another.
  const idx plane = smaller(at.plane * REPEAT, p.planes - REPEAT);
  const int skipped = at.plane * REPEAT - plane;
  const idx first = settled(input_offset(p, plane, at.d, at.h, at.w) + at.channel);
  const idx inputs = input_offset(p, 1, 0, 0, 0), outputs = output_offset(p, 1, 0, 0, 0);
  UNROLL for (int r = 0; r < REPEAT; r++) {
    if (KIND == LP) cells[r] = Cells_load(x + first + (i64)r * inputs);
    UNROLL for (int i = 0; i < PACK_SIZE; i++) sums[r][i] = 0;
  }

  NO_UNROLL for (idx od = deep.first; od < deep.first + deep.count; od++) {
    if (DILATED && !covers(p.depth, od, at.d)) continue;
    NO_UNROLL for (idx oh = tall.first; oh < tall.first + tall.count; oh++) {
      if (DILATED && !covers(p.height, oh, at.h)) continue;
      const real rows = row_divisor(p, od, oh);
      NO_UNROLL for (idx ow = wide.first; ow < wide.first + wide.count; ow++) {
        if (DILATED && !covers(p.width, ow, at.w)) continue;
        const real weight = one_over(rows * divisor(p.width, ow));
        i64 from = output_offset(p, plane, od, oh, ow) + at.channel;
        Cells loaded[REPEAT];  // all before any is used, so that they are in flight together
        UNROLL for (int r = 0; r < REPEAT; r++) loaded[r] = Cells_load(dy + from + (i64)r * outputs);
        UNROLL for (int r = 0; r < REPEAT; r++, from += outputs) {
          const Traces traced = KIND == AVG ? Traces_filled(no_trace()) : Traces_load(trace + from);
          UNROLL for (int i = 0; i < PACK_SIZE; i++) {
            const Partial share = share_of(widen(loaded[r].at[i]), traced.at[i]);
#if KIND == MAX
            if (traced.at[i] == own) sums[r][i] += share.value;
#elif KIND == AVG
            sums[r][i] = fma(share.value, weight, sums[r][i]);
#else
            sums[r][i] += lp_gradient(cells[r].at[i], share);
#endif
          }
        }
      }
    }
  }

  GLOBAL cell* to = dx + first;
  UNROLL for (int r = 0; r < REPEAT; r++, to += inputs) {
    UNROLL for (int i = 0; i < PACK_SIZE; i++) cells[r].at[i] = narrow(sums[r][i]);
    if (r >= skipped) Cells_store(to, cells[r]);
  }
}
