// The gradients of the coordinates and of the weights, from the product of dy with each corner's
// cell. It also finds each sample's *peak*, a bound on the terms that spread_points.cl will add,
// which sets the scale of that kernel's fixed-point sums.
//
// LANES threads share a point's channels. They take several points in turn: those of one query and
// head in an attention, or else those of several queries. Their partial sums are added in a fixed
// order. A different lane keeps each turn's total, so that all lanes can then store at once.
//
// Constants: LANES; ONE_PACK, if each lane has just one pack; SLOPES, to make the gradients; and
// PEAKS, to find the peaks.

#include "primitives/fixed_point.h"
#include "sampling/patches.h"
#include "sampling/taps.h"

#define RESULTS (RANK + WEIGHTED)
#define GROUPS (BLOCK / LANES)
#define LARGEST_REAL with_bits(bits_of((real)INFINITY) - 1)

typedef struct {
  idx turns, wants_coordinates, wants_weights;
  Divisor blocks;  // of a sample and head
  Patches patches;
  Sampling sampling;
} Sizes;

typedef struct {
  real dots[1 + DIRECTED][CORNERS], largest;  // `largest` is the largest finite |dy|
  bool is_finite;
} Products;

// No term of a point is larger than its dy times this.
INLINE real reach_of(Point point, Level level) {
  real reach = DIRECTED ? 0 : fabs(point.weight);
  UNROLL for (int axis = 0; axis < RANK * DIRECTED; axis++)
    reach += fabs(point.steps[axis]) * level.size[axis];
  return reach;
}

INLINE Products products_of(Sampling s, const Taps* taps, Level level, GLOBAL const cell* dy,
                            idx in_y, GLOBAL const cell* x, GLOBAL const cell* x2, idx in_x) {
  Products found = {{{0}}, 0, true};
  for (idx channel = THREAD_IN_BLOCK % LANES * PACK_SIZE; ONE_PACK || channel < s.channels;
       channel += LANES * PACK_SIZE) {
    const idx left = s.channels - channel;
    const Cells given = channels_at(dy, in_y + channel * s.y.channel, s.y, left, WIDE_Y);
    UNROLL for (int i = 0; i < PACK_SIZE; i++) {
      const real size = fabs(widen(given.at[i]));
      found.is_finite &= size < INFINITY;
      if (size < INFINITY) found.largest = fmax(found.largest, size);
    }
    UNROLL for (int corner = 0; corner < (SLOPES && TAPS > 1 ? CORNERS : 0); corner++) {
      const Corner own = corner_of(taps, corner, level);
      UNROLL for (int which = 0; which <= DIRECTED; which++) {
        const Cells cells =
            cells_of(s, which ? x2 : x, in_x + channel * s.x.channel, level, own, left);
        real sum = found.dots[which][corner];
        UNROLL for (int i = 0; i < PACK_SIZE; i++)
          if (WHOLE || i < left) sum = fma(widen(cells.at[i]), widen(given.at[i]), sum);
        found.dots[which][corner] = own.is_inside ? sum : 0;
      }
    }
    if (ONE_PACK) break;
  }
  return found;
}

// The gradient by the coordinate of axis `result`, or by the weight if `result` is RANK.
INLINE real slope_of(const Taps* taps, const Products* found, int result) {
  const int axis = result < RANK ? result : NO_AXIS;
  real total = taps->is_undefined ? NAN : 0;
  UNROLL for (int corner = 0; corner < (TAPS > 1 ? CORNERS : 0); corner++) {
    total = fma(found->dots[DIRECTED][corner], corner_weight(taps, corner, axis, NO_AXIS), total);
    if (DIRECTED) total = fma(found->dots[0][corner], corner_factor(taps, corner, axis), total);
  }
  return result < RANK ? total * taps->point.weight : total;
}

