// Any map that is a table of taps along each axis, as a gather: all resizing, and its gradients.
//
// A thread walks down a strip of rows, TW columns wide, for PACK_SIZE channels of REPEAT planes,
// with its columns' weights in registers. It resamples each source row once along the width, BATCH
// rows at a time, and keeps the last RING of them. A row of the result is a mix of those. Where that
// would be many, it SPREADS each into the RING rows of the result that are under way.
//
// Arrays are (planes, depth, height, width, channels). Constants:
//   RANK, CHANNELS_LAST, PACK_SIZE   as in pool.h
//   SHARING       the columns that take their taps from one line of loads: 1 or TW
//   LINE, READ_COLUMNS   the source columns in that line, and in one load
//   SHORT_LINES   LINE is only an upper bound, and `Sizes.line` is the true count
//   SELECTS       each output is a copy of one cell
//   READS_CELLS, WRITES_CELLS   as in passes.h

#include "primitives/ahead.h"
#include "primitives/passes.h"
#include "primitives/reading.h"
#include "primitives/staging.h"

#define SLOTS (TW * PACK_SIZE)
#define READ_PACK (READ_COLUMNS * PACK_SIZE)
#define LINES (TW / SHARING)
#define ROW_WEIGHTS (RING <= 2 ? RING : (RING + 3) / 4 * 4)
#define KEPT (SPREADS ? RING : RING - 1)
#define EACH_SLOT \
  UNROLL for (int r = 0; r < REPEAT; r++) UNROLL for (int slot = 0; slot < SLOTS; slot++)

DEFINE_PACK(Sources, source_t, READ_PACK)
DEFINE_PACK(Targets, target_t, SLOTS)
DEFINE_PACK(RowWeights, real, ROW_WEIGHTS)
DEFINE_PACK(ColumnWeights, real, TW)
DEFINE_PACK(Step, idx, 2)  // a source row, and how many rows of the result it completes
DEFINE_FLUSH(flush, target_t)

// The last five say where each table starts in `numbers` or `weights`. The steps start `numbers`,
// and the rows' weights start `weights`.
typedef struct {
  Ahead ahead;
  Staging staging;
  idx planes, channels, strip_rows;
  Divisor packs, columns, strips, slices;
  idx source_depth, source_height, source_width, target_height, target_width, depth_taps, line;
  idx strip_starts, line_firsts, slice_firsts, column_weights, slice_weights;
} Sizes;

// What a thread knows of its columns. The weights are both in registers and in their table.
typedef struct {
  idx firsts[LINES], channels, table_pitch, line;
  ColumnWeights weights[LINE];
  GLOBAL const real* table;
} Columns;

#if SELECTS
INLINE real with_tap(real sum, real weight, real value) { return value; }
#else
INLINE real with_tap(real sum, real weight, real value) { return fma(weight, value, sum); }
#endif

INLINE real with_row(real sum, real weight, real value) {
  return weight == 0 ? sum : with_tap(sum, weight, value);
}

INLINE Step step_at(GLOBAL const idx* steps, int number) {
  const Step only = {{0, 1}};
  return RANK > 1 ? Step_load(steps + 2 * number) : only;
}

INLINE void read_sources(real* values, GLOBAL const source_t* from) {
#if READS_CELLS
  read_if(true, values, from, READ_PACK, 0);
#else
  const Sources loaded = Sources_load(from);
  UNROLL for (int i = 0; i < READ_PACK; i++) values[i] = loaded.at[i];
#endif
}

// Resamples the source row that starts at `row` along the width.
INLINE void across(GLOBAL const source_t* source, idx row, const Columns* c, real* sums) {
  UNROLL for (int slot = 0; slot < SLOTS; slot++) sums[slot] = 0;
  UNROLL for (int line = 0; line < LINES; line++) {
    GLOBAL const source_t* start = source + ((unsigned_idx)row + c->firsts[line]);
    UNROLL for (int pack = 0; pack < LINE; pack += READ_COLUMNS) {
      if (pack >= c->line) continue;
      real values[READ_PACK];
      read_sources(values, start + (i64)pack * c->channels);
      UNROLL for (int i = 0; i < READ_PACK; i++) {
        UNROLL for (int tw = line * SHARING; tw < (line + 1) * SHARING; tw++) {
          real* sum = sums + tw * PACK_SIZE + i % PACK_SIZE;
          *sum = with_tap(*sum, c->weights[pack + i / PACK_SIZE].at[tw], values[i]);
        }
      }
    }
  }
}

// A tap of weight 0 must not add the NaN of 0 * inf. To look for one would slow every row down, so
// a sum that came out as NaN is done again.
INLINE real across_with_care(GLOBAL const source_t* row, const Columns* c, int slot) {
  real sum = 0;
  NO_UNROLL for (int i = 0; i < c->line; i++) {
    const real weight = c->table[i * c->table_pitch + slot / PACK_SIZE];
    const idx at = c->firsts[slot / PACK_SIZE / SHARING] + i * c->channels + slot % PACK_SIZE;
    if (weight != 0) sum = with_tap(sum, weight, READ(row[at]));
  }
  return sum;
}

