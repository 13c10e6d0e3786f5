// One pass of pool_slide.h. A thread takes up to GROUP neighbouring targets of one line.
//
// Each target reads a range of the line, and all these reach the point where the last one starts.
// So the thread folds leftwards from there, and then rightwards, and each target is the join of a
// left and a right part.

#include "pool/pool_slide.h"

// A group has `members` targets, which lie `apart`. For a gradient, the windows of a cell start at
// multiples of `common`, and `inverse` times such a multiple is a window of that line.
typedef struct {
  Pooling pooling;
  Grid grid;
  Pass pass;
  Divisor apart, groups;
  idx targets, members, common, inverse;
} Sizes;

// The positions between which a target reads.
INLINE Range reach_of(Axis axis, idx target) {
  const Range window = {target * axis.step.value - axis.shift, axis.span};
  return BACKWARD ? spanning(axis, target) : window;
}

// The position at which a target's line starts, or -1 if the target reads nothing.
INLINE idx start_of(Sizes s, idx target) {
  if (!DILATED) return 0;
  const idx gap = s.pass.gap.value, offset = target + s.pass.axis.shift;
  if (BACKWARD) return offset % s.common ? -1 : (idx)((u64)(offset / s.common) * s.inverse % gap);
  return (reach_of(s.pass.axis, target).first % gap + gap) % gap;
}

// The cells from `first` to `end` of a line, folded into one part. Each level supplies the items at
// the two ends that do not make up a whole item of the next.
INLINE Partial range_of(Pooling p, Pass pass, Line line, idx first, idx end) {
  Partial left = nothing(0), right = nothing(0);
  NO_UNROLL for (int level = 0; first < end; level++) {
    const idx up = (first + BASE - 1) >> BASE_BITS, down = end >> BASE_BITS;
    if (level == pass.levels || up >= down) {
      left = fold(left, items_of(p, pass, line, level, first, end));
      break;
    }
    left = fold(left, items_of(p, pass, line, level, first, up * BASE));
    right = fold(items_of(p, pass, line, level, down * BASE, end), right);
    first = up, end = down;
  }
  return fold(left, right);
}

KERNEL void pool_slide(ARRAY(const cell, source), ARRAY(cell, target), ARRAY(const trace_t, trace),
                       ARRAY(const cell, x), ARRAY(Partial, parts), Sizes s) {
  SEEK(const cell, source);
  SEEK(const trace_t, trace);
  SEEK(Partial, parts);
  idx rest = THREAD_IN_GRID;
  if (rest >= s.grid.threads) return;
  const Pooling p = specialised(s.pooling);
  const Pass pass = s.pass;
  const idx inner = peel(&rest, pass.inner), apart = s.apart.value, phase = peel(&rest, s.apart);
  const idx first = peel(&rest, s.groups) * s.members * apart + phase;
  if (first >= s.targets) return;
  const int members = smaller(s.members, divide(s.targets - first - 1, s.apart) + 1);
  const idx start = start_of(s, first);
  const Line line = {source, trace, parts, rest, larger(start, 0), inner};
  const idx middle = item_from(pass, line, reach_of(pass.axis, first + (members - 1) * apart).first);

  Partial lefts[GROUP], part = nothing(0);
  idx edge = middle;
  NO_UNROLL for (int member = members - 1; member >= 0; member--) {
    const idx next = item_from(pass, line, reach_of(pass.axis, first + member * apart).first);
    lefts[member] = part = fold(range_of(p, pass, line, next, edge), part);
    edge = next;
  }
  part = nothing(0), edge = middle;
  NO_UNROLL for (int member = 0; member < members; member++) {
    const Range reach = reach_of(pass.axis, first + member * apart);
    const idx next = larger(item_from(pass, line, reach.first + reach.count), edge);
    part = fold(part, range_of(p, pass, line, edge, next));
    edge = next;
    const idx to = (rest * s.targets + first + member * apart) * pass.inner.value + inner;
    parts[pass.target_at + to] = start < 0 ? nothing(0) : fold(lefts[member], part);
  }
}
