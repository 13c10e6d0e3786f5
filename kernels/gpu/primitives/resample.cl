// Any map that is a table of taps along each axis, as a gather: all resizing, and its gradients.
//
// A thread walks down a strip of rows, TW columns wide, for PACK_SIZE channels, with its columns'
// weights in registers. It resamples each source row once along the width, BATCH rows at a time, and
// keeps the last RING of them. A row of the result is a mix of those. Where that would be many, it
// SPREADS each into the RING rows of the result that are under way. With RANK 1, the planes are rows.
//
// A tap of weight 0 must not add the NaN of 0 * inf. To look for one would slow every row down, so a
// strip that made a NaN is made again, `with_care`.
//
// Arrays are (planes, depth, height, width, channels). Constants:
//   RANK, CHANNELS_LAST, PACK_SIZE   as in pool.h
//   SHARING       the columns that take their taps from one line of loads: 1 or TW
//   LINE, READ_COLUMNS   the source columns in that line, and in one load
//   SHORT_LINES   LINE is only an upper bound, and `Sizes.line` is the true count
//   LOOSE         a line is a run of halves, to `read_loose` if its packs are not aligned
//   DEEP, ROUNDS  the taps along the depth that are read together, and whether there are more
//   PUT_CELLS     the cells in one store to shared memory
//   ROOMY         as in prelude_cuda.h
//   SELECTS       each output is a copy of one cell
//   READS_CELLS, WRITES_CELLS   as in passes.h

#include "primitives/ahead.h"
#include "primitives/passes.h"
#include "primitives/reading.h"
#include "primitives/staging.h"

#define SLOTS (TW * PACK_SIZE)
#define READ_PACK (READ_COLUMNS * PACK_SIZE)
#define LINE_CELLS (LINE * PACK_SIZE)
#define LINES (TW / SHARING)
#define ROW_WEIGHTS (RING <= 2 ? RING : (RING + 3) / 4 * 4)
#define KEPT (SPREADS ? RING : RING - 1)
#define EACH_SLOT UNROLL for (int slot = 0; slot < SLOTS; slot++)

DEFINE_PACK(Sources, source_t, READ_PACK)
DEFINE_PACK(Targets, target_t, SLOTS)
DEFINE_PACK(RowWeights, real, ROW_WEIGHTS)
DEFINE_PACK(SliceWeights, real, DEEP)
DEFINE_PACK(ColumnWeights, real, TW)
DEFINE_PACK(Step, idx, 2)  // a source row, and how many rows of the result it completes
DEFINE_FLUSH(flush, target_t)

// As in plans/taps.py. The tables of a long signal leave out these copies of its second tile.
typedef struct {
  idx times;
  Divisor targets;
  idx sources;
} Repeat;

// `tabled` is the columns in the tables. The last five say where each table starts in `numbers` or
// `weights`. The steps start `numbers`, and the rows' weights start `weights`.
typedef struct {
  Ahead ahead;
  Staging staging;
  Repeat repeat;
  idx channels, strip_rows, tabled;
  Divisor packs, columns, strips, slices;
  idx source_depth, source_height, source_width, target_height, target_width, depth_taps, line;
  idx strip_starts, line_firsts, slice_firsts, column_weights, slice_weights;
} Sizes;

// What a thread knows of its columns.
typedef struct {
  idx firsts[LINES], channels, line;
  ColumnWeights weights[LINE];
} Columns;

// DEEP slices of the source, which are read together.
typedef struct {
  idx starts[DEEP];
  SliceWeights weights;
} Slices;

INLINE real with_tap(real sum, real weight, real value, bool with_care) {
#if SELECTS
  return value;
#else
  const real total = fma(weight, value, sum);
  return with_care && (weight == 0) & (total != total) ? sum : total;
#endif
}

// The step that comes `later` than `step`. A signal needs no table, as its rows are its planes.
INLINE Step step_at(GLOBAL const idx* steps, idx step, int later, idx stop) {
  const Step plane = {{smaller(step + later, stop - 1), step + later + 1}};
  return RANK > 1 ? Step_load(steps + 2 * step + 2 * later) : plane;
}

// Past the last tap, that one is read again with a weight of 0.
INLINE Slices slices_for(GLOBAL const real* weights, int round, idx area, Sizes s) {
  Slices slices;
  UNROLL for (int kd = 0; kd < DEEP; kd++)
    slices.starts[kd] = (ROUNDS ? smaller(round * DEEP + kd, s.depth_taps - 1) : kd) * area;
  slices.weights = RANK > 2 ? SliceWeights_load(weights + round * DEEP) : SliceWeights_filled(1);
  return slices;
}

