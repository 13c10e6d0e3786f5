// Every kind of resizing, and every gradient of one: a table of taps along each axis, as a gather.
//
// A thread makes a strip of TH rows by TW columns, for LANES channels, with its columns' weights
// in registers. It takes each source row that the strip needs once, resamples it along the width,
// and adds it to all the strip's rows with the weights of a band table. So rows that share a source
// share its loads, and any ratio runs the same code.
//
// Arrays are (planes, depth, height, width, channels). Constants:
//   RANK, CHANNELS_LAST, LANES   as in pool.h. With RANK 1, the rows of a strip are planes.
//   TAPS          the taps along the width; the table is padded to it with weights of 0
//   SELECTS       each output is a copy of one cell
//   READS_CELLS, WRITES_CELLS   false for the arrays between two passes, which hold `real`

#if READS_CELLS
typedef cell source_t;
#define READ widen
#else
typedef real source_t;
#define READ
#endif
#if WRITES_CELLS
typedef cell target_t;
#define WRITE narrow
#else
typedef real target_t;
#define WRITE
#endif

#define SLOTS (TW * LANES)

DEFINE_PACK(Sources, source_t, LANES)
DEFINE_PACK(Targets, target_t, SLOTS)
DEFINE_PACK(BandWeights, real, TH)
DEFINE_PACK(ColumnWeights, real, TW)

// The last five say where each table starts in `numbers` or `weights`. The columns' firsts start
// `numbers`, and the band's weights start `weights`.
typedef struct {
  idx threads, planes, channels;
  Divisor packs, columns, strips, slices;
  idx source_depth, source_height, source_width, target_height, target_width, depth_taps;
  idx strip_starts, band_rows, slice_firsts, column_weights, slice_weights;
} Sizes;

#if SELECTS
INLINE real with_tap(real sum, real weight, real value) { return value; }
#else
INLINE real with_tap(real sum, real weight, real value) { return fma(weight, value, sum); }
#endif

// A tap of weight 0 adds nothing, not even the NaN of 0 * inf.
INLINE real add_tap(real sum, real weight, real value) {
  return weight == 0 ? sum : with_tap(sum, weight, value);
}

// Resamples one source row along the width.
INLINE void across(GLOBAL const source_t* row, idx channels, const idx* firsts,
                   const ColumnWeights* weights, real* sums) {
  UNROLL for (int tw = 0; tw < TW; tw++) {
    UNROLL for (int lane = 0; lane < LANES; lane++) sums[tw * LANES + lane] = 0;
    UNROLL for (int tap = 0; tap < TAPS; tap++) {
      const real weight = weights[tap].at[tw];
      Sources loaded = Sources_filled(0);
      if (SELECTS || weight != 0) loaded = Sources_load(row + (firsts[tw] + tap) * channels);
      UNROLL for (int lane = 0; lane < LANES; lane++) {
        const real value = READ(loaded.at[lane]);
        sums[tw * LANES + lane] = with_tap(sums[tw * LANES + lane], weight, value);
      }
    }
  }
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
  const idx channel = CHANNELS_LAST ? peel(&plane, s.packs) * LANES : 0;
  const idx column = peel(&plane, s.columns) * TW;
  const idx strip = RANK > 1 ? peel(&plane, s.strips) : 0;
  const idx slice = RANK > 2 ? peel(&plane, s.slices) : 0;
  const idx pitch = s.source_width * channels;

  idx firsts[TW];
  ColumnWeights column_weights[TAPS];
  UNROLL for (int tw = 0; tw < TW; tw++) firsts[tw] = numbers[column + tw];
  UNROLL for (int tap = 0; tap < TAPS; tap++)
    column_weights[tap] = ColumnWeights_load(weights + s.column_weights + tap * s.target_width + column);

  real tile[TH][SLOTS];
  UNROLL for (int th = 0; th < TH; th++)
    UNROLL for (int slot = 0; slot < SLOTS; slot++) tile[th][slot] = 0;

#if RANK == 1
  const idx first_row = plane * TH, rows = s.planes - first_row;
  UNROLL for (int th = 0; th < TH; th++) {
    const idx row = smaller(first_row + th, s.planes - 1);
    across(source + (row * pitch + channel), channels, firsts, column_weights, tile[th]);
  }
#else
  const idx first_row = (plane * s.slices.value + slice) * s.target_height + strip * TH;
  const idx rows = s.target_height - strip * TH;
  const idx begin = numbers[s.strip_starts + strip], end = numbers[s.strip_starts + strip + 1];
  NO_UNROLL for (int kd = 0; kd < (RANK > 2 ? s.depth_taps : 1); kd++) {
    const real depth_weight = RANK > 2 ? weights[s.slice_weights + slice * s.depth_taps + kd] : 1;
    if (depth_weight == 0) continue;
    const idx d = RANK > 2 ? numbers[s.slice_firsts + slice] + kd : 0;
    GLOBAL const source_t* top = source + ((plane * s.source_depth + d) * s.source_height * pitch + channel);
    UNROLL_BY(ROWS_AT_ONCE) for (idx entry = begin; entry < end; entry++) {
      const BandWeights band = BandWeights_load(weights + entry * TH);
      real sums[SLOTS];
      across(top + numbers[s.band_rows + entry] * pitch, channels, firsts, column_weights, sums);
      UNROLL for (int slot = 0; slot < SLOTS; slot++) {
        const real sum = RANK > 2 && !SELECTS ? sums[slot] * depth_weight : sums[slot];
        UNROLL for (int th = 0; th < TH; th++) tile[th][slot] = add_tap(tile[th][slot], band.at[th], sum);
      }
    }
  }
#endif

  UNROLL for (int th = 0; th < TH; th++) {
    Targets results;
    UNROLL for (int slot = 0; slot < SLOTS; slot++) results.at[slot] = WRITE(tile[th][slot]);
    if (th < rows)
      Targets_store(target + (((first_row + th) * s.target_width + column) * channels + channel), results);
  }
}
