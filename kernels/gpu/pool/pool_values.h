// What the pooling kernels make of a window's cells.
//
// Some cells of a window are reduced to a part: a value, and a note that goes with it.
//   MAX   The note says where the value was found.
//   LP    Unless p = 1, the powers could overflow. So with HAS_PEAKS the note is the largest
//         magnitude, the peak, and the value is the sum of (magnitude / peak)^p.
//   AVG   With KEEPS_SHRUNK, the note is the same sum times SHRUNK, for when the value overflows.

#include "pool/pool.h"

#ifndef BACKWARD
#define BACKWARD 0  // whether the parts are those of a gradient
#endif

#if KIND == MAX
typedef idx note_t;
#else
typedef real note_t;
#endif

typedef struct {
  real value;
  note_t note;
} Partial;

#define PADDING (KIND == MAX ? LOWEST_CELL : (cell)0)
#define IS_FLOAT_MEAN (KIND == AVG && FLOAT_BYTES > 0)

INLINE Partial partial(real value, note_t note) {
  const Partial result = {value, note};
  return result;
}

#ifdef INTEGER
INLINE real term(real value, int i) { return IN_HALVES && i % 2 == 0 ? (real)(u32)value : value; }

INLINE real floor_quotient(real sum, real count) { return sum / count - (sum % count < 0); }

// A tie rounds to the even number.
INLINE real rounded_quotient(real sum, real count) {
  const real quotient = floor_quotient(sum, count), rest = sum - quotient * count;
  return quotient + (rest + (quotient & 1) > count - rest);
}

// Only a divisor that is under the count of cells can take a mean out of range.
INLINE real saturated(real mean) {
  if (DIVISOR != OVERRIDE) return mean;
  return mean < LOWEST_CELL ? LOWEST_CELL : mean > HIGHEST_CELL ? HIGHEST_CELL : mean;
}

INLINE real result_of(const Partial* wholes, int slot, real count) {
#if IN_HALVES  // a long division
  const i64 unit = (i64)1 << 32, low = wholes[slot & ~1].value;
  const i64 high = wholes[slot | 1].value + low / unit, upper = floor_quotient(high, count);
  const i64 lower = rounded_quotient((high - upper * count) * unit + low % unit, count);
  const i64 exact = upper + lower / unit, kept = saturated(exact);
  return slot % 2 ? kept : kept == exact ? lower : -(kept < exact);
#else
  return KIND == AVG ? saturated(rounded_quotient(wholes[slot].value, count)) : wholes[slot].value;
#endif
}

#else
INLINE real power(real base, real exponent) {
  if (exponent == 1) return base;
  if (exponent == 2) return base * base;
  if (exponent == 3) return base * base * base;
  if (exponent == (real)0.5) return sqrt(base);
  return pow(base, exponent);
}

// (low / high)^exponent, for magnitudes.
INLINE real ratio_power(real low, real high, real exponent) {
  if (exponent == INFINITY) return low < high ? 0 : low == high ? 1 : NAN;
  const bool is_zero = low == 0 && exponent > 0;  // dividing a zero is slow, so that is avoided
  const real ratio = (is_zero ? 1 : low) / (is_zero ? 1 : high);
  return is_zero ? 0 : low == high ? 1 : power(ratio, exponent);
}

INLINE real term(real value, int i) { return KIND == LP ? fabs(value) : value; }

INLINE real root_of(real total) {
  return (real)NORM != INFINITY ? power(total, (real)(1 / NORM)) : total != total ? total : 1;
}

INLINE real result_of(const Partial* wholes, int slot, real count) {
  const Partial whole = wholes[slot];
  if (HAS_PEAKS) return root_of(whole.value) * whole.note;
  if (KIND != AVG) return whole.value;
  if (KEEPS_SHRUNK && !is_finite(whole.value)) return over_count(whole.note, count) * (1 / SHRUNK);
  return over_count(whole.value, count);
}

