// Pooling with a small window. A thread makes a tile of TH x TW outputs, for PACK_SIZE channels.
//
// It loads each input row of the tile once, in wide packs, reduces it along the width, and folds
// that into every output row that covers it. So overlapping windows share loads and arithmetic,
// and many loads are in flight at once, which is what fills the memory bus.

#include "pool/pool_tile.h"

// A loaded line starts on a pack boundary, LEAD columns before the tile's own first column.
#define LEAD (CEIL_DIV(PW, READ_COLUMNS) * READ_COLUMNS)
#define LINE_PACKS CEIL_DIV(LEAD - PW + (TW - 1) * SW + SPAN_W, READ_COLUMNS)

DEFINE_PACK(Inputs, cell, READ_PACK)
DEFINE_PACK(Outputs, cell, WRITE_PACK)
DEFINE_PACK(Traces, trace_t, WRITE_PACK)

#if MAY_OVERFLOW
// An infinite or NaN mean may come from an overflow, so it is summed again with terms times SHRUNK.
INLINE real shrunk_mean(GLOBAL const cell* x, Pooling p, Place at) {
  const Range deep = window(p.depth, at.d), tall = window(p.height, at.h);
  const Range wide = window(p.width, at.w);
  real sum = 0;
  NO_UNROLL for (int tap = 0; tap < KD * KH * KW && sum == sum; tap++) {
    const int kd = tap / (KH * KW), kh = tap / KW % KH, kw = tap % KW;
    if (kd >= deep.count || kh >= tall.count || kw >= wide.count) continue;
    const idx d = deep.first + kd * DD, h = tall.first + kh * DH, w = wide.first + kw * DW;
    sum += widen(x[input_offset(p, at.plane, d, h, w) + at.channel]) * SHRUNK;
  }
  return over_count(sum, row_divisor(p, at.d, at.h) * divisor(p.width, at.w)) * (1 / SHRUNK);
}
#endif

KERNEL void pool_tile(ARRAY(const cell, x), ARRAY(cell, y), ARRAY(trace_t, trace), Sizes sizes) {
  SEEK(const cell, x);
  SEEK(cell, y);
  SEEK(trace_t, trace);
  if (THREAD_IN_GRID >= sizes.grid.threads) return;
  const Pooling p = with_window(sizes.pooling);
  const Place at = place_in(sizes.grid, THREAD_IN_GRID);
  const idx oh0 = at.h * TH, ow0 = at.w * TW;
  const idx d0 = at.d * SD - PD, h0 = oh0 * SH - PH, w0 = ow0 * SW - PW;

  // Until the end, the note of MAX counts from the window's first tap.
  Partial tile[TH][TW * PACK_SIZE];
  UNROLL for (int th = 0; th < TH; th++)
    UNROLL for (int i = 0; i < TW * PACK_SIZE; i++) tile[th][i] = nothing(0);

  NO_UNROLL for (int kd = 0; kd < KD; kd++) {
    const idx d = d0 + kd * DD;
    if (RANK == 3 && !within(d, p.depth.size)) continue;
    UNROLL for (int row = 0; row < (TH - 1) * SH + SPAN_H; row++) {
      real line[LINE_PACKS * READ_PACK];
      const idx h = h0 + row, w = ow0 * SW - LEAD;
      GLOBAL const cell* start = x + (input_offset(p, at.plane, d, h, w) + at.channel);
      UNROLL for (int pack = 0; pack < LINE_PACKS; pack++) {
        Inputs loaded = Inputs_filled(PADDING);
        if (within(h, p.height.size) & within(w + pack * READ_COLUMNS, p.width.size))
          loaded = Inputs_load(start + pack * READ_COLUMNS * p.channels);
        UNROLL for (int i = 0; i < READ_PACK; i++) line[pack * READ_PACK + i] = term(loaded.at[i], i);
      }
      UNROLL for (int i = 0; i < TW * PACK_SIZE; i++) {
        const int first = (LEAD - PW + i / PACK_SIZE * SW) * PACK_SIZE + i % PACK_SIZE;
        Partial across = part_of(line[first], 0);
        UNROLL for (int kw = 1; kw < KW; kw++) {
          const idx where = trace_at(p, 0, 0, kw * DW, 0, 0, 0);
          across = fold(across, part_of(line[first + kw * DW * PACK_SIZE], where));
        }
        UNROLL for (int th = 0; th < TH; th++) {
          if (!is_tap(row - th * SH, SPAN_H, DH)) continue;
          Partial part = across;
          if (KIND == MAX) part.note += trace_at(p, kd * DD, row - th * SH, 0, 0, 0, 0);
          tile[th][i] = KD == 1 && row == th * SH ? part : fold(tile[th][i], part);
        }
      }
    }
  }

  const Range deep = window(p.depth, at.d);
  real all = 0;
  UNROLL for (int th = 0; th < TH; th++) {
    const idx oh = oh0 + th, top = h0 + th * SH;
    const Range tall = window(p.height, oh);
    const real rows = row_divisor(p, at.d, oh);
    UNROLL for (int pack = 0; pack < TW / WRITE_COLUMNS; pack++) {
      Outputs results;
      Traces traces;
      UNROLL for (int i = 0; i < WRITE_PACK; i++) {
        const int tw = pack * WRITE_COLUMNS + i / PACK_SIZE;
        const idx left = w0 + tw * SW;
        Partial whole = tile[th][pack * WRITE_PACK + i];
        if (KIND == MAX) whole.note += trace_at(p, d0, top, left, d0, top, left);
        if (KIND == MAX && whole.value == widen(PADDING)) {  // padding must not win the tie
          const Range wide = window(p.width, ow0 + tw);
          const bool empty = deep.count == 0 || tall.count == 0 || wide.count == 0;
          whole.note = empty ? -1 : trace_at(p, deep.first, tall.first, wide.first, d0, top, left);
        }
        const real count = rows * divisor(p.width, ow0 + tw);
        const real result = result_of(tile[th], pack * WRITE_PACK + i, count);
        results.at[i] = narrow(result);
        traces.at[i] = trace_of(whole);
        if (MAY_OVERFLOW) all += result;
      }
      const idx ow = ow0 + pack * WRITE_COLUMNS;
      if (oh < p.height.count && ow < p.width.count) {
        const idx to = output_offset(p, at.plane, at.d, oh, ow) + at.channel;
        if (WRITE_Y) Outputs_store(y + to, results);
        if (TRACE_BYTES) Traces_store(trace + to, traces);
      }
    }
  }

#if MAY_OVERFLOW
  NO_UNROLL for (int i = 0; i < TH * TW * PACK_SIZE && !is_finite(all); i++) {
    Place own = at;
    own.channel += i % PACK_SIZE, own.w = ow0 + i / PACK_SIZE % TW, own.h = oh0 + i / PACK_SIZE / TW;
    if (own.h >= p.height.count || own.w >= p.width.count) continue;
    const idx to = output_offset(p, own.plane, own.d, own.h, own.w) + own.channel;
    if (!is_finite(widen(y[to]))) y[to] = narrow(shrunk_mean(x, p, own));
  }
#endif
}
