// Pools heavily overlapping windows one axis at a time, so the cost does not grow with the window.
//
// A pass takes an array of (outer, sources, inner) to one of (outer, targets, inner). The cells that
// a window reads along the axis lie `gap` apart, and such cells make a line. Over each line stands a
// pyramid, each level with the totals of BASE items of the one below. So any range of a line is a few
// items of each level. Nothing is subtracted, so a sum cannot drift.
//
// A gradient is the same, with dy for the source and the windows of a cell for its range.
//
// Constants: BACKWARD, and READS_CELLS for the first pass. The others read `parts`.

#include "pool/pool_values.h"

#define BASE_BITS 4
#define BASE (1 << BASE_BITS)

// The last three say where in `parts` the source, the pyramids and the target start.
typedef struct {
  Axis axis;
  Divisor inner, gap, cells;
  idx outer, sources, levels, source_at, levels_at, target_at;
} Pass;

typedef struct {
  GLOBAL const cell* source;
  GLOBAL const trace_t* trace;
  GLOBAL const Partial* parts;
  idx outer, start, inner;  // `start` is its first position along the axis
} Line;

// How many items a line has at this level. Level 0 is its cells, and some lines have one fewer.
INLINE idx items_at(Pass pass, int level) {
  return divide(pass.sources + pass.gap.value - 1, pass.gap) >> BASE_BITS * level;
}

// Where in `parts` an item lies, from level 1 up.
INLINE idx total_at(Pass pass, Line line, int level, idx item) {
  idx below = 0;
  for (int lower = 1; lower < level; lower++) below += items_at(pass, lower);
  const idx row = below * pass.outer + line.outer * items_at(pass, level) + item;
  return pass.levels_at + (row * pass.gap.value + line.start) * pass.inner.value + line.inner;
}

INLINE Partial source_at(Pooling p, Pass pass, Line line, idx item) {
  const idx position = line.start + item * pass.gap.value;
  const idx from = (line.outer * pass.sources + position) * pass.inner.value + line.inner;
  Partial part;
#if !READS_CELLS
  part = line.parts[pass.source_at + from];
#elif BACKWARD
  part = share_of(widen(line.source[from]), KIND == LP ? line.trace[from] : no_trace());
#else
  part = part_of(term(widen(line.source[from]), from & 1), modulo(from / p.channels, pass.cells));
#endif
#if BACKWARD
  if (KIND == AVG) part.value *= one_over(divisor(pass.axis, position));
#endif
  return part;
}

// The items from `first` to `end` of a level, folded into one part.
INLINE Partial items_of(Pooling p, Pass pass, Line line, int level, idx first, idx end) {
  Partial part = nothing(0);
  if (level == 0) {
    for (idx item = first; item < end; item++) part = fold(part, source_at(p, pass, line, item));
  } else {
    const idx pitch = pass.gap.value * pass.inner.value, at = total_at(pass, line, level, 0);
    for (idx item = first; item < end; item++) part = fold(part, line.parts[at + item * pitch]);
  }
  return part;
}

// The first of a line's cells that lies at or past this position.
INLINE idx item_from(Pass pass, Line line, idx position) {
  return divide(smaller(larger(position, 0), pass.sources) - line.start + pass.gap.value - 1, pass.gap);
}
