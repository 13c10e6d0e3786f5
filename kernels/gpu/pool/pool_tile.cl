// Pooling with a small window. A thread makes a tile of TH x TW outputs, for PACK_SIZE channels.
//
// It loads each input row of the tile once, in wide packs, reduces it along the width, and folds
// that into every output row that covers it. So overlapping windows share loads and arithmetic,
// and many loads are in flight at once, which is what fills the memory bus.

#include "pool/pool_tile.h"

// A loaded line starts on a pack boundary, LEAD columns before the tile's own first column.
#define LEAD (CEIL_DIV(PW, READ_COLUMNS) * READ_COLUMNS)
#define LINE_PACKS CEIL_DIV(LEAD - PW + (TW - 1) * SW + SPAN_W, READ_COLUMNS)
#if LINE_PACKS > 31
#error a line has more packs than a mask has bits
#endif

DEFINE_PACK(Outputs, cell, WRITE_PACK)
DEFINE_PACK(Traces, trace_t, WRITE_PACK)
DEFINE_FLUSH(flush_traces, trace_t)

// Reduces the tile's windows in the slice `d` of x. The notes of MAX start from `note`.
INLINE void reduce_slice(GLOBAL const cell* x, Pooling p, Place at, idx d, idx note, Partial* tile) {
  const Line columns = {TW, SW, SPAN_W, DW, 0, true}, rows = {TH, SH, SPAN_H, DH, 0, true};
  const idx h0 = at.h * TH * SH - PH, w0 = at.w * TW * SW - LEAD;
  const idx corner = settled(input_offset(p, at.plane, d, h0, w0) + at.channel);
  const u32 in_row = settled(packs_inside(w0, LINE_PACKS, READ_COLUMNS, p.width.size));
  Partial down[SLOTS];
  UNROLL for (int step = 0; step < (TH - 1) * SH + SPAN_H; step++) {
    const int row = item_for(rows, step);
    GLOBAL const cell* start = x + (corner + row * (p.width.size * p.channels));
    real line[LINE_PACKS * READ_PACK];
    read_line(within(h0 + row, p.height.size), in_row, line, start, LINE_PACKS, p.channels, PADDING);
    Partial across[SLOTS], running;
    UNROLL for (int i = 0; i < PACK_SIZE; i++) {
      UNROLL for (int j = 0; j < (TW - 1) * SW + SPAN_W; j++) {
        const int column = item_for(columns, j);
        const real value = term(line[(LEAD - PW + column) * PACK_SIZE + i], i);
        take(columns, j, part_of(value, note_of(p, 0, 0, column)), &running, across + i, PACK_SIZE);
      }
    }
    UNROLL for (int i = 0; i < SLOTS; i++) {
      if (KIND == MAX) across[i].note += note + note_of(p, 0, row, 0);
      take(rows, step, across[i], down + i, tile + i, SLOTS);
    }
  }
}

// The trace of MAX for a result of the tile. Its note counts from the tile's first tap in slice 0.
INLINE idx traced(Pooling p, Place at, int th, int tw, idx note) {
  if (TAP_TRACE) return tap_of(note - note_of(p, at.d * SD - PD, th * SH, tw * SW));
  return note + note_of(p, 0, at.h * TH * SH - PH, at.w * TW * SW - PW);
}

// The same for the window's first real cell, which wins if all have the lowest value, as padding does.
INLINE idx first_traced(Pooling p, Place at, int th, int tw) {
  const Range deep = window(p.depth, at.d), tall = window(p.height, at.h * TH + th);
  const Range wide = window(p.width, at.w * TW + tw);
  const idx h = tall.first - (at.h * TH * SH - PH), w = wide.first - (at.w * TW * SW - PW);
  const bool is_empty = deep.count == 0 || tall.count == 0 || wide.count == 0;
  return is_empty ? -1 : traced(p, at, th, tw, note_of(p, deep.first, h, w));
}

