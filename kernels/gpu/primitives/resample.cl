// Any map that is a table of taps along each axis, as a gather: all resizing, and its gradients.
//
// A thread walks down a strip of rows, TW columns wide, for PACK_SIZE channels of REPEAT planes,
// with its columns' weights in registers. It resamples each source row once along the width, BATCH
// rows at a time, and keeps the last RING of them. A row of the result is a mix of those.
//
// Arrays are (planes, depth, height, width, channels). Constants:
//   RANK, CHANNELS_LAST, PACK_SIZE   as in pool.h
//   SHARING       the columns that take their taps from one line of loads: 1 or TW
//   LINE, READ_COLUMNS   the source columns in that line, and in one load
//   SHORT_LINES   LINE is only an upper bound, and `Sizes.line` is the true count
//   SELECTS       each output is a copy of one cell
//   READS_CELLS, WRITES_CELLS   as in passes.h

#include "primitives/passes.h"

#define SLOTS (TW * PACK_SIZE)
#define LINES (TW / SHARING)
#define ROW_WEIGHTS (RING <= 2 ? RING : (RING + 3) / 4 * 4)
#define EACH_SLOT \
  UNROLL for (int r = 0; r < REPEAT; r++) UNROLL for (int slot = 0; slot < SLOTS; slot++)

DEFINE_PACK(Sources, source_t, READ_COLUMNS * PACK_SIZE)
DEFINE_PACK(Targets, target_t, SLOTS)
DEFINE_PACK(RowWeights, real, ROW_WEIGHTS)
DEFINE_PACK(ColumnWeights, real, TW)
DEFINE_PACK(Step, idx, 2)  // a source row, and how many rows of the result it completes

