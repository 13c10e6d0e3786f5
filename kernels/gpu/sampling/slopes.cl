// The gradients of the coordinates and the weights, from each corner's cell times dy. On the way it
// finds the scale of each sample for spread_points.cl: the peak of dy times what it is spread by.
//
// LANES threads share the channels of a query and head, and add their parts in a fixed order.
//
// Constants: LANES; SLOPES and PEAKS, for the two things that it may be asked for.

#include "primitives/fixed_point.h"
#include "sampling/taps.h"

#define RESULTS (RANK + WEIGHTED)
#define ITEMS (BLOCK / LANES)
#define LARGEST_REAL with_bits(bits_of((real)INFINITY) - 1)

typedef struct {
  idx items, wants_coordinates, wants_weights;
  Divisor blocks;  // of a sample
  Sampling sampling;
} Sizes;

// No term of a point is larger than its dy times this.
INLINE real reach_of(const Taps* taps, Level level) {
  real reach = DIRECTED ? 0 : fabs(taps->weight);
  UNROLL for (int axis = 0; axis < RANK * DIRECTED; axis++)
    reach += fabs(taps->steps[axis]) * level.size[axis];
  return reach;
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
  SHARED u32 peaks[32];
  const Sampling s = sizes.sampling;
  const int thread = THREAD_IN_BLOCK, lane = thread % LANES;
  idx batch = BLOCK_IN_GRID;
  const idx own = peel(&batch, sizes.blocks) * ITEMS + thread / LANES;
  idx query = smaller(own, sizes.items - 1), point = 0;
  const idx points = WEIGHTED ? s.points.value : 1, first = (batch * sizes.items + query) * points;
  const idx head = WEIGHTED ? peel(&query, s.heads) : 0;
  const idx origin = batch * s.x.batch + head * s.x.head;
  dy += batch * s.y.batch + head * s.y.head + query * s.y.position;
  real bound = 0;
  bool is_finite = true;
  if (thread < 32) peaks[thread] = 0;
  do {
    const Level level = level_of(s, point);
    const Taps taps = taps_of(coordinates, extra, first + point, level);
    real dots[1 + DIRECTED][CORNERS] = {{0}}, largest = 0;
    for (idx channel = lane * PACK_SIZE; channel < s.channels; channel += LANES * PACK_SIZE) {
      const idx left = s.channels - channel;
      const Cells given = channels_at(dy + channel * s.y.channel, s.y, left);
      UNROLL for (int i = 0; i < PACK_SIZE; i++) {
        const real size = fabs(widen(given.at[i]));
        is_finite &= size < INFINITY, largest = size < INFINITY ? fmax(largest, size) : largest;
      }
      UNROLL for (int corner = 0; corner < (SLOPES && TAPS > 1 ? CORNERS : 0); corner++) {
        const idx at = corner_cell(&taps, corner, level);
        UNROLL for (int which = 0; which <= DIRECTED; which++) {
          if (at == OUTSIDE) continue;
          GLOBAL const cell* from = (which ? x2 : x) + origin + channel * s.x.channel;
          const Cells cells = channels_at(from + at * s.x.position, s.x, left);
          real sum = dots[which][corner];
          UNROLL for (int i = 0; i < PACK_SIZE; i++)
            if (WIDE || i < left) sum = fma(widen(cells.at[i]), widen(given.at[i]), sum);
          dots[which][corner] = sum;
        }
      }
    }
    const real reach = reach_of(&taps, level);
    is_finite &= largest * reach < INFINITY;
    if (reach < INFINITY) bound = fmax(bound, fmin(largest * reach, LARGEST_REAL));
#if SLOPES
    real results[RESULTS];
    UNROLL for (int result = 0; result < RESULTS; result++) {
      const int axis = result < RANK ? result : NO_AXIS;
      real total = taps.is_undefined ? NAN : 0;
      UNROLL for (int corner = 0; corner < (TAPS > 1 ? CORNERS : 0); corner++) {
        total += dots[0][corner] * corner_factor(&taps, corner, axis);
        if (DIRECTED) total += dots[DIRECTED][corner] * corner_weight(&taps, corner, axis, NO_AXIS);
      }
      results[result] = result < RANK ? total * taps.weight : total;
      if (LANES > 1) parts[result][thread] = results[result];
    }
#if LANES > 1
    WARP_BARRIER();
#endif
    UNROLL for (int result = 0; result < RESULTS; result++) {
      if (lane != result % LANES || own >= sizes.items) continue;
      real total = LANES > 1 ? 0 : results[result];
      UNROLL for (int other = 0; other < (LANES > 1 ? LANES : 0); other++)
        total += parts[result][thread - lane + other];
      if (result < RANK && sizes.wants_coordinates)
        set_number(dcoordinates, (first + point) * RANK + result, COORDINATES, total);
      if (result == RANK && sizes.wants_weights) set_number(dweights, first + point, EXTRA, total);
    }
#if LANES > 1
    WARP_BARRIER();
#endif
#endif
  } while (++point < points);
#if PEAKS
  BARRIER();
  atomic_max(peaks + thread % 32, peak_of(bound));
  if (!is_finite) atomic_or(scales + 2 * batch + 1, 1u);
  BARRIER();
  if (thread) return;
  u32 peak = 0;
  for (int other = 0; other < 32; other++) peak = max(peak, peaks[other]);
  atomic_max(scales + 2 * batch, peak);
#endif
}
