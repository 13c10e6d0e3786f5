// From a point's coordinates to the cells that it reads, and their weights.
//
// Along each axis a point reads TAPS cells. Each has a weight, and the derivatives of that weight
// by the coordinate. A *corner* is a choice of one cell on each axis, and its weight is the product
// of theirs. Axis 0 is the array's last axis. A point is *undefined* if its position is NaN.
//
// Constants: RANK, TAPS, LEVELS; CLAMPS, unless the padding is zeros; REFLECTS, which implies
// CLAMPS; ALIGNS, for align_corners. The array `extra` holds an attention's weights if WEIGHTED, or
// the change of the coordinates if DIRECTED (see kernels/sampling.py). EXTRA is its KIND_.

#include "sampling/channels.h"

#define CORNERS (TAPS * TAPS * (RANK == 3 ? TAPS : 1))
#define FAR_OUTSIDE (-8)  // a first cell from which no tap reaches the plane
#define NO_AXIS (-1)
#define FARTHEST 0x1p60f  // a clamp, so that a finite coordinate gives a finite position
#define LAST_PLACE 2147483520.0f  // the largest number that both a float and an int hold
#define CUBIC (-0.75f)

// The data's gradient sorts a level's points into a grid of `groups`: tiles, or first cells.
typedef struct {
  idx start, first_point, first_group;
  idx size[RANK], groups[RANK];
} Level;

typedef struct {
  idx channels;
  Divisor queries, heads, points, groups;  // `groups` counts those of all levels
  Strides x, y;
  Level levels[LEVELS];
} Sampling;

// A point as the caller gave it. `steps` are the change of the coordinates, if DIRECTED.
typedef struct {
  place_t coordinates[RANK], steps[RANK], weight;
} Point;

typedef struct {
  Point point;
  int cells[RANK][TAPS];  // which may lie outside
  place_t weights[RANK][TAPS][3];
  bool is_undefined;
} Taps;

typedef struct {
  idx number;
  bool is_inside;
} Corner;

DEFINE_PACK(Pair, place_t, 2)
#define HAS_PAIRS (RANK == 2 && COORDINATES == KIND_float32)

// Points are numbered in the order of their coordinates in memory.
INLINE idx point_number(Sampling s, idx batch, idx query, idx head, idx point) {
  const idx own = batch * s.queries.value + query;
  return WEIGHTED ? (own * s.heads.value + head) * s.points.value + point : own;
}

// A point with only its coordinates filled in.
INLINE Point coordinates_at(GLOBAL const u8* coordinates, idx number) {
  Point point = {{0}, {0}, 1};
  Pair pair;
  if (HAS_PAIRS) pair = Pair_load((GLOBAL const place_t*)coordinates + 2 * number);
  UNROLL for (int axis = 0; axis < RANK; axis++)
    point.coordinates[axis] =
        HAS_PAIRS ? pair.at[axis % 2] : number_in(coordinates, number * RANK + axis, COORDINATES);
  return point;
}

INLINE Point point_at(GLOBAL const u8* coordinates, GLOBAL const u8* extra, idx number) {
  Point point = coordinates_at(coordinates, number);
  if (WEIGHTED) point.weight = number_in(extra, number, EXTRA);
  UNROLL for (int axis = 0; axis < RANK * DIRECTED; axis++)
    point.steps[axis] = number_in(extra, number * RANK + axis, EXTRA);
  return point;
}

// The level is picked by comparisons, not by an index, so that the array of levels can stay in the
// launch's constant memory.
INLINE Level level_of(Sampling s, idx point) {
  Level level = s.levels[0];
  UNROLL for (int other = 1; other < LEVELS; other++)
    if (point >= s.levels[other].first_point) level = s.levels[other];
  return level;
}

// Finds the level of a group that is numbered across all levels, and renumbers it within the level.
INLINE Level peel_level(Sampling s, idx* group) {
  Level level = s.levels[0];
  UNROLL for (int other = 1; other < LEVELS; other++)
    if (*group >= s.levels[other].first_group) level = s.levels[other];
  *group -= level.first_group;
  return level;
}

// NaN stays.
INLINE place_t clamped(place_t value, place_t low, place_t high) {
  return value < low ? low : value > high ? high : value;
}

// The position after padding. `slope`, its derivative by the coordinate, is updated to match.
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