// The gradient that a window passes to each of its cells. AVG has yet to divide it.
INLINE Partial share_of(real dy, trace_t trace) {
#if KIND == LP
  return partial(dy * trace.slope, trace.peak);
#else
  return partial(dy, 0);
#endif
}

// A cell's gradient under LP, from the share of one of its windows, or of several folded.
INLINE real lp_gradient(cell stored, Partial share) {
  const real x = widen(stored);
  const real size = HAS_PEAKS ? ratio_power(fabs(x), share.note, (real)(NORM - 1)) : 1;
  return (x == 0) | (share.value == 0) ? 0 : (x < 0 ? -size : x > 0 ? size : x) * share.value;
}
#endif

INLINE Partial part_of(real term, idx where) {
  if (KIND == MAX) return partial(term, where);
#ifndef INTEGER
  if (HAS_PEAKS) return partial(1, term);
  if (KEEPS_SHRUNK) return partial(term, term * SHRUNK);
#endif
  return partial(term, 0);
}

// The part of no cells.
INLINE Partial nothing(idx where) {
#if HAS_PEAKS && BACKWARD
  return partial(0, INFINITY);
#else
  return partial(widen(PADDING), KIND == MAX ? where : 0);
#endif
}

// Adds cells that come later in row-major order: the first maximum stays, the last NaN wins.
INLINE Partial fold(Partial so_far, Partial later) {
#if KIND == MAX
  const bool wins = (later.value > so_far.value) | (later.value != later.value);
  return partial(wins ? later.value : so_far.value, wins ? later.note : so_far.note);
#elif HAS_PEAKS
  // One value is rescaled to the other's peak: going forward the higher one, and for a gradient the
  // lower one, which is still at least the magnitude of the cell that both windows hold.
  const bool rises = later.note > so_far.note;
  const Partial low = rises ? so_far : later, high = rises ? later : so_far;
  const real factor = ratio_power(low.note, high.note, (real)(NORM - BACKWARD));
  return BACKWARD ? partial(low.value + (high.value == 0 ? 0 : high.value * factor), low.note)
                  : partial(high.value + low.value * factor, high.note);
#else
  return partial(so_far.value + later.value, KEEPS_SHRUNK ? so_far.note + later.note : 0);
#endif
}

// Joins two parts whose cells interleave.
INLINE Partial join(Partial a, Partial b) {
  return KIND == MAX && b.note < a.note ? fold(b, a) : fold(a, b);
}

INLINE trace_t trace_of(Partial whole) {
#if KIND == LP
  // A window of zeros passes no gradient, and is no cell's lowest peak.
  const trace_t usual = {root_of(whole.value) / whole.value, whole.note};
  const trace_t without_peak = {HAS_PEAKS ? 0 : 1, INFINITY};
  return whole.note == 0 ? without_peak : usual;
#else
  return (trace_t)whole.note;
#endif
}

INLINE trace_t no_trace() { return trace_of(partial(0, 0)); }

#if IS_FLOAT_MEAN
// An infinite or NaN mean may come from an overflow, so it is summed again with terms times SHRUNK.
INLINE real shrunk_mean(GLOBAL const cell* x, Pooling p, Place at) {
  const Range deep = window(p.depth, at.d), tall = window(p.height, at.h);
  const Range wide = window(p.width, at.w);
  real sum = 0;
  NO_UNROLL for (idx kd = 0; kd < deep.count; kd++) {
    NO_UNROLL for (idx kh = 0; kh < tall.count && sum == sum; kh++) {
      const idx d = deep.first + kd * p.depth.dilation.value;
      const idx h = tall.first + kh * p.height.dilation.value;
      const idx first = input_offset(p, at.plane, d, h, wide.first) + at.channel;
      NO_UNROLL for (idx kw = 0; kw < wide.count; kw++)
        sum += widen(x[first + kw * p.width.dilation.value * p.channels]) * SHRUNK;
    }
  }
  return over_count(sum, row_divisor(p, at.d, at.h) * divisor(p.width, at.w)) * (1 / SHRUNK);
}
#endif
