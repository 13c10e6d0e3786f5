// The geometry of a box of roi_align. Along each axis a box is cut into bins, and each bin is the
// mean of evenly spaced samples. Axis 0 is the array's last axis.
//
// A box may be any size, so a loop visits only those bins and samples that can reach the plane.

#include "sampling/channels.h"

// `scale` has the bits of spatial_scale, the low word first.
typedef struct {
  idx count, batch, channels, ratio, aligned, scale[2], size[2], bins[2];
  Strides x, y;
} Boxes;

typedef struct {
  real low, length, samples;  // the box's start; a bin's length, and its number of samples
} Side;

// `sample` is the box's index in the batch, or -1 if that is out of range.
typedef struct {
  idx sample;
  Side sides[2];
  bool is_undefined;
} Box;

// `count` whole numbers, from `first` on.
typedef struct {
  real first;
  idx count;
} Span;

INLINE idx sample_of(Boxes b, GLOBAL const u8* boxes, idx number) {
  const real given = number_in(boxes, 5 * number, COORDINATES);
  const bool is_valid = given >= 0 && given < (real)b.batch && given == floor(given);
  return is_valid && (idx)given < b.batch ? (idx)given : -1;
}

INLINE Box box_at(Boxes b, GLOBAL const u8* boxes, idx number) {
#if REAL_BYTES == 8
  const real scale = as_double((u64)b.scale[1] << 32 | (u32)b.scale[0]);
#else
  const real scale = as_float((u32)b.scale[0]);
#endif
  Box box;
  box.sample = sample_of(b, boxes, number), box.is_undefined = false;
  UNROLL for (int axis = 0; axis < 2; axis++) {
    const idx corner = 5 * number + 1 + axis;
    const real low = number_in(boxes, corner, COORDINATES) * scale - 0.5f * b.aligned;
    const real high = number_in(boxes, corner + 2, COORDINATES) * scale - 0.5f * b.aligned;
    const real length =
        QUOTIENT(b.aligned ? high - low : fmax(high - low, (real)1), (real)b.bins[axis]);
    const Side side = {low, length, b.ratio ? (real)b.ratio : ceil(length)};
    box.sides[axis] = side;
    if (!(fabs(low) + fabs(length) < INFINITY)) box.sides[axis].samples = 0;
    box.is_undefined |= low != low || high != high;
  }
  return box;
}

// Which of `count` steps from `start` may overlap the range from `from` to `to`. It returns at most
// `most` of them.
INLINE Span reaching(real start, real step, real count, real from, real to, idx most) {
  const real one = (from - start) / step, other = (to - start) / step;
  const real first = step == 0 ? 0 : fmax(floor(fmin(one, other) - 0.01f), (real)0);
  const real in_place = start >= from && start <= to ? count : 0;
  const real stop = step == 0 ? in_place : fmin(floor(fmax(one, other) + 0.01f) + 1, count);
  const Span span = {first, count > 0 && stop > first ? (idx)fmin(stop - first, (real)most) : 0};
  return span;
}

// The samples of a bin that may lie from `from` to `to`.
INLINE Span samples_of(Boxes b, Side side, idx bin, real from, real to) {
  const idx most = b.ratio ? b.ratio : (idx)fmin(2 * (to - from) + 4, (real)0x1p30f);
  const real start = side.low + bin * side.length;
  return reaching(start, side.length / side.samples, side.samples, from, to, most);
}

// A sample's position, clamped to the plane, or -1 if the sample is outside.
INLINE real position_of(Side side, idx bin, real sample, idx size) {
  const real within_bin = over_count((sample + 0.5f) * side.length, side.samples);
  const real position = side.low + bin * side.length + within_bin;
  return position >= -1 && position <= size ? fmin(fmax(position, (real)0), (real)(size - 1)) : -1;
}

// The weight of cell `own` in a bin's mean, along one axis.
INLINE real weight_of(Boxes b, Side side, idx size, idx bin, idx own) {
  const Span span = samples_of(b, side, bin, (real)own - 1, (real)own + 1);
  real weight = 0;
  for (idx turn = 0; turn < span.count; turn++) {
    const real position = position_of(side, bin, span.first + turn, size);
    if (position >= 0) weight += fmax(1 - fabs(position - own), (real)0);
  }
  return over_count(weight, side.samples);
}
