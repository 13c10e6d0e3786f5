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

// The outputs whose windows span this input. A dilated one may still step over it.
INLINE Range spanning(Axis axis, idx input) {
  const idx offset = input * axis.scale.value + axis.shift;
  Range range;
  range.first = offset < axis.span ? 0 : divide(offset - axis.span, axis.step) + 1;
  range.count = smaller(divide(offset, axis.step) + 1, axis.count) - range.first;
  return range;
}

KERNEL void pool_any_grad(ARRAY(const cell, dy), ARRAY(cell, dx), ARRAY(const cell, x),
                          ARRAY(const trace_t, trace), Sizes sizes) {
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
  idx planes[REPEAT];  // past the last plane, the last is read again and nothing is written
  UNROLL for (int r = 0; r < REPEAT; r++) {
    planes[r] = output_offset(p, smaller(at.plane * REPEAT + r, p.planes - 1), 0, 0, 0) + at.channel;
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
        UNROLL for (int r = 0; r < REPEAT; r++) {
          const idx from = planes[r] + output_offset(p, 0, od, oh, ow);
          const Cells loaded = Cells_load(dy + from);
          const Traces traced = KIND == AVG ? Traces_filled(0) : Traces_load(trace + from);
          UNROLL for (int i = 0; i < PACK_SIZE; i++) {
            const real gradient = widen(loaded.at[i]);
            if (KIND != MAX)
              sums[r][i] = fma(gradient, KIND == AVG ? weight : (real)traced.at[i], sums[r][i]);
            else if (traced.at[i] == own)
              sums[r][i] += gradient;
          }
        }
      }
    }
  }

  UNROLL for (int r = 0; r < REPEAT; r++) {
    if (at.plane * REPEAT + r >= p.planes) continue;
    const idx to = input_offset(p, at.plane * REPEAT + r, at.d, at.h, at.w) + at.channel;
    Cells cells;
    if (KIND == LP) cells = Cells_load(x + to);
    UNROLL for (int i = 0; i < PACK_SIZE; i++)
      cells.at[i] = narrow(KIND == LP ? lp_gradient(cells.at[i], sums[r][i]) : sums[r][i]);
    Cells_store(dx + to, cells);
  }
}