INLINE void read_line(real* values, GLOBAL const source_t* start, const Columns* c) {
#if LOOSE
  if (!ALIGNED || READ_PACK % 2) {
    read_loose(true, 1, values, start, LINE_CELLS, LINE_CELLS, 0);
    return;
  }
#endif
  UNROLL for (int column = 0; column < LINE; column += READ_COLUMNS) {
    GLOBAL const source_t* from = start + (i64)column * c->channels;
    real* own = values + column * PACK_SIZE;
#if READS_CELLS
    read_if(column < c->line, own, from, READ_PACK, 0);
#else
    const Sources loaded = column < c->line ? Sources_load(from) : Sources_filled(0);
    UNROLL for (int i = 0; i < READ_PACK; i++) own[i] = loaded.at[i];
#endif
  }
}

// Adds a source row to the `sums`: it mixes the `slices`, and resamples that along the width.
INLINE void across(GLOBAL const source_t* source, idx row, const Columns* c, const Slices* slices,
                   real* sums, bool with_care) {
  UNROLL for (int line = 0; line < LINES; line++) {
    real mixed[LINE_CELLS], values[LINE_CELLS];
    UNROLL for (int kd = 0; kd < DEEP; kd++) {
      read_line(values, source + ((unsigned_idx)row + slices->starts[kd] + c->firsts[line]), c);
      UNROLL for (int i = 0; i < LINE_CELLS; i++) {
        const real weight = slices->weights.at[kd];
        mixed[i] = RANK > 2 ? with_tap(kd ? mixed[i] : 0, weight, values[i], with_care) : values[i];
      }
    }
    UNROLL for (int i = 0; i < LINE_CELLS; i++) {
      UNROLL for (int tw = line * SHARING; tw < (line + 1) * SHARING; tw++) {
        real* sum = sums + tw * PACK_SIZE + i % PACK_SIZE;
        *sum = with_tap(*sum, c->weights[i / PACK_SIZE].at[tw], mixed[i], with_care);
      }
    }
  }
}

// The next row of the result, from the RING `rows` and its `weights`. If it SPREADS, that is simply
// the first, and the others move up.
INLINE void finish_row(real (*rows)[SLOTS], GLOBAL const real* weights, real* sums, bool with_care) {
  const bool mixes = RANK > 1 && !SELECTS && !SPREADS;
  const RowWeights mix = mixes ? RowWeights_load(weights) : RowWeights_filled(1);
  EACH_SLOT {
    sums[slot] = SPREADS ? rows[0][slot] : 0;
    UNROLL for (int i = 0; i < RING; i++) {
      if (SPREADS) rows[i][slot] = i + 1 < RING ? rows[i + 1][slot] : 0;
      else sums[slot] = with_tap(sums[slot], mix.at[i], rows[i][slot], with_care);
    }
    // A sum that underflows may be -0, which taps of weight 0 turn into +0 in some forms only.
    // Halves have no instruction to spare for that, and only subnormal ones come so near to 0.
    if (!SELECTS && FLOAT_BYTES > 2) sums[slot] += 0;
  }
}

