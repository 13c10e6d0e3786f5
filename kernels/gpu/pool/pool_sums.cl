// A mean of floats whose windows overlap much, one axis after the other in shared memory.
//
// A block takes strips of TH rows of the result:
//   1. a thread goes down PACK_SIZE neighbouring cells of a row, and sums them for each row of its strip;
//   2. a thread goes along one of those rows of sums, and makes TW results.
// With a stride of 1 the gradient is such a sum too, of terms that are divided first.
//
// Constants: KH KW SH SW, the window's size and stride. CHANNELS and SUMS, a block's channels and
// sums. FACTORS, its columns' divisors, or going backward its rows' weights. A block that has all the
// channels stages its results.

#include "pool/pool_pivots.h"
#include "pool/pool_values.h"
#include "primitives/ahead.h"
#include "primitives/reading.h"
#include "primitives/staging.h"

#define ROWS_READ ((TH - 1) * SH + KH)
#define COLUMNS_READ ((TW - 1) * SW + KW)
#define ROW_WEIGHTS ((ROWS_READ + 3) / 4 * 4)
#define TAKEN (CHANNELS % PACK_SIZE ? 1 : PACK_SIZE)  // the channels of a thread in step 2

DEFINE_PACK(Results, cell, TAKEN)
DEFINE_FLUSH(flush_cells, cell)
INLINE real plus(real a, real b) { return a + b; }
DEFINE_SLIDE(real, plus)

// Strips and their pieces are shared out as in staging.h, for each of the `chunks` of the channels.
// A strip has `readers` threads in step 1, and each of its rows has `pitch` columns of sums.
typedef struct {
  Ahead ahead;
  Pooling pooling;
  Grid grid;
  Staging staging;
  idx pitch;
  Divisor chunks, readers, held_rows;
} Sizes;

// An axis as this pass sees it: the cells that it reads, and the padding before them.
INLINE idx source_size(Axis axis) { return BACKWARD ? axis.count : axis.size; }
INLINE idx target_size(Axis axis) { return BACKWARD ? axis.size : axis.count; }
INLINE idx lead(Axis axis) { return BACKWARD ? axis.span - 1 - axis.shift : axis.shift; }

// What a block takes. `left` is the first of the cells in a row of sums, counting only its channels.
typedef struct {
  idx channel, column, left, strip;
  int strips;
} Piece;

INLINE void sum_down(GLOBAL const cell* source, IN_SHARED real* sums, IN_SHARED const real* weights,
                     Sizes s, Pooling p, Piece own, idx item) {
  const idx start = larger(own.left, 0) + peel(&item, s.readers) * PACK_SIZE;
  const idx column = (unsigned_idx)start / CHANNELS;
  const idx channel = own.channel + (unsigned_idx)start % CHANNELS;
  const int pitch = s.pitch * CHANNELS, held = start - own.left;
  if (column >= source_size(p.width) || channel >= p.channels || held + PACK_SIZE > pitch) return;
  idx plane = own.strip + item;
  const idx top = peel(&plane, s.staging.slice_strips) * TH * SH - lead(p.height);
  const idx height = source_size(p.height), row_cells = source_size(p.width) * p.channels;
  const idx corner = (plane * height + top) * row_cells + column * p.channels + channel;
  GLOBAL const cell* first = source + settled(corner);
  real cells[PACK_SIZE][ROWS_READ];
  u32 inside[ROWS_READ / 31 + 1];
  UNROLL for (int j = 0; j < ROWS_READ; j += 31)
    inside[j / 31] = settled(packs_inside(top + j, 31, 1, height));
  UNROLL for (int j = 0; j < ROWS_READ; j++) {
    real pack[PACK_SIZE];
    read_if(inside[j / 31] & 1 << j % 31, pack, first + (i64)j * row_cells, PACK_SIZE, 0);
    UNROLL for (int i = 0; i < PACK_SIZE; i++)
      cells[i][j] = BACKWARD ? pack[i] * weights[item * ROW_WEIGHTS + j] : pack[i];
  }
  UNROLL for (int i = 0; i < PACK_SIZE; i++) {
    const idx own_column = TAKEN > 1 ? column : (unsigned_idx)(start + i) / CHANNELS;
    const real weight = one_over(divisor(p.width, own_column));
    real down[TH];
    slide(cells[i], down, TH, SH, KH);
    UNROLL for (int th = 0; th < TH; th++)
      sums[(item * TH + th) * pitch + held + i] = BACKWARD ? down[th] * weight : down[th];
  }
}

