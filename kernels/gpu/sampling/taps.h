// From a point's coordinates to the cells that it reads, and their weights.
//
// Each axis has its own cells and weights, with the derivatives of those by the coordinate. A
// corner takes one cell of each axis, and its weight is the product of theirs. Axis 0 is the last.
//
// Constants: RANK, TAPS (along an axis), LEVELS; CLAMPS and REFLECTS, which goes with it; ALIGNS;
// WEIGHTED or DIRECTED, for what `extra` holds, and EXTRA, its kind.

#include "sampling/channels.h"

#define CORNERS (TAPS * TAPS * (RANK == 3 ? TAPS : 1))
#define OUTSIDE (-1)
#define NO_AXIS (-1)
#define FARTHEST 0x1p60f  // a finite coordinate gives a finite position
#define LAST_PLACE 2147483520.0f  // that a float and an int both hold
#define CUBIC (-0.75f)

typedef struct {
  idx start, first_point, first_tile;
  idx size[RANK], tiles[RANK];
} Level;

typedef struct {
  idx queries, channels;
  Divisor heads, points;
  Strides x, y;
  Level levels[LEVELS];
} Sampling;

typedef struct {
  int cells[RANK][TAPS];
  place_t weights[RANK][TAPS][3];
  place_t steps[RANK], weight;  // the change of the coordinates, if DIRECTED; the point's own
  bool is_undefined;
} Taps;

// Selected and not indexed, so that the levels stay among the launch's constants.
INLINE Level level_of(Sampling s, idx point) {
  Level level = s.levels[0];
  UNROLL for (int other = 1; other < LEVELS; other++)
    if (point >= s.levels[other].first_point) level = s.levels[other];
  return level;
}

// NaN stays.
INLINE place_t clamped(place_t value, place_t low, place_t high) {
  return value < low ? low : value > high ? high : value;
}

// Where a position ends up. `slope` is how fast it moves with its coordinate.
INLINE place_t padded(place_t position, place_t cells, place_t inverse, place_t* slope) {
  if (REFLECTS) {
    const place_t period = 2 * (cells - ALIGNS), low = ALIGNS ? 0 : -0.5f;
    place_t distance = fabs(position - low);
    distance -= period * floor(distance * inverse);
    const bool turns = 2 * distance > period;
    if (turns != (position < low)) *slope = -*slope;
    position = (turns ? period - distance : distance) + low;
  }
  if (!(position > 0 && position < cells - 1)) *slope = 0;
  return clamped(position, 0, cells - 1);
}

// A tap's weight, and its two derivatives by the coordinate.
INLINE void weigh(place_t* weights, place_t fraction, int tap, place_t slope) {
  const bool mirrors = tap >= TAPS / 2;
  const place_t u = mirrors ? 1 - fraction : fraction;
  if (TAPS < 4) {
    weights[0] = TAPS == 1 ? 1 : mirrors ? fraction : 1 - fraction;
    weights[1] = TAPS == 1 ? 0 : -1, weights[2] = 0;
  } else if (tap == 0 || tap == 3) {
    weights[0] = (u - 1) * (u - 1) * u * CUBIC;
    weights[1] = ((u * 3 - 4) * u + 1) * CUBIC, weights[2] = (u * 6 - 4) * CUBIC;
  } else {
    const place_t cube = CUBIC + 2, square = CUBIC + 3;
    weights[0] = (u * cube - square) * u * u + 1;
    weights[1] = (u * (3 * cube) - 2 * square) * u, weights[2] = u * (6 * cube) - 2 * square;
  }
  weights[1] *= mirrors ? -slope : slope, weights[2] *= slope * slope;
}

