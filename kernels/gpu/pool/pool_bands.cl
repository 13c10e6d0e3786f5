// A max or mean of floats with few channels, over large or adaptive windows that hardly overlap.
//
// A thread that read its own window would read far from its neighbours. So a block takes *bands*,
// each of which is the cells under one row of windows:
//   1. a thread goes down a band, and reduces each of TW neighbouring cells of its rows;
//   2. a thread joins those parts for one window, from shared memory.
//
// Step 1 sees a row as flat cells, whatever their channels. It loads BATCH rows at once, in packs
// of READ_CELLS.

#include "pool/pool_values.h"
#include "primitives/ahead.h"
#include "primitives/reading.h"

// A block has one of the `pieces` of a row, for `together` bands. A piece has `written` windows,
// and `readers` threads in step 1.
typedef struct {
  Ahead ahead;
  Pooling pooling;
  Grid grid;
  idx together;
  Divisor pieces, written, readers;
} Sizes;

// `left` is the first of the thread's cells in a row. The note of MAX is its row's first cell.
INLINE void reduce_down(GLOBAL const cell* x, Pooling p, Place band, idx left, Partial* parts) {
  const Range deep = window(p.depth, band.d), tall = window(p.height, band.h);
  const idx row_cells = p.width.size * p.channels;
  const u32 in_row = settled(packs_inside(left, TW / READ_CELLS, READ_CELLS, row_cells));
  const idx corner = settled(input_offset(p, band.plane, 0, 0, 0) + left);
  const idx skipped = (p.height.size - tall.count) * p.width.size;  // from a slice to the next
  idx rows = deep.count * tall.count, in_slice = tall.count;
  idx row = rows ? cell_offset(p, deep.first, tall.first, 0) : 0;
  UNROLL for (int i = 0; i < TW; i++) parts[i] = nothing(row);
  NO_UNROLL for (; rows > 0; rows -= BATCH) {
    real lines[BATCH][TW];
    idx notes[BATCH];
    UNROLL for (int b = 0; b < BATCH; b++) {
      GLOBAL const cell* start = x + (corner + row * p.channels);
      const u32 inside = b == 0 || b < rows ? in_row : 0;
      UNROLL for (int i = 0; i < TW; i += READ_CELLS)
        read_if(inside & 1 << i / READ_CELLS, lines[b] + i, start + i, READ_CELLS, PADDING);
      notes[b] = row, row += p.width.size;
      if (RANK == 3 && --in_slice == 0) in_slice = tall.count, row += skipped;
    }
    UNROLL for (int b = 0; b < BATCH; b++)
      UNROLL for (int i = 0; i < TW; i++) parts[i] = fold(parts[i], part_of(lines[b][i], notes[b]));
  }
}

// The grid has one place for each band.
INLINE Place band_at(Grid grid, idx number) {
  Place band = {0, 0, 0, 0, number};
  band.h = peel(&band.plane, grid.rows);
  if (RANK == 3) band.d = peel(&band.plane, grid.slices);
  return band;
}

ROOMY_KERNEL_IF(FLOAT_BYTES > 2)
void pool_bands(ARRAY(const cell, x), ARRAY(cell, y), ARRAY(trace_t, trace), Sizes s) {
  SEEK(const cell, x);
  SEEK(cell, y);
  SEEK(trace_t, trace);
  SHARED real values[BLOCK * TW] PACK_ALIGNED;
  SHARED idx notes[KIND == MAX ? BLOCK * TW : 1] PACK_ALIGNED;
  fetch_ahead(x, sizeof(cell), s.ahead);
  const Pooling p = specialised(s.pooling);
  idx block = BLOCK_IN_GRID;
  const idx first_output = peel(&block, s.pieces) * s.written.value;
  const idx first_band = block * s.together;
  const int bands = smaller(s.together, s.grid.threads - first_band);
  const idx left = window(p.width, first_output).first * p.channels & -READ_CELLS;

  idx band = THREAD_IN_BLOCK;
  const idx reader = peel(&band, s.readers);
  if (band < bands) {
    Partial parts[TW];
    reduce_down(x, p, band_at(s.grid, first_band + band), left + reader * TW, parts);
    UNROLL for (int i = 0; i < TW; i++) {
      values[THREAD_IN_BLOCK * TW + i] = parts[i].value;
      if (KIND == MAX) notes[THREAD_IN_BLOCK * TW + i] = parts[i].note;
    }
  }
  BARRIER();

  const int items = bands * s.written.value * p.channels;
  NO_UNROLL for (int item = THREAD_IN_BLOCK; item < items; item += BLOCK) {
    band = item;
    const idx channel = CHANNELS_LAST ? peel(&band, s.grid.packs) : 0;
    const idx w = first_output + peel(&band, s.written);
    if (w >= p.width.count) continue;
    Place at = band_at(s.grid, first_band + band);
    at.w = w, at.channel = channel;
    const Range wide = window(p.width, w);
    const int first = band * s.readers.value * TW + (wide.first * p.channels + channel - left);
    Partial whole = nothing(first_cell(p, at));
    UNROLL_BY(4) for (int i = 0; i < (int)wide.count; i++) {
      const int from = first + i * (int)p.channels;
      whole = join(whole, part_of(values[from], KIND == MAX ? notes[from] + wide.first + i : 0));
    }
    real result = result_of(&whole, 0, row_divisor(p, at.d, at.h) * divisor(p.width, w));
#if KIND == AVG
    if (!is_finite(result)) result = shrunk_mean(x, p, at);
#endif
    const idx to = output_offset(p, at.plane, at.d, at.h, w) + channel;
    if (WRITE_Y) y[to] = narrow(result);
    if (TRACE_BYTES) trace[to] = trace_of(whole);
  }
}
