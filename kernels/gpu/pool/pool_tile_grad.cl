// The gradient of pooling with a small window, as a gather: no atomics, and one order of summing.
//
// A thread owns a tile of TH x TW inputs, for PACK_SIZE channels. It loads each row of the outputs
// that cover the tile once, and adds it to the cells that it belongs to. Where the tile is a
// multiple of the stride, which output covers which cell is known at compile time.

#include "pool/pool_tile.h"

// The first and last outputs that may cover a tile, counted from its first cell over the stride.
#define FIRST_OUTPUT(pad, span, stride) CEIL_DIV((pad) - (span) + 1, stride)
#define LAST_OUTPUT(tile, pad, stride) \
  (((tile) - 1 + ((tile) % (stride) ? (stride) - 1 : 0) + (pad)) / (stride))

// A loaded line starts on a pack boundary.
#define LINE_START (FLOOR_DIV(FIRST_OUTPUT(PW, SPAN_W, SW), READ_COLUMNS) * READ_COLUMNS)
#define LINE_PACKS ((LAST_OUTPUT(TW, PW, SW) - LINE_START) / READ_COLUMNS + 1)
#define LINE_COLUMNS (LINE_PACKS * READ_COLUMNS)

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

#define FIRST_ROW FIRST_OUTPUT(PH, SPAN_H, SH)
#define EACH_PACK \
  UNROLL for (int th = 0; th < TH; th++) UNROLL for (int pack = 0; pack < TW / WRITE_COLUMNS; pack++)
#define IS_INSIDE(at) \
  (((at).h * TH + th < p.height.size) & ((at).w * TW + pack * WRITE_COLUMNS < p.width.size))

// Adds to a tile what it gets from the slice `od` of dy. Its cells lie `into_d` those windows.
INLINE void add_slice(GLOBAL const cell* dy, GLOBAL const trace_t* trace, Pooling p, Place at, idx od,
                      int into_d, const Inputs* cells, Partial* tile) {
  const Start top = start_of(at.h, TH, SH), left = start_of(at.w, TW, SW);
  const Line rows = {TH, SH, SPAN_H, DH, top.phase + PH - FIRST_ROW * SH, TH % SH == 0};
  const Line columns = {TW, SW, SPAN_W, DW, left.phase + PW - LINE_START * SW, TW % SW == 0};
  const idx oh0 = top.strides + FIRST_ROW, ow0 = left.strides + LINE_START;
  const idx corner = settled(output_offset(p, at.plane, od, oh0, ow0) + at.channel);
  const u32 in_row = settled(packs_inside(ow0, LINE_PACKS, READ_COLUMNS, p.width.count));
  real column_weights[LINE_COLUMNS];
  UNROLL for (int j = 0; j < LINE_COLUMNS; j++) column_weights[j] = one_over(divisor(p.width, ow0 + j));

  Partial down[SLOTS];
  UNROLL for (int step = 0; step <= LAST_OUTPUT(TH, PH, SH) - FIRST_ROW; step++) {
    const int row = KIND == AVG ? item_for(rows, step) : step;
    const bool has_row = within(oh0 + row, p.height.count);
    const idx start = corner + row * (p.width.count * p.channels);
    real line[LINE_PACKS * READ_PACK];
    read_line(has_row, in_row, line, dy + start, LINE_PACKS, p.channels, 0);
#if KIND == AVG
    const real row_weight = one_over(row_divisor(p, od, oh0 + row));
    Partial across[SLOTS], running;
    UNROLL for (int i = 0; i < SLOTS; i++) across[i] = partial(0, 0);
    UNROLL for (int i = 0; i < PACK_SIZE; i++) {
      UNROLL for (int j = 0; j < LINE_COLUMNS; j++) {
        const int column = item_for(columns, j);
        const Partial share = partial(line[column * PACK_SIZE + i], column_weights[column]);
        take(columns, j, share, &running, across + i, PACK_SIZE);
      }
    }
    UNROLL for (int i = 0; i < SLOTS; i++)
      take(rows, step, partial(across[i].value, row_weight), down + i, tile + i, SLOTS);
#else
    Traces traces[LINE_PACKS];
    UNROLL for (int pack = 0; pack < LINE_PACKS; pack++) {
      GLOBAL const trace_t* from = trace + start + (i64)(pack * READ_COLUMNS) * p.channels;
      traces[pack] = Traces_filled(no_trace());
      Traces_load_if((has_row ? in_row : 0) & 1 << pack, traces + pack, from);
    }
    UNROLL for (int i = 0; i < TH * SLOTS; i++) {
      const int th = i / SLOTS, tw = i % SLOTS / PACK_SIZE;
      UNROLL for (int j = 0; j < LINE_COLUMNS; j++) {
        const int k = j * PACK_SIZE + i % PACK_SIZE;
        const trace_t traced = traces[k / READ_PACK].at[k % READ_PACK];
        const bool is_covered = has_item(rows, th, row) & has_item(columns, tw, j);
#if KIND == MAX
        const int into_h = th + rows.lead - row * SH, into_w = tw + columns.lead - j * SW;
        const idx tap = tap_of(note_of(p, into_d, into_h, into_w));
        const idx own = TAP_TRACE ? tap : note_of(p, at.d, at.h * TH + th, at.w * TW + tw);
        if (is_covered & (traced == own)) tile[i].value += line[k];
#else
        const cell own = cells[i / WRITE_PACK].at[i % WRITE_PACK];
        if (is_covered) tile[i].value += lp_gradient(own, share_of(line[k], traced));
#endif
      }
    }
#endif
  }
}