INLINE void put_slopes(Sizes sizes, GLOBAL u8* dcoordinates, GLOBAL u8* dweights, idx number,
                       const real* results) {
  const Pair pair = {{results[0], results[1]}};
  if (sizes.wants_coordinates) {
    if (HAS_PAIRS) Pair_store((GLOBAL place_t*)dcoordinates + 2 * number, pair);
    else UNROLL for (int axis = 0; axis < RANK; axis++)
      set_number(dcoordinates, number * RANK + axis, COORDINATES, results[axis]);
  }
  if (WEIGHTED && sizes.wants_weights) set_number(dweights, number, EXTRA, results[RESULTS - 1]);
}

// `scales` has two words for each sample: its peak, and whether any term is not finite.
KERNEL void slopes(ARRAY(const cell, dy), ARRAY(const cell, x), ARRAY(const u8, coordinates),
                   ARRAY(const u8, extra), ARRAY(const cell, x2), ARRAY(u8, dcoordinates),
                   ARRAY(u8, dweights), ARRAY(u32, scales), Sizes sizes) {
  SEEK(const cell, dy);
  SEEK(const cell, x);
  SEEK(const u8, coordinates);
  SEEK(const u8, extra);
  SEEK(const cell, x2);
  SEEK(u8, dcoordinates);
  SEEK(u8, dweights);
  SEEK(u32, scales);
  SHARED real parts[RESULTS][LANES > 1 ? BLOCK : 1];
  SHARED u32 peak;
  const Sampling s = sizes.sampling;
  const int thread = THREAD_IN_BLOCK, lane = thread % LANES;
  idx batch = BLOCK_IN_GRID;
  idx own = peel(&batch, sizes.blocks) * GROUPS * (WEIGHTED ? 1 : sizes.turns) + thread / LANES;
  const idx head = WEIGHTED ? peel(&batch, s.heads) : 0;
  const idx in_x = batch * s.x.batch + head * s.x.head, in_y = batch * s.y.batch + head * s.y.head;
  real bound = 0, kept[RESULTS] = {0};
  idx turn = 0, kept_for = -1;
  bool is_finite = true;
  do {
    const idx query = query_at(sizes.patches, smaller(own, s.queries.value - 1));
    const idx number = point_number(s, batch, query, head, turn);
    const Level level = level_of(s, turn);
    const Taps taps = taps_of(point_at(coordinates, extra, number), level);
    const Products found =
        products_of(s, &taps, level, dy, in_y + query * s.y.position, x, x2, in_x);
    const real reach = reach_of(taps.point, level);
    is_finite &= found.is_finite && found.largest * reach < INFINITY;
    if (reach < INFINITY) bound = fmax(bound, fmin(found.largest * reach, LARGEST_REAL));
#if SLOPES
    const bool keeps = lane == (turn & (LANES - 1)) && own < s.queries.value;
    if (keeps) kept_for = number;
    UNROLL for (int result = 0; result < RESULTS; result++)
      if (LANES > 1) parts[result][thread] = slope_of(&taps, &found, result);
      else kept[result] = slope_of(&taps, &found, result);
#if LANES > 1
    WARP_BARRIER();
    UNROLL for (int result = 0; result < RESULTS; result++) {
      real total = parts[result][thread - lane];
      UNROLL for (int other = 1; other < LANES; other++)
        total += parts[result][thread - lane + other];
      if (keeps) kept[result] = total;
    }
    WARP_BARRIER();
#endif
    if ((!((turn + 1) & (LANES - 1)) || turn + 1 == sizes.turns) && kept_for >= 0)
      put_slopes(sizes, dcoordinates, dweights, kept_for, kept), kept_for = -1;
#endif
    if (!WEIGHTED) own += GROUPS;
  } while (++turn < sizes.turns);
#if PEAKS
  if (!thread) peak = 0;
  BARRIER();
  atomic_max(&peak, peak_of(bound));
  if (!is_finite) atomic_or(scales + 2 * batch + 1, 1u);
  BARRIER();
  if (!thread) atomic_max(scales + 2 * batch, peak);
#endif
}