INLINE void sum_across(GLOBAL const cell* source, STAGED cell* target, IN_SHARED const real* sums,
                       IN_SHARED const real* divisors, Sizes s, Pooling p, Piece own, Stage stage,
                       u32 item) {
  const int in_chunk = item % (CHANNELS / TAKEN) * TAKEN;
  idx group = item / (CHANNELS / TAKEN);
  const u32 row = peel(&group, s.held_rows);
  Place at = {own.channel + in_chunk, own.column + group * TW, 0, 0, own.strip + (idx)(row / TH)};
  at.h = peel(&at.plane, s.staging.slice_strips) * TH + row % TH;
  const idx columns = settled(target_size(p.width) - at.w);
  if (row >= own.strips * TH || at.h >= target_size(p.height) || at.channel >= p.channels) return;

  const int odd = (own.column * SW - lead(p.width)) * CHANNELS & (PACK_SIZE - 1);
  IN_SHARED const real* first = sums + ((row * s.pitch + group * TW * SW) * CHANNELS + in_chunk + odd);
  real items[TAKEN][COLUMNS_READ], across[TAKEN][TW], all = 0;
  UNROLL for (int j = 0; j < COLUMNS_READ; j++)
    UNROLL for (int i = 0; i < TAKEN; i++) items[i][j] = first[j * CHANNELS + i];
  UNROLL for (int i = 0; i < TAKEN; i++) slide(items[i], across[i], TW, SW, KW);

  const idx target_row = at.plane * target_size(p.height) + at.h;
  STAGED cell* to = target + settled(staged_offset(stage, target_row, at.w * p.channels + at.channel));
#if HELD
  SETTLE_SHARED(to);
#endif
  const real row_count = row_divisor(p, 0, at.h);
  UNROLL for (int tw = 0; tw < TW; tw++) {
    Results results;
    UNROLL for (int i = 0; i < TAKEN; i++) {
      real result = across[i][tw];
      if (!BACKWARD) result = finite_over_count(result, row_count * divisors[group * TW + tw]);
      results.at[i] = narrow(result), all += result;
    }
    if (tw < columns) PUT(Results, to + tw * p.channels, results, TAKEN, TAKEN);
  }
  // The rare means that overflowed are summed again.
  NO_UNROLL for (int i = 0; i < TW * TAKEN && !BACKWARD && !is_finite(all); i++) {
    const Place again = {at.channel + i % TAKEN, at.w + i / TAKEN, at.h, 0, at.plane};
    STAGED cell* result = to + (i / TAKEN * p.channels + i % TAKEN);
    if (i / TAKEN < columns && !is_finite(widen(*result)))
      *result = narrow(shrunk_mean(source, p, again));
  }
}

KERNEL void pool_sums(ARRAY(const cell, source), ARRAY(cell, target), ARRAY(const cell, unused),
#if BACKWARD
                      ARRAY(const cell, also_unused),
#endif
                      Sizes s) {
  SEEK(const cell, source);
  SEEK(cell, target);
  SHARED real sums[SUMS] PACK_ALIGNED;
  SHARED real factors[FACTORS] PACK_ALIGNED;
  fetch_ahead(source, sizeof(cell), s.ahead);
  OPEN(cell, own_target, target, true);
  const Stage stage = stage_of(s.staging);
  Pooling p = specialised(s.pooling);
  if (HELD) p.channels = CHANNELS;
  const int groups = s.staging.piece_threads.value;
  idx block = BLOCK_IN_GRID;
  Piece own;
  own.channel = HELD ? 0 : peel(&block, s.chunks) * CHANNELS;
  own.column = peel(&block, s.staging.pieces) * groups * TW;
  own.left = (own.column * SW - lead(p.width)) * CHANNELS & -PACK_SIZE;
  own.strip = block * s.staging.together;
  own.strips = smaller(s.staging.together, s.staging.strips - own.strip);

  // The padding's sums stay 0. SUMS is a multiple of 4.
  UNROLL_BY(16) for (int i = 0; i < SUMS; i += 4 * BLOCK)
    if (i + 4 * BLOCK <= SUMS || i + 4 * THREAD_IN_BLOCK < SUMS)
      UNROLL for (int j = 0; j < 4; j++) sums[i + 4 * THREAD_IN_BLOCK + j] = 0;
  const int factor_count = BACKWARD ? own.strips * ROW_WEIGHTS : groups * TW;
  NO_UNROLL for (u32 i = THREAD_IN_BLOCK; i < factor_count; i += BLOCK) {
    const idx top = modulo(own.strip + i / ROW_WEIGHTS, s.staging.slice_strips) * TH - lead(p.height);
    if (BACKWARD) factors[i] = one_over(row_divisor(p, 0, top + i % ROW_WEIGHTS));
    else factors[i] = divisor(p.width, own.column + i);
  }
  BARRIER();
  NO_UNROLL for (int item = THREAD_IN_BLOCK; item < own.strips * s.readers.value; item += BLOCK)
    sum_down(source, sums, factors, s, p, own, item);
  BARRIER();
  const int items = groups * s.held_rows.value * (CHANNELS / TAKEN);
  NO_UNROLL for (int item = THREAD_IN_BLOCK; item < items; item += BLOCK)
    sum_across(source, own_target, sums, factors, s, p, own, stage, item);
  if (HELD) BARRIER();
  flush_cells(target, own_target, stage, s.staging);
}