// Cubic sampling pads each cell, not the position. No cell lies far beyond one reflection.
INLINE int padded_cell(int own, int last) {
  if (REFLECTS) {
    own = own < 0 ? -own - !ALIGNS : own;
    own = own > last ? last - (own - last) + !ALIGNS : own;
    own = own < 0 ? -own - !ALIGNS : own;
  }
  return min(max(own, 0), last);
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

INLINE void find_axis(Taps* taps, int axis, idx size) {
  const place_t given = taps->point.coordinates[axis];
  const place_t cells = (place_t)size, period = 2 * (cells - ALIGNS);
  const place_t inverse = REFLECTS && period > 0 ? QUOTIENT((place_t)1, period) : 0;
  place_t slope = WEIGHTED ? cells : (cells - ALIGNS) * 0.5f;
  place_t position = REFLECTS ? clamped(given, -FARTHEST, FARTHEST) : given;
  position = (WEIGHTED ? position : position + 1) * slope - 0.5f * !ALIGNS;
  if ((REFLECTS || ALIGNS) && fabs(given) == INFINITY) position = given;
  if (TAPS == 4 && REFLECTS) position -= period * rint(position * inverse);
  if (TAPS < 4 && CLAMPS) position = padded(position, cells, inverse, &slope);
  taps->is_undefined |= position != position;
  const bool pads_cells = TAPS == 4 && CLAMPS;
  const place_t highest = pads_cells ? fmin(cells + 4, (place_t)LAST_PLACE) : LAST_PLACE;
  position = fmin(fmax(position, pads_cells ? -highest : FAR_OUTSIDE), highest);
  const place_t whole = TAPS == 1 ? rint(position) : floor(position);
  int first = (int)whole - (TAPS == 4);
  // The last place of a very long axis may have been rounded up.
  if (TAPS < 4 && CLAMPS) first = min(first, (int)size - 1);
  UNROLL for (int tap = 0; tap < TAPS; tap++) {
    taps->cells[axis][tap] = pads_cells ? padded_cell(first + tap, (int)size - 1) : first + tap;
    weigh(taps->weights[axis][tap], position - whole, tap, slope);
  }
}

// An undefined point has no cell inside.
INLINE Taps taps_of(Point point, Level level) {
  Taps taps;
  taps.point = point, taps.is_undefined = false;
  UNROLL for (int axis = 0; axis < RANK; axis++) find_axis(&taps, axis, level.size[axis]);
  UNROLL for (int tap = 0; tap < TAPS; tap++)
    if (TAPS == 4 && CLAMPS && taps.is_undefined) taps.cells[0][tap] = FAR_OUTSIDE;
  return taps;
}

INLINE int tap_of(int corner, int axis) {
  return corner / (axis == 0 ? 1 : axis == 1 ? TAPS : TAPS * TAPS) % TAPS;
}

// A corner's number within the box of cells that starts at `origin` and has this `size`.
INLINE Corner corner_in(const Taps* taps, int corner, const idx* origin, const idx* size) {
  unsigned_idx number = 0;
  bool is_inside = true;
  UNROLL for (int axis = RANK - 1; axis >= 0; axis--) {
    const unsigned_idx place = (unsigned_idx)taps->cells[axis][tap_of(corner, axis)] - origin[axis];
    number = number * size[axis] + place, is_inside &= within((idx)place, size[axis]);
  }
  const Corner found = {(idx)number, is_inside};
  return found;
}

INLINE Corner corner_of(const Taps* taps, int corner, Level level) {
  const idx origin[RANK] = {0};
  return corner_in(taps, corner, origin, level.size);
}

// For a corner outside, this reads some other cell, which the caller must ignore. That is quicker
// than a branch.
INLINE Cells cells_of(Sampling s, GLOBAL const cell* x, idx origin, Level level, Corner corner,
                      idx left) {
  const idx first = origin + level.start * s.x.position, own = corner.is_inside ? corner.number : 0;
  return channels_at(x, first + own * s.x.position, s.x, left, WIDE);
}

INLINE Cells dy_at(Sampling s, GLOBAL const cell* dy, idx origin, idx query, idx left) {
  return channels_at(dy, origin + query * s.y.position, s.y, left, WIDE_Y);
}

// A corner's weight, differentiated by the coordinates of up to two axes. NO_AXIS stands for none.
INLINE place_t corner_weight(const Taps* taps, int corner, int first, int second) {
  place_t weight = 1;
  UNROLL for (int axis = 0; axis < RANK; axis++)
    weight *= taps->weights[axis][tap_of(corner, axis)][(first == axis) + (second == axis)];
  return weight;
}

// The factor of a corner's cell of `x`. If DIRECTED, it is how the weight changes along `steps`.
INLINE place_t corner_factor(const Taps* taps, int corner, int axis) {
  if (!DIRECTED) return corner_weight(taps, corner, axis, NO_AXIS) * taps->point.weight;
  place_t change = 0;
  UNROLL for (int moved = 0; moved < RANK; moved++)
    change += taps->point.steps[moved] * corner_weight(taps, corner, moved, axis);
  return change;
}
