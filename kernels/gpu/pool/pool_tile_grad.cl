// The gradient of pooling with a small window, as a gather: no atomics, and one order of summing.
//
// A thread owns a tile of TH x TW inputs, for PACK_SIZE channels. It loads each row of the outputs
// that cover the tile once, and adds it to the cells that it belongs to. Where the tile is a
// multiple of the stride, which output covers which cell is known at compile time.

#include "pool/pool_tile.h"

// The first and last outputs that may cover a tile, counted from its first cell over the stride.
#define FIRST_OUTPUT(pad, span, stride) CEIL_DIV((pad) - (span) + 1, stride)
#define LAST_OUTPUT(tile, pad, stride) (((tile) - 1 + ((tile) % (stride) ? (stride) - 1 : 0) + (pad)) / (stride))

// A loaded line starts on a pack boundary.
#define LINE_START (FLOOR_DIV(FIRST_OUTPUT(PW, SPAN_W, SW), READ_COLUMNS) * READ_COLUMNS)
#define LINE_PACKS ((LAST_OUTPUT(TW, PW, SW) - LINE_START) / READ_COLUMNS + 1)
#define LINE_COLUMNS (LINE_PACKS * READ_COLUMNS)

DEFINE_PACK(Outputs, cell, READ_PACK)
DEFINE_PACK(Traces, trace_t, READ_PACK)
DEFINE_PACK(Inputs, cell, WRITE_PACK)

// A tile's first cell, as whole strides and the cells left over.
typedef struct {
  idx strides;
  int phase;
} Start;

INLINE Start start_of(idx tile_number, int tile, int stride) {
  const unsigned_idx first_cell = tile_number * tile;
  const Start even = {tile_number * (tile / stride), 0};
  const Start uneven = {(idx)(first_cell / stride), (int)(first_cell % stride)};
  return tile % stride ? uneven : even;
}

KERNEL void pool_tile_grad(ARRAY(const cell, dy), ARRAY(cell, dx), ARRAY(const trace_t, trace),
                           ARRAY(const cell, x), Sizes sizes) {
  SEEK(const cell, dy);
  SEEK(cell, dx);
  SEEK(const cell, x);
  SEEK(const trace_t, trace);
  if (THREAD_IN_GRID >= sizes.grid.threads) return;
  const Pooling p = with_window(sizes.pooling);
  const Place at = place_in(sizes.grid, THREAD_IN_GRID);
  const idx h0 = at.h * TH, w0 = at.w * TW;
  const Start front = start_of(at.d, 1, SD), top = start_of(at.h, TH, SH), left = start_of(at.w, TW, SW);
  const idx ow0 = left.strides + LINE_START;

  real column_weights[LINE_COLUMNS];
  UNROLL for (int j = 0; j < LINE_COLUMNS; j++)
    column_weights[j] = KIND == AVG ? one_over(divisor(p.width, ow0 + j)) : 1;

  real tile[TH][TW * PACK_SIZE];
  UNROLL for (int th = 0; th < TH; th++)
    UNROLL for (int i = 0; i < TW * PACK_SIZE; i++) tile[th][i] = 0;

  Inputs cells[TH][TW / WRITE_COLUMNS];
#define EACH_PACK \
  UNROLL for (int th = 0; th < TH; th++) UNROLL for (int pack = 0; pack < TW / WRITE_COLUMNS; pack++)
#define IS_INSIDE (h0 + th < p.height.size && w0 + pack * WRITE_COLUMNS < p.width.size)
#define OFFSET (input_offset(p, at.plane, at.d, h0 + th, w0 + pack * WRITE_COLUMNS) + at.channel)
  if (KIND == LP) EACH_PACK cells[th][pack] = IS_INSIDE ? Inputs_load(x + OFFSET) : Inputs_filled(0);

  NO_UNROLL for (int slice = FIRST_OUTPUT(PD, SPAN_D, SD); slice <= LAST_OUTPUT(1, PD, SD); slice++) {
    const idx od = front.strides + slice;
    const int into_d = front.phase + PD - slice * SD;  // how far into its window the cell lies
    if (RANK == 3 && !(within(od, p.depth.count) && is_tap(into_d, SPAN_D, DD))) continue;
    UNROLL for (int row = FIRST_OUTPUT(PH, SPAN_H, SH); row <= LAST_OUTPUT(TH, PH, SH); row++) {
      const idx oh = top.strides + row;
      real line[LINE_PACKS * READ_PACK];
      trace_t traces[LINE_PACKS * READ_PACK];
      UNROLL for (int pack = 0; pack < LINE_PACKS; pack++) {
        const idx ow = ow0 + pack * READ_COLUMNS;
        Outputs loaded = Outputs_filled(0);
        Traces traced = Traces_filled(no_trace());
        if (within(oh, p.height.count) & within(ow, p.width.count)) {
          const idx from = output_offset(p, at.plane, od, oh, ow) + at.channel;
          loaded = Outputs_load(dy + from);
          if (KIND != AVG) traced = Traces_load(trace + from);
        }
        UNROLL for (int i = 0; i < READ_PACK; i++) {
          const int j = pack * READ_PACK + i;
          traces[j] = traced.at[i];
          line[j] = share_of(loaded.at[i], traced.at[i]).value * column_weights[j / PACK_SIZE];
        }
      }
      const real row_weight = KIND == AVG ? one_over(row_divisor(p, od, oh)) : 1;
      UNROLL for (int i = 0; i < TW * PACK_SIZE; i++) {
        const int tw = i / PACK_SIZE;
        real across = 0;
        UNROLL for (int j = 0; j < LINE_COLUMNS; j++) {
          const int into_w = tw + left.phase + PW - (LINE_START + j) * SW;
          const int k = j * PACK_SIZE + i % PACK_SIZE;
          const bool covered = is_tap(into_w, SPAN_W, DW);
          if (KIND == AVG && covered) across += line[k];
          UNROLL for (int th = 0; th < TH; th++) {
            const int into_h = th + top.phase + PH - row * SH;
#if KIND == MAX
            const idx own = TAP_TRACE ? trace_at(p, into_d, into_h, into_w, 0, 0, 0)
                                      : trace_at(p, at.d, h0 + th, w0 + tw, 0, 0, 0);
            if (covered & is_tap(into_h, SPAN_H, DH) & (traces[k] == own)) tile[th][i] += line[k];
#elif KIND == LP
            const cell own = cells[th][i / WRITE_PACK].at[i % WRITE_PACK];
            if (covered & is_tap(into_h, SPAN_H, DH))
              tile[th][i] += lp_gradient(own, partial(line[k], traces[k].peak));
#endif
          }
        }
        UNROLL for (int th = 0; th < TH; th++)
          if (KIND == AVG && is_tap(th + top.phase + PH - row * SH, SPAN_H, DH))
            tile[th][i] = fma(across, row_weight, tile[th][i]);
      }
    }
  }

  EACH_PACK {
    if (!IS_INSIDE) continue;
    UNROLL for (int i = 0; i < WRITE_PACK; i++)
      cells[th][pack].at[i] = narrow(tile[th][pack * WRITE_PACK + i]);
    Inputs_store(dx + OFFSET, cells[th][pack]);
  }
}
