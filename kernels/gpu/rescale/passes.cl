// Filters, means, minima and maxima along up to three axes, a tile at a time. kernels/rescale.py
// explains tiles and passes.
//
// A block makes one tile, with a pass for each axis. The first pass reads the source, the last
// writes the result, and the values between them stay in shared memory. Neighbouring threads take
// neighbouring cells. Each thread takes SHARING cells that have the same taps, and several outputs
// along the axis, to spread the cost of finding its taps and cells.
//
// Constants: those of values.h; RANK; PASSES, and their axes FIRST, SECOND and THIRD (or -1); HELD,
// the number of values in shared memory; IS_LONG, if a sum may be longer than a SECTION. Where a
// call takes several launches, READS_CELLS marks the first and WRITES_CELLS the last.

#include "rescale/values.h"

#define SLOTS (SHARING * PARTS)
// Rounded weights do not add up to exactly 1, so where all taps are equal, their value is copied.
// Short integers do not need that, because rounding the result restores the value.
#define KEEPS_FLAT (KIND == FILTER && (OF_FLOATS || IN_HALVES))

#if READS_CELLS
typedef cell Source;
#else
typedef Value Source;
#define value_of(value) (value)
#endif
#if WRITES_CELLS
typedef cell Target;
#else
typedef Value Target;
#define cell_of(value) (value)
#endif

DEFINE_PACK(Span, idx, 2)

// `factor` is 0 for a filter, whose tables start at `spans` and `weights`.
typedef struct {
  Divisor tiles;
  idx size, count, tile, factor, spans, weights;
} Axis;

// `shape` is the box that a pass makes, shortened along the two axes on which a thread takes
// several cells. Along the pass's own axis, a thread's outputs are that axis's `shape` apart. Along
// the axis that `is_shared`, its SHARING cells are `jump` apart.
typedef struct {
  Divisor shape[RANK];
  idx is_shared[RANK], from_strides[RANK], to_strides[RANK];
  idx items, jump, from_jump, to_jump, from_place, to_place;
} Pass;

typedef struct {
  Axis axes[RANK];
  Pass passes[PASSES];
} Sizes;

typedef struct {
  Value at[SHARING];
} Values;

// The first pass reads `x`, and later ones read `held`.
typedef struct {
  bool is_first;
  GLOBAL const Source* x;
  IN_SHARED const Value* held;
} Reader;

// For each k, combines the `count` cells that start at `from + jumps[k]` and lie `stride` apart.
INLINE Values combine(Reader reader, idx from, const idx* jumps, idx stride, idx count,
                      GLOBAL const real* weights, idx weight_stride) {
#define TERM(slot) \
  (reader.is_first ? value_of(reader.x[from + jumps[slot / PARTS]]) \
                   : reader.held[from + jumps[slot / PARTS]]).at[slot % PARTS]
  real firsts[SLOTS], sums[SLOTS];
  bool is_flat[SLOTS];
  LongSum long_sums[SLOTS];
  UNROLL for (int slot = 0; slot < SLOTS; slot++) {
    firsts[slot] = TERM(slot);
    sums[slot] = KIND == FILTER ? firsts[slot] * *weights : firsts[slot];
    is_flat[slot] = KEEPS_FLAT;
    long_sums[slot].total = long_sums[slot].lost = 0;
  }
  idx tap = 1;
  do {
    const idx stop = IS_LONG ? smaller(tap - tap % SECTION + SECTION, count) : count;
    UNROLL_BY(TAPS_AT_ONCE) for (; tap < stop; tap++) {
      const real weight = KIND == FILTER ? *(weights += weight_stride) : 1;
      from += stride;
      UNROLL for (int slot = 0; slot < SLOTS; slot++) {
        const real term = TERM(slot);
        sums[slot] = fold(sums[slot], term, weight);
        is_flat[slot] &= term == firsts[slot] | weight == 0;
      }
    }
    if (!IS_LONG || count <= SECTION) break;
    UNROLL for (int slot = 0; slot < SLOTS; slot++) {
      const LongSum sum = long_sums[slot] = add_section(long_sums[slot], sums[slot]);
      sums[slot] = tap < count ? 0 : sum.total + sum.lost;
    }
  } while (tap < count);

  Values values;
  UNROLL for (int slot = 0; slot < SLOTS; slot++)
    values.at[slot / PARTS].at[slot % PARTS] = is_flat[slot] ? firsts[slot] : sums[slot];
  return values;
}