INLINE void write_tile(GLOBAL const cell* x, STAGED cell* y, STAGED trace_t* trace, Pooling p,
                       Place at, Stage stage, const Partial* tile) {
  const idx oh0 = at.h * TH, ow0 = at.w * TW;
  const idx top = (at.plane * p.depth.count + at.d) * p.height.count + oh0;
  const idx corner = settled(staged_offset(stage, top, ow0 * p.channels + at.channel));
  const idx rows = settled(p.height.count - oh0), columns = settled(p.width.count - ow0);
  real all = 0;
  u64 lowest = 0;  // a bit for each result
  UNROLL for (int th = 0; th < TH; th++) {
    const real row_count = row_divisor(p, at.d, oh0 + th);
    UNROLL for (int pack = 0; pack < TW / WRITE_COLUMNS; pack++) {
      const bool is_inside = (!th || th < rows) & (!pack || pack * WRITE_COLUMNS < columns);
      Outputs results;
      Traces traces;
      UNROLL for (int i = 0; i < WRITE_PACK; i++) {
        const int slot = pack * WRITE_PACK + i;
        const real count = row_count * divisor(p.width, ow0 + slot / PACK_SIZE);
        Partial whole = tile[th * SLOTS + slot];
#if IS_FLOAT_MEAN
        const real result = finite_over_count(whole.value, count);
        all += result;
#else
        const real result = result_of(tile + th * SLOTS, slot, count);
#endif
        if (KIND == MAX && TRACE_BYTES) {
          whole.note = traced(p, at, th, slot / PACK_SIZE, whole.note);
          if (is_inside & (whole.value == widen(PADDING))) lowest |= (u64)1 << (th * SLOTS + slot);
        }
        results.at[i] = narrow(result);
        traces.at[i] = trace_of(whole);
      }
      const idx to = corner + th * stage.pitch + pack * WRITE_COLUMNS * p.channels;
      if (WRITE_Y && is_inside) PUT(Outputs, y + to, results, WRITE_PACK, PUT_CELLS);
      if (TRACE_BYTES && is_inside) PUT(Traces, trace + to, traces, WRITE_PACK, PUT_CELLS);
    }
  }

  // The rare results that are now wrong are put right one by one.
  NO_UNROLL for (int i = 0; i < TH * SLOTS && (KIND == MAX ? lowest != 0 : all - all != 0); i++) {
    const int th = i / SLOTS, tw = i % SLOTS / PACK_SIZE;
    const idx to = corner + th * stage.pitch + tw * p.channels + i % PACK_SIZE;
#if KIND == MAX
    if (lowest >> i & 1) trace[to] = first_traced(p, at, th, tw);
#elif IS_FLOAT_MEAN
    const Place own = {at.channel + i % PACK_SIZE, ow0 + tw, oh0 + th, at.d, at.plane};
    if (th < rows && tw < columns && !is_finite(widen(y[to])))
      y[to] = narrow(shrunk_mean(x, p, own));
#endif
  }
}

INLINE void make_tiles(GLOBAL const cell* x, STAGED cell* y, STAGED trace_t* trace, Sizes sizes,
                       Stage stage) {
  const Pooling p = with_window(sizes.pooling);
  Place at = place_in(sizes.grid, stage.thread);
  const idx first = at.d * WALKED;
  const idx stop = WALKED > 1 ? smaller(first + WALKED, p.depth.count) : first + 1;
  Ring ring;
  advance(&ring, RING, nothing(0));

  NO_UNROLL for (at.d = first - (RING - 1); at.d < stop; at.d++) {
    // A walking thread has only the window's last slice left to read.
    NO_UNROLL for (int into = RING - 1; into < SPAN_D; into += DD) {
      const idx d = at.d * SD - PD + into;
      if (RANK == 3 && !within(d, p.depth.size)) continue;
      Partial tile[TH * SLOTS];
      reduce_slice(x, p, at, d, note_of(p, d, 0, 0), tile);
      UNROLL for (int j = 0; j < RING; j += DD)
        UNROLL for (int i = 0; i < TH * SLOTS; i++)
          ring.at[j][i] = KD == 1 ? tile[i] : fold(ring.at[j][i], tile[i]);
    }
    if (at.d >= first) write_tile(x, y, trace, p, at, stage, ring.at[0]);
    advance(&ring, 1, nothing(0));
  }
}

ROOMY_KERNEL_IF(CHANNELS_LAST)
void pool_tile(ARRAY(const cell, x), ARRAY(cell, y), ARRAY(trace_t, trace), Sizes sizes) {
  SEEK(const cell, x);
  SEEK(cell, y);
  SEEK(trace_t, trace);
  fetch_ahead(x, sizeof(cell), sizes.ahead);
  OPEN(cell, own_y, y, WRITE_Y);
  OPEN(trace_t, own_trace, trace, TRACE_BYTES);
  const Stage stage = stage_of(sizes.staging);
  if (stage.thread >= 0) make_tiles(x, own_y, own_trace, sizes, stage);
  if (HELD) BARRIER();
  if (WRITE_Y) flush_cells(y, own_y, stage, sizes.staging);
  if (TRACE_BYTES) flush_traces(trace, own_trace, stage, sizes.staging);
}