// Returns whether it may have made a NaN.
INLINE bool make_strip(GLOBAL const source_t* source, STAGED target_t* target,
                       GLOBAL const idx* numbers, GLOBAL const real* weights, Sizes s, Stage stage,
                       bool with_care) {
  idx plane = with_care ? settled(stage.thread) : stage.thread;  // so that no register waits for it
  const idx channels = CHANNELS_LAST ? s.channels : 1;
  const idx channel = CHANNELS_LAST ? peel(&plane, s.packs) * PACK_SIZE : 0;
  const idx column = peel(&plane, s.columns) * TW;
  const idx strip = RANK > 1 ? peel(&plane, s.strips) : plane;
  const idx slice = RANK > 2 ? peel(&plane, s.slices) : 0;
  if (RANK == 1) plane = 0;
  const idx pitch = s.source_width * channels, area = s.source_height * pitch;
  const idx room = settled((s.target_width - column) * channels);  // a staged strip may be wider
  const idx first_slice = RANK > 2 ? numbers[s.slice_firsts + slice] : 0;
  const idx tile = RANK > 1 ? 0 : divide(column, s.repeat.targets);
  const idx skipped = RANK > 1 ? 0 : smaller(larger(tile - 1, 0), s.repeat.times);
  const idx in_table = column - skipped * s.repeat.targets.value;
  const idx left = skipped * s.repeat.sources * channels + channel;
  const idx from = settled((plane * s.source_depth + first_slice) * area + left);
  const idx first_row = (plane * s.slices.value + slice) * s.target_height;
  const idx to = settled(staged_offset(stage, first_row, column * channels + channel));

  Columns c;
  c.channels = channels, c.line = SHORT_LINES ? s.line : LINE;
  GLOBAL const real* table = weights + s.column_weights + in_table;
  UNROLL for (int line = 0; line < LINES; line++)
    c.firsts[line] = numbers[s.line_firsts + in_table / SHARING + line] * channels;
  UNROLL for (int i = 0; i < LINE; i++) {
    c.weights[i] = ColumnWeights_filled(0);
    if (i < c.line) c.weights[i] = ColumnWeights_load(table + i * s.tabled);
  }

  const int rounds = (s.depth_taps + DEEP - 1) / DEEP;
  GLOBAL const real* deep = weights + s.slice_weights + slice * rounds * DEEP;
  const Slices only = slices_for(deep, 0, area, s);

  real ring[KEPT + BATCH][SLOTS], alarm = 0;  // the fresh rows are the last BATCH
  UNROLL for (int i = 0; i < KEPT; i++) EACH_SLOT ring[i][slot] = 0;
  const idx top = strip * s.strip_rows, stop = settled(smaller(top + s.strip_rows, s.target_height));
  const Step start = RANK > 1 ? Step_load(numbers + (s.strip_starts + 2 * strip)) : Step_filled(top);
  idx step = start.at[0], row = start.at[1];
  Step coming[BATCH];
  UNROLL for (int b = 0; b < BATCH; b++) coming[b] = step_at(numbers, step, b, stop);
  NO_UNROLL for (; row < stop; step += BATCH) {
    Step steps[BATCH];
    UNROLL for (int b = 0; b < BATCH; b++) {
      steps[b] = coming[b], coming[b] = step_at(numbers, step, BATCH + b, stop);
      EACH_SLOT ring[KEPT + b][slot] = 0;
    }

    NO_UNROLL for (int round = 0; round < (ROUNDS ? rounds : 1); round++) {
      const Slices slices = ROUNDS ? slices_for(deep, round, area, s) : only;
      UNROLL for (int b = 0; b < BATCH; b++)
        across(source, from + steps[b].at[0] * pitch, &c, &slices, ring[KEPT + b], with_care);
    }

    UNROLL for (int b = 0; b < BATCH; b++) {
      if (SPREADS) {
        const RowWeights mix = RowWeights_load(weights + step * ROW_WEIGHTS + b * ROW_WEIGHTS);
        UNROLL for (int i = 0; i < RING; i++) EACH_SLOT
          ring[i][slot] = with_tap(ring[i][slot], mix.at[i], ring[KEPT + b][slot], with_care);
      }
      NO_UNROLL for (; row < smaller(steps[b].at[1], stop); row++) {
        real sums[SLOTS];
        finish_row(ring + (SPREADS ? 0 : b), weights + (i64)row * ROW_WEIGHTS, sums, with_care);
        Targets results;
        EACH_SLOT results.at[slot] = WRITE(sums[slot]);
        UNROLL for (int slot = 0; slot < SLOTS; slot += 2)  // one instruction looks at two
          alarm = with_tap(alarm, sums[slot], sums[smaller(slot + 1, SLOTS - 1)], false);
        if (!SPREADS || row >= top)
          PUT(Targets, target + (to + row * stage.pitch), results, TW > 1 ? room : SLOTS, PUT_CELLS);
        if (RANK == 1) {  // each step completes one row
          row++;
          break;
        }
      }
    }
    if (!SPREADS) UNROLL for (int i = 0; i < KEPT; i++) EACH_SLOT ring[i][slot] = ring[i + BATCH][slot];
  }
  return !SELECTS && alarm != alarm;
}

ROOMY_KERNEL_IF(ROOMY)
void resample(ARRAY(const source_t, source), ARRAY(target_t, target),
              ARRAY(const idx, numbers), ARRAY(const real, weights), Sizes s) {
  SEEK(const source_t, source);
  SEEK(target_t, target);
  SEEK(const idx, numbers);
  SEEK(const real, weights);
  fetch_ahead(source, sizeof(source_t), s.ahead);
  OPEN(target_t, own, target, true);
  const Stage stage = stage_of(s.staging);
  if (stage.thread >= 0 && make_strip(source, own, numbers, weights, s, stage, false))
    make_strip(source, own, numbers, weights, s, stage, true);
  if (HELD) BARRIER();
  flush(target, own, stage, s.staging);
}