KERNEL void passes(ARRAY(const Source, x), ARRAY(Target, y), ARRAY(const idx, spans),
                   ARRAY(const real, weights), Sizes sizes) {
  SEEK(const Source, x);
  SEEK(Target, y);
  SEEK(const idx, spans);
  SEEK(const real, weights);
  SHARED Value held[HELD];

  idx begins[RANK], origins[RANK], extents[RANK], tile = BLOCK_IN_GRID, in_x = 0, in_y = 0;
  UNROLL for (int d = RANK - 1; d >= 0; d--) {
    const Axis axis = sizes.axes[d];
    begins[d] = (d ? peel(&tile, axis.tiles) : tile) * axis.tile;
    origins[d] = begins[d] * axis.factor;
    extents[d] = smaller(axis.size - origins[d], axis.tile * axis.factor);
    if (KIND == FILTER && (d == FIRST || d == SECOND || d == THIRD)) {
      const idx end = smaller(begins[d] + axis.tile, axis.count);
      origins[d] = spans[axis.spans + 4 * begins[d] + 2];
      extents[d] = spans[axis.spans + 4 * end - 1] - origins[d];
    }
    in_x += origins[d] * sizes.passes[0].from_strides[d];
    in_y += begins[d] * sizes.passes[PASSES - 1].to_strides[d];
  }

  UNROLL for (int p = 0; p < PASSES; p++) {
    const int along = p == 0 ? FIRST : p == 1 ? SECOND : THIRD;
    const Pass pass = sizes.passes[p];
    const Axis axis = sizes.axes[along];
    const Reader reader = {p == 0, x, held};
    const idx stride = pass.from_strides[along], step = pass.shape[along].value;
    extents[along] = smaller(axis.tile, axis.count - begins[along]);
    if (p > 0) BARRIER();

    for (idx item = THREAD_IN_BLOCK; item < pass.items; item += BLOCK) {
      idx from = p == 0 ? in_x : pass.from_place, to = p == PASSES - 1 ? in_y : pass.to_place;
      idx rest = item, output = begins[along], room = 0;
      bool is_inside = true;
      UNROLL for (int d = RANK - 1; d >= 0; d--) {
        const idx at = d ? peel(&rest, pass.shape[d]) : rest;
        is_inside &= at < extents[d];
        room += pass.is_shared[d] * (extents[d] - at);
        to += at * pass.to_strides[d];
        if (d == along) output += at;
        else from += at * pass.from_strides[d];
      }
      if (!is_inside) continue;
      idx jumps[SHARING], to_jumps[SHARING];  // past the box's end, the first cell is made again
      UNROLL for (int k = 0; k < SHARING; k++) {
        jumps[k] = k * pass.jump < room ? k * pass.from_jump : 0;
        to_jumps[k] = k * pass.jump < room ? k * pass.to_jump : 0;
      }

      NO_UNROLL for (; output < begins[along] + extents[along]; output += step) {
        idx first = output * axis.factor, count = smaller(axis.factor, axis.size - first);
        if (KIND == FILTER) {
          const Span span = Span_load(spans + (axis.spans + 4 * output));
          first = span.at[0], count = span.at[1];
        }
        const Values values = combine(reader, from + (first - origins[along]) * stride, jumps, stride,
                                      count, weights + (axis.weights + output), axis.count);
        UNROLL for (int k = 0; k < SHARING; k++) {
          if (p == PASSES - 1) y[to + to_jumps[k]] = cell_of(values.at[k]);
          else held[to + to_jumps[k]] = values.at[k];
        }
        to += step * pass.to_strides[along];
      }
    }
  }
}