INLINE void find_axis(Taps* taps, int axis, place_t given, idx size) {
  const place_t cells = (place_t)size, period = 2 * (cells - ALIGNS);
  const place_t inverse = REFLECTS && period > 0 ? 1 / period : 0;
  place_t slope = WEIGHTED ? cells : (cells - ALIGNS) * 0.5f;
  place_t position = (clamped(given, -FARTHEST, FARTHEST) + !WEIGHTED) * slope - 0.5f * !ALIGNS;
  if (fabs(given) == INFINITY) position = given;
  // A cubic pads each of its cells, so only whole periods come off its position.
  if (TAPS == 4 && REFLECTS) position -= period * rint(position * inverse);
  if (TAPS < 4 && CLAMPS) position = padded(position, cells, inverse, &slope);
  taps->is_undefined |= position != position;
  const place_t reach = (1 + REFLECTS) * cells + 4;
  position = fmax(fmin(position, reach), -reach);
  const place_t first = TAPS == 1 ? rint(position) : floor(position);
  UNROLL for (int tap = 0; tap < TAPS; tap++) {
    place_t place = first + (TAPS == 4 ? tap - 1 : tap), unused = 0;
    if (TAPS == 4 && CLAMPS) place = padded(place, cells, inverse, &unused);
    int own = (int)clamped(place, -1, LAST_PLACE);
    // The last place of a very long axis may have been rounded up.
    if (CLAMPS && (TAPS == 4 || tap == 0)) own = (int)smaller(own, size - 1);
    taps->cells[axis][tap] = within(own, size) ? own : OUTSIDE;
    weigh(taps->weights[axis][tap], position - first, tap, slope);
  }
}

// Points are numbered as their coordinates lie. An undefined one has no cells.
INLINE Taps taps_of(GLOBAL const u8* coordinates, GLOBAL const u8* extra, idx number, Level level) {
  Taps taps;
  taps.is_undefined = false;
  taps.weight = WEIGHTED ? number_in(extra, number, EXTRA) : 1;
  UNROLL for (int axis = 0; axis < RANK; axis++) {
    taps.steps[axis] = DIRECTED ? number_in(extra, number * RANK + axis, EXTRA) : 0;
    const place_t given = number_in(coordinates, number * RANK + axis, COORDINATES);
    find_axis(&taps, axis, given, level.size[axis]);
  }
  UNROLL for (int tap = 0; tap < TAPS; tap++)
    if (taps.is_undefined) taps.cells[0][tap] = OUTSIDE;
  return taps;
}

INLINE int tap_of(int corner, int axis) {
  return corner / (axis == 0 ? 1 : axis == 1 ? TAPS : TAPS * TAPS) % TAPS;
}

// Its number in a block of cells that starts at `origin`, or OUTSIDE.
INLINE idx corner_in(const Taps* taps, int corner, const idx* origin, const idx* size) {
  unsigned_idx number = 0;
  bool is_inside = true;
  UNROLL for (int axis = RANK - 1; axis >= 0; axis--) {
    const idx place = taps->cells[axis][tap_of(corner, axis)] - origin[axis];
    number = number * size[axis] + place, is_inside &= within(place, size[axis]);
  }
  return is_inside ? (idx)number : OUTSIDE;
}

INLINE idx corner_cell(const Taps* taps, int corner, Level level) {
  const idx origin[RANK] = {0}, number = corner_in(taps, corner, origin, level.size);
  return number == OUTSIDE ? OUTSIDE : level.start + number;
}

// Its derivative by the coordinates of two axes, of which either may be NO_AXIS.
INLINE place_t corner_weight(const Taps* taps, int corner, int first, int second) {
  place_t weight = 1;
  UNROLL for (int axis = 0; axis < RANK; axis++)
    weight *= taps->weights[axis][tap_of(corner, axis)][(first == axis) + (second == axis)];
  return weight;
}

// What a corner's cell of `x` counts for: if DIRECTED, how its weight changes along the steps.
INLINE place_t corner_factor(const Taps* taps, int corner, int axis) {
  if (!DIRECTED) return corner_weight(taps, corner, axis, NO_AXIS);
  place_t change = 0;
  UNROLL for (int moved = 0; moved < RANK; moved++)
    change += taps->steps[moved] * corner_weight(taps, corner, moved, axis);
  return change;
}