// The last five say where each table starts in `numbers` or `weights`. The steps start `numbers`,
// and the rows' weights start `weights`.
typedef struct {
  idx threads, planes, channels, strip_rows;
  Divisor packs, columns, strips, slices;
  idx source_depth, source_height, source_width, target_height, target_width, depth_taps, line;
  idx first_steps, line_firsts, slice_firsts, column_weights, slice_weights;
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

// Resamples one source row along the width.
INLINE void across(GLOBAL const source_t* row, const Columns* c, real* sums) {
  UNROLL for (int slot = 0; slot < SLOTS; slot++) sums[slot] = 0;
  UNROLL for (int line = 0; line < LINES; line++) {
    UNROLL for (int pack = 0; pack < LINE; pack += READ_COLUMNS) {
      if (pack >= c->line) continue;
      const Sources loaded = Sources_load(row + c->firsts[line] + pack * c->channels);
      UNROLL for (int i = 0; i < READ_COLUMNS * PACK_SIZE; i++) {
        UNROLL for (int tw = line * SHARING; tw < (line + 1) * SHARING; tw++) {
          real* sum = sums + tw * PACK_SIZE + i % PACK_SIZE;
          *sum = with_tap(*sum, c->weights[pack + i / PACK_SIZE].at[tw], READ(loaded.at[i]));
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

KERNEL void resample(ARRAY(const source_t, source), ARRAY(target_t, target),
                     ARRAY(const idx, numbers), ARRAY(const real, weights), Sizes s) {
  SEEK(const source_t, source);
  SEEK(target_t, target);
  SEEK(const idx, numbers);
  SEEK(const real, weights);
  idx plane = THREAD_IN_GRID;
  if (plane >= s.threads) return;
  const idx channels = CHANNELS_LAST ? s.channels : 1;
  const idx channel = CHANNELS_LAST ? peel(&plane, s.packs) * PACK_SIZE : 0;
  const idx column = peel(&plane, s.columns) * TW;
  const idx strip = RANK > 1 ? peel(&plane, s.strips) : 0;
  const idx slice = RANK > 2 ? peel(&plane, s.slices) : 0;
  const idx pitch = s.source_width * channels, area = s.source_height * pitch;
  const idx target_pitch = s.target_width * channels, target_column = column * channels + channel;
  const idx first_slice = RANK > 2 ? numbers[s.slice_firsts + slice] : 0;

  Columns c;
  c.channels = channels, c.table_pitch = s.target_width, c.line = SHORT_LINES ? s.line : LINE;
  c.table = weights + s.column_weights + column;
  UNROLL for (int line = 0; line < LINES; line++)
    c.firsts[line] = numbers[s.line_firsts + column / SHARING + line] * channels;
  UNROLL for (int i = 0; i < LINE; i++)
    if (i < c.line) c.weights[i] = ColumnWeights_load(c.table + i * c.table_pitch);

  idx from[REPEAT], to[REPEAT];  // past the last plane, the last is done again
  UNROLL for (int r = 0; r < REPEAT; r++) {
    const idx own = smaller(plane * REPEAT + r, s.planes - 1);
    from[r] = (own * s.source_depth + first_slice) * area + channel;
    to[r] = (own * s.slices.value + slice) * s.target_height * target_pitch + target_column;
  }

  real ring[RING - 1 + BATCH][REPEAT][SLOTS];
  UNROLL for (int i = 0; i < RING - 1; i++) EACH_SLOT ring[i][r][slot] = 0;
  idx row = strip * s.strip_rows, step = RANK > 1 ? numbers[s.first_steps + strip] : 0;
  const idx stop = RANK > 1 ? smaller(row + s.strip_rows, s.target_height) : 1;
  NO_UNROLL for (; row < stop; step += BATCH) {
    Step steps[BATCH];
    UNROLL for (int b = 0; b < BATCH; b++) {
      if (RANK > 1) steps[b] = Step_load(numbers + 2 * (step + b));
      else steps[b].at[0] = 0, steps[b].at[1] = 1;
      EACH_SLOT ring[RING - 1 + b][r][slot] = 0;
    }

    NO_UNROLL for (int kd = 0; kd < (RANK > 2 ? s.depth_taps : 1); kd++) {
      const real depth_weight = RANK > 2 ? weights[s.slice_weights + slice * s.depth_taps + kd] : 1;
      if (depth_weight == 0) continue;
#define SOURCE_ROW (source + (from[r] + kd * area + steps[b].at[0] * pitch))
      real sums[BATCH][REPEAT][SLOTS], all = 0;
      UNROLL for (int b = 0; b < BATCH; b++) {
        UNROLL for (int r = 0; r < REPEAT; r++) across(SOURCE_ROW, &c, sums[b][r]);
        EACH_SLOT all += sums[b][r][slot];
      }
      if (all != all)
        UNROLL for (int b = 0; b < BATCH; b++) EACH_SLOT
          if (sums[b][r][slot] != sums[b][r][slot])
            sums[b][r][slot] = across_with_care(SOURCE_ROW, &c, slot);
      UNROLL for (int b = 0; b < BATCH; b++) EACH_SLOT {
        real* fresh = &ring[RING - 1 + b][r][slot];
        *fresh = RANK > 2 ? with_tap(*fresh, depth_weight, sums[b][r][slot]) : sums[b][r][slot];
      }
    }

    UNROLL for (int b = 0; b < BATCH; b++) {
      NO_UNROLL for (; row < smaller(steps[b].at[1], stop); row++) {
        RowWeights mix = RowWeights_filled(1);
        if (RANK > 1 && !SELECTS) mix = RowWeights_load(weights + row * ROW_WEIGHTS);
        UNROLL for (int r = 0; r < REPEAT; r++) {
          Targets results;
          UNROLL for (int slot = 0; slot < SLOTS; slot++) {
            real sum = 0;
            UNROLL for (int i = 0; i < RING; i++)
              sum = mix.at[i] == 0 ? sum : with_tap(sum, mix.at[i], ring[b + i][r][slot]);
            results.at[slot] = WRITE(sum);
          }
          Targets_store(target + (to[r] + row * target_pitch), results);
        }
      }
    }
    UNROLL for (int i = 0; i < RING - 1; i++) EACH_SLOT ring[i][r][slot] = ring[i + BATCH][r][slot];
  }
}