INLINE void make_strip(GLOBAL const source_t* source, STAGED target_t* target,
                       GLOBAL const idx* numbers, GLOBAL const real* weights, Sizes s, Stage stage) {
  idx plane = stage.thread;
  const idx channels = CHANNELS_LAST ? s.channels : 1;
  const idx channel = CHANNELS_LAST ? peel(&plane, s.packs) * PACK_SIZE : 0;
  const idx column = peel(&plane, s.columns) * TW;
  const idx strip = RANK > 1 ? peel(&plane, s.strips) : 0;
  const idx slice = RANK > 2 ? peel(&plane, s.slices) : 0;
  const idx pitch = s.source_width * channels, area = s.source_height * pitch;
  const idx room = settled((s.target_width - column) * channels);  // a staged strip may be wider
  const idx first_slice = RANK > 2 ? numbers[s.slice_firsts + slice] : 0;

  Columns c;
  c.channels = channels, c.table_pitch = s.columns.value * TW, c.line = SHORT_LINES ? s.line : LINE;
  c.table = weights + s.column_weights + column;
  UNROLL for (int line = 0; line < LINES; line++)
    c.firsts[line] = numbers[s.line_firsts + column / SHARING + line] * channels;
  UNROLL for (int i = 0; i < LINE; i++)
    if (i < c.line) c.weights[i] = ColumnWeights_load(c.table + i * c.table_pitch);

  idx from[REPEAT], to[REPEAT];  // past the last plane, the last is done again
  UNROLL for (int r = 0; r < REPEAT; r++) {
    const idx own = smaller(plane * REPEAT + r, s.planes - 1);
    from[r] = settled((own * s.source_depth + first_slice) * area + channel);
    const idx top = (own * s.slices.value + slice) * s.target_height;
    to[r] = settled(staged_offset(stage, top, column * channels + channel));
  }

  // The fresh rows are the last BATCH.
  real ring[KEPT + BATCH][REPEAT][SLOTS];
  UNROLL for (int i = 0; i < KEPT; i++) EACH_SLOT ring[i][r][slot] = 0;
  const idx top = strip * s.strip_rows;
  const idx stop = RANK > 1 ? settled(smaller(top + s.strip_rows, s.target_height)) : 1;
  const Step start = RANK > 1 ? Step_load(numbers + (s.strip_starts + 2 * strip)) : Step_filled(0);
  idx step = start.at[0], row = start.at[1];
  Step coming[BATCH];
  UNROLL for (int b = 0; b < BATCH; b++) coming[b] = step_at(numbers + 2 * step, b);
  NO_UNROLL for (; row < stop; step += BATCH) {
    Step steps[BATCH];
    UNROLL for (int b = 0; b < BATCH; b++) {
      steps[b] = coming[b], coming[b] = step_at(numbers + 2 * step, BATCH + b);
      EACH_SLOT ring[KEPT + b][r][slot] = 0;
    }

    NO_UNROLL for (int kd = 0; kd < (RANK > 2 ? s.depth_taps : 1); kd++) {
      const real depth_weight = RANK > 2 ? weights[s.slice_weights + slice * s.depth_taps + kd] : 1;
      if (depth_weight == 0) continue;
#define SOURCE_ROW (from[r] + kd * area + steps[b].at[0] * pitch)
      real sums[BATCH][REPEAT][SLOTS], all = -0.0f;
      UNROLL for (int b = 0; b < BATCH; b++) {
        UNROLL for (int r = 0; r < REPEAT; r++) across(source, SOURCE_ROW, &c, sums[b][r]);
        EACH_SLOT all += sums[b][r][slot];
      }
      if (all != all)
        UNROLL for (int b = 0; b < BATCH; b++) EACH_SLOT
          if (sums[b][r][slot] != sums[b][r][slot])
            sums[b][r][slot] = across_with_care(source + SOURCE_ROW, &c, slot);
      UNROLL for (int b = 0; b < BATCH; b++) EACH_SLOT {
        real* fresh = &ring[KEPT + b][r][slot];
        *fresh = RANK > 2 ? with_tap(*fresh, depth_weight, sums[b][r][slot]) : sums[b][r][slot];
      }
    }

    UNROLL for (int b = 0; b < BATCH; b++) {
      if (SPREADS) {
        const RowWeights mix = RowWeights_load(weights + step * ROW_WEIGHTS + b * ROW_WEIGHTS);
        UNROLL for (int i = 0; i < RING; i++) EACH_SLOT
          ring[i][r][slot] = with_row(ring[i][r][slot], mix.at[i], ring[KEPT + b][r][slot]);
      }
      NO_UNROLL for (; row < smaller(steps[b].at[1], stop); row++) {
        RowWeights mix = RowWeights_filled(1);
        if (RANK > 1 && !SELECTS && !SPREADS) mix = RowWeights_load(weights + row * ROW_WEIGHTS);
        UNROLL for (int r = 0; r < REPEAT; r++) {
          Targets results;
          UNROLL for (int slot = 0; slot < SLOTS; slot++) {
            real sum = SPREADS ? ring[0][r][slot] : 0;
            UNROLL for (int i = 0; i < RING; i++) {
              if (!SPREADS) sum = with_row(sum, mix.at[i], ring[b + i][r][slot]);
              else ring[i][r][slot] = i + 1 < RING ? ring[i + 1][r][slot] : 0;
            }
            results.at[slot] = WRITE(sum);
          }
          if (SPREADS && row < top) continue;
          PUT(Targets, target + (to[r] + row * stage.pitch), results, TW > 1 ? room : SLOTS);
        }
      }
    }
    if (!SPREADS)
      UNROLL for (int i = 0; i < KEPT; i++) EACH_SLOT ring[i][r][slot] = ring[i + BATCH][r][slot];
  }
}

KERNEL void resample(ARRAY(const source_t, source), ARRAY(target_t, target),
                     ARRAY(const idx, numbers), ARRAY(const real, weights), Sizes s) {
  SEEK(const source_t, source);
  SEEK(target_t, target);
  SEEK(const idx, numbers);
  SEEK(const real, weights);
  fetch_ahead(source, sizeof(source_t), s.ahead);
  OPEN(target_t, own, target, true);
  const Stage stage = stage_of(s.staging);
  if (stage.thread >= 0) make_strip(source, own, numbers, weights, s, stage);
  if (HELD) BARRIER();
  flush(target, own, stage, s.staging);
}
