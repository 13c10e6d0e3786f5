// Resizing along one very long axis, with no table of taps (see plans/lines.py).
//
// A thread works out the weights of one target, and uses each for REPEAT lines. With SHARES, the
// taps are many, so the threads of a block share them, and join their sums in a fixed tree.
//
// Constants: those of passes.h, and of `Lines.constants`. With MAKES_TOTALS it writes the sum of each
// target's weights in place of results. With ROUNDS, a result is an integer from LOWEST to HIGHEST.

#include "primitives/passes.h"

#define NEAREST 0
#define LINEAR 1
#define CUBIC 2
#define LANCZOS 3
#define AREA 4

// A 64-bit number in two fields, since `idx` may have only 32 bits.
typedef struct {
  idx high, low;
} Wide;

typedef struct {
  Wide unit, per_source, per_target, offset, start, divisor, reach, width;
} Terms;

typedef struct {
  Terms terms;
  Divisor inner, targets, side_by_side;
  idx items, lines, sources, taps, sharer_bits;
} Sizes;

INLINE i64 wide(Wide number) { return (i64)((u64)number.high << 32 | (u32)number.low); }
// Written as a comparison, this would compile to an instruction that Oclgrind cannot run.
INLINE i64 distance_of(i64 gap) { return (i64)abs(gap); }

// Where a line starts, in an array whose lines have this length.
INLINE idx start_of(Sizes s, idx line, idx length) {
  const idx inner = peel(&line, s.inner);
  return line * length * s.inner.value + inner;
}

// The line that a thread takes in this turn. Neighbouring threads take lines that adjoin in memory.
INLINE idx line_of(Sizes s, idx group, int turn) {
  const idx beside = peel(&group, s.side_by_side);
  return (group * REPEAT + turn) * s.side_by_side.value + beside;
}

#if MODE != NEAREST
#define PI ((real)3.141592653589793)

INLINE real sinc(real x) { return x == 0 ? 1 : sinpi(x) / (PI * x); }

// The filters of plans/filters.py.
INLINE real filtered(Terms t, i64 gap) {
  const i64 distance = distance_of(gap), width = wide(t.width), overlap = wide(t.reach) - distance;
  if (overlap <= 0) return 0;
  const real d = QUOTIENT((real)distance, (real)width), slope = (real)SLOPE;
  if (MODE == LINEAR) return (real)overlap / (real)width;
  if (MODE == CUBIC)
    return (d - 1) * (d < 1 ? (slope + 2) * d * d - d - 1 : slope * (d - 2) * (d - 2));
  if (MODE == LANCZOS) return sinc(d) * sinc(d / 3);
  const i64 most = width < wide(t.unit) ? width : wide(t.unit);
  return (real)(overlap < most ? overlap : most) / (real)width;
}

// Without antialiasing, a cell at an edge also has the weights of those that would lie past it.
INLINE real weight_of(Sizes s, idx source, idx target) {
  const Terms t = s.terms;
  const i64 gap = source * wide(t.per_source) + target * wide(t.per_target) + wide(t.offset);
  const idx own = BACKWARD ? target : source, last = (BACKWARD ? s.targets.value : s.sources) - 1;
  if (ANTIALIAS || (own > 0 && own < last)) return filtered(t, gap);
  if (last == 0) return 1;
  if ((own ? gap : -gap) >= wide(t.reach)) return 0;
  real others = 0;
  NO_UNROLL for (int away = 1; away < (MODE == LINEAR ? 2 : 4); away++)
    others += filtered(t, gap + (own ? -away : away) * wide(t.unit));
  return 1 - others;
}
#endif

// A sum of some of a target's terms, and the rounding error that it has `lost`. Rounded weights do
// not add up to 1, so where the lowest cell equals the highest, that cell is the result.
typedef struct {
  real total, lost, lowest, highest;
} Sum;

INLINE Sum joined(Sum a, Sum b) {
  const real total = a.total + b.total, added = total - a.total;
  const real error = (a.total - (total - added)) + (b.total - added);
  const Sum sum = {total, a.lost + b.lost + (total - total == 0 ? error : 0),
                   a.lowest < b.lowest ? a.lowest : b.lowest,
                   a.highest > b.highest ? a.highest : b.highest};
  return sum;
}