// Only AVG walks.
INLINE void make_tiles(GLOBAL const cell* dy, STAGED cell* dx, GLOBAL const trace_t* trace,
                       GLOBAL const cell* x, Sizes sizes, Stage stage) {
  const Pooling p = with_window(sizes.pooling);
  Place at = place_in(sizes.grid, stage.thread);
  const idx first = at.d * WALKED;
  const idx stop = WALKED > 1 ? smaller(first + WALKED, p.depth.size) : first + 1;
  Ring ring;
  advance(&ring, RING, partial(0, 0));

  Inputs cells[TH * TW / WRITE_COLUMNS];
  if (KIND == LP) EACH_PACK {
    const idx h = at.h * TH + th, w = at.w * TW + pack * WRITE_COLUMNS;
    GLOBAL const cell* from = x + (input_offset(p, at.plane, at.d, h, w) + at.channel);
    cells[th * TW / WRITE_COLUMNS + pack] = IS_INSIDE(at) ? Inputs_load(from) : Inputs_filled(0);
  }

  NO_UNROLL for (at.d = first - (RING - 1); at.d < stop; at.d++) {
    const Start front = start_of(at.d, 1, SD);
    const int last_slice = LAST_OUTPUT(1, PD, SD);  // a walking thread has added all the others
    const int first_slice = WALKED > 1 ? last_slice : FIRST_OUTPUT(PD, SPAN_D, SD);
    NO_UNROLL for (int slice = first_slice; slice <= last_slice; slice++) {
      const idx od = front.strides + slice;
      const int into_d = front.phase + PD - slice * SD;
      if (RANK == 3 && !(within(od, p.depth.count) && is_tap(into_d, SPAN_D, DD))) continue;
      const bool is_apart = KIND == AVG && KD > 1;
      Partial tile[TH * SLOTS];
      UNROLL for (int i = 0; i < TH * SLOTS; i++) tile[i] = partial(0, 0);
      add_slice(dy, trace, p, at, od, into_d, cells, is_apart ? tile : ring.at[0]);
      UNROLL for (int j = 0; j < RING; j += DD)
        UNROLL for (int i = 0; i < TH * SLOTS; i++) if (is_apart) ring.at[j][i].value += tile[i].value;
    }
    const idx top = (at.plane * p.depth.size + at.d) * p.height.size + at.h * TH;
    const idx corner = settled(staged_offset(stage, top, at.w * TW * p.channels + at.channel));
    EACH_PACK {
      Inputs results;
      UNROLL for (int i = 0; i < WRITE_PACK; i++)
        results.at[i] = narrow(ring.at[0][th * SLOTS + pack * WRITE_PACK + i].value);
      const idx to = corner + th * stage.pitch + pack * WRITE_COLUMNS * p.channels;
      if (at.d >= first && IS_INSIDE(at)) PUT(Inputs, dx + to, results, WRITE_PACK, PUT_CELLS);
    }
    advance(&ring, 1, partial(0, 0));
  }
}

KERNEL void pool_tile_grad(ARRAY(const cell, dy), ARRAY(cell, dx), ARRAY(const trace_t, trace),
                           ARRAY(const cell, x), Sizes sizes) {
  SEEK(const cell, dy);
  SEEK(cell, dx);
  SEEK(const cell, x);
  SEEK(const trace_t, trace);
  fetch_ahead(dy, sizeof(cell), sizes.ahead);
  if (KIND != AVG) fetch_ahead(trace, sizeof(trace_t), sizes.ahead);
  OPEN(cell, own_dx, dx, true);
  const Stage stage = stage_of(sizes.staging);
  if (stage.thread >= 0) make_tiles(dy, own_dx, trace, x, sizes, stage);
  if (HELD) BARRIER();
  flush_cells(dx, own_dx, stage, sizes.staging);
}