KERNEL void lines(ARRAY(const source_t, source), ARRAY(target_t, target),
                  ARRAY(const TABLE_ENTRY, table), ARRAY(const real, totals), Sizes s) {
  SEEK(const source_t, source);
  SEEK(target_t, target);
  SEEK(const TABLE_ENTRY, table);
  SEEK(const real, totals);
  const int sharer_bits = SHARES ? s.sharer_bits : 0, sharers = 1 << sharer_bits;
  const int sharer = THREAD_IN_GRID & (sharers - 1);
  const bool is_active = THREAD_IN_GRID >> sharer_bits < s.items;
  idx group = smaller(THREAD_IN_GRID >> sharer_bits, s.items - 1);
  const idx beside = peel(&group, s.side_by_side), own = peel(&group, s.targets);
  group = group * s.side_by_side.value + beside;
  idx from[REPEAT], to[REPEAT];  // past the last line, the last is read again and `to` is -1
  UNROLL for (int r = 0; r < REPEAT; r++) {
    const idx line = line_of(s, group, r);
    from[r] = start_of(s, smaller(line, s.lines - 1), s.sources);
    to[r] = line < s.lines ? start_of(s, line, s.targets.value) + own * s.inner.value : -1;
  }

#if MODE == NEAREST && !BACKWARD
  UNROLL for (int r = 0; r < REPEAT; r++)
    if (is_active && to[r] >= 0) target[to[r]] = source[from[r] + table[own] * s.inner.value];
#else
#if MODE == NEAREST
  const idx first = table[own], end = table[own + 1];
#else
  const i64 start = own * distance_of(wide(s.terms.per_target)) + wide(s.terms.start);
  const i64 exact = start < 0 ? 0 : start / wide(s.terms.divisor);
  const idx first = exact < s.sources ? (idx)exact : s.sources - 1;
  const idx end = first + smaller(s.taps, s.sources - first);
#endif
  // Weights are scaled to add up to about 1, so that a sum of large cells cannot overflow.
  const bool widens = ANTIALIAS && !BACKWARD && MODE != AREA;
  const real scale = widens ? (real)wide(s.terms.unit) / (real)wide(s.terms.width) : 1;
  const Sum none = {0, 0, INFINITY, -INFINITY};
  Sum sums[REPEAT + 1];  // the last is that of the weights
  UNROLL for (int r = 0; r <= REPEAT; r++) sums[r] = none;
  for (idx tap = first + sharer; tap < end; tap += sharers) {
#if MODE == NEAREST
    const real weight = 1;
#else
    const real weight = weight_of(s, tap, own) * (BACKWARD && ANTIALIAS ? 1 / totals[tap] : scale);
#endif
    if (weight == 0) continue;  // never 0 * inf
    UNROLL for (int r = MAKES_TOTALS ? REPEAT : 0; r <= REPEAT; r++) {
      const real value = r < REPEAT ? READ(source[from[r % REPEAT] + tap * s.inner.value]) : 1;
      const Sum term = {value * weight, 0, value, value};
      sums[r] = joined(sums[r], term);
      if (!SHARES) sums[r].lost = 0;
    }
  }

#if SHARES
  SHARED Sum handed[REPEAT + 1][BLOCK];
  for (int left = sharers / 2; left > 0; left /= 2) {
    if (sharer >= left && sharer < 2 * left)
      UNROLL for (int r = 0; r <= REPEAT; r++) handed[r][THREAD_IN_BLOCK] = sums[r];
    BARRIER();
    if (sharer < left)
      UNROLL for (int r = 0; r <= REPEAT; r++)
        sums[r] = joined(sums[r], handed[r][THREAD_IN_BLOCK + left]);
  }
#endif
  if (!is_active || sharer > 0) return;
  const real weights = sums[REPEAT].total + sums[REPEAT].lost;
  UNROLL for (int r = 0; r < REPEAT; r++) {
    real result = sums[r].total + sums[r].lost;
    const bool is_flat = sums[r].lowest == sums[r].highest && result == result;
    if (!BACKWARD) result = is_flat ? sums[r].lowest : result / weights;
    if (ROUNDS) result = rint(fmin(fmax(result, (real)LOWEST), (real)HIGHEST));
    if (to[r] >= 0) target[to[r]] = WRITE(MAKES_TOTALS ? weights / scale : result);
  }
#endif
}
