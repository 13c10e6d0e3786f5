// Unpooling and its gradient. They only move bits, and run in stages of one launch each.
//
// An index nearly always points into its own window, as those of max pooling do. Then each cell of
// the result need only look at the windows that cover it, and is written once (BY_WINDOWS). CHECK
// finds out whether that holds. So does COLLECT, which also makes the gradient as if it held. If it
// does not, CLAIM finds the last entry that names each cell, and PLACE copies those. Otherwise
// these two return at once.
//
// Constants: ENTRY (the indices' type), RANK, CHANNELS_LAST, GRADIENT, RIVALS and AT_ONCE. A thread
// writes PACK_SIZE channels of TW cells of a row, and WHOLE says that TW divides the row's length.

#include "runtime/cells.h"
#include "primitives/winners.h"

enum { CHECK, COLLECT, BY_WINDOWS, CLAIM, PLACE };
enum { ROAMS = 1, STRAYS = 2 };  // the flag's bits: outside its window, outside its plane

typedef struct {
  Divisor size, count, stride;
  idx kernel_size, begin;
} Axis;

typedef struct {
  idx stage, threads, entries, cells, crowded;
  Divisor channels, packs, strips, per_plane;
  Axis axes[3];  // width, height, depth
  Board board;
  idx rivals[RIVALS + 1];  // distances to the later windows that overlap one; never empty
} Sizes;

typedef struct {
  idx first, last;
} Span;

DEFINE_PACK(Cells, cell, PACK_SIZE * TW)
DEFINE_PACK(Values, cell, PACK_SIZE)
DEFINE_PACK(Entries, ENTRY, PACK_SIZE)

INLINE bool in_plane(Sizes s, ENTRY given) { return (u64)(i64)given < (u64)s.cells; }

// Where in the result, or in dy, an entry points.
INLINE idx target_of(Sizes s, idx entry, idx offset) {
  const idx channel = CHANNELS_LAST ? modulo(entry, s.channels) : 0;
  const idx position = divide(entry, s.per_plane) * s.cells + offset;
  return CHANNELS_LAST ? position * s.channels.value + channel : position;
}

// The windows that cover any of these cells, along one axis.
INLINE Span covering(Axis axis, idx first, idx last) {
  const idx before = first + axis.begin - axis.kernel_size;
  const Span span = {before < 0 ? 0 : divide(before, axis.stride) + 1,
                     smaller(divide(last + axis.begin, axis.stride), axis.count.value - 1)};
  return span;
}

// The windows that cover `columns` cells of a row, starting at this offset in a plane.
INLINE void windows_over(Sizes s, idx offset, idx columns, Span* spans) {
  UNROLL for (int a = 0; a < 3; a++) {
    const idx place = a < RANK - 1 ? peel(&offset, s.axes[a].size) : offset;
    const Span lone = {0, 0};
    spans[a] = a < RANK ? covering(s.axes[a], place, place + (a ? 0 : columns - 1)) : lone;
  }
}

// The entry of a window's first channel.
INLINE idx entry_of(Sizes s, idx plane, idx d, idx h, idx w) {
  const idx window = (d * s.axes[1].count.value + h) * s.axes[0].count.value + w;
  return plane * s.per_plane.value + (CHANNELS_LAST ? window * s.channels.value : window);
}

#define FOR_WINDOWS(spans, d, h, w)                       \
  for (idx d = spans[2].first; d <= spans[2].last; d++)   \
    for (idx h = spans[1].first; h <= spans[1].last; h++) \
      UNROLL_BY(2) for (idx w = spans[0].first; w <= spans[0].last; w++)

INLINE int faults_of(Sizes s, idx entry, ENTRY given) {
  if (!in_plane(s, given)) return given < 0 && given == (ENTRY)-1 ? 0 : STRAYS;
  idx window = CHANNELS_LAST ? divide(entry, s.channels) : entry, offset = (idx)given;
  bool inside = true;
  UNROLL for (int a = 0; a < RANK; a++) {
    const idx place = a < RANK - 1 ? peel(&offset, s.axes[a].size) : offset;
    const idx start = peel(&window, s.axes[a].count) * s.axes[a].stride.value - s.axes[a].begin;
    inside &= within(place - start, s.axes[a].kernel_size);
  }
  return inside ? 0 : ROAMS;
}

INLINE void spread(GLOBAL const ENTRY* indices, GLOBAL const cell* x, GLOBAL cell* y, Sizes s,
                   bool by_windows) {
  idx row = THREAD_IN_GRID;
  if (row >= s.threads) return;
  const idx channel = CHANNELS_LAST ? peel(&row, s.packs) * PACK_SIZE : 0;
  const idx column = peel(&row, s.strips) * TW, position = row * s.axes[0].size.value + column;
  idx plane = row;
  UNROLL for (int a = 1; a < RANK; a++) plane = divide(plane, s.axes[a].size);
  const idx offset = position - plane * s.cells;
  Span spans[3];
  windows_over(s, offset, TW, spans);
  Cells cells = Cells_filled(0);
  if (by_windows) FOR_WINDOWS(spans, d, h, w) {
    const idx entry = entry_of(s, plane, d, h, w) + channel;
    const Entries named = Entries_load(indices + entry);
    const Values values = Values_load(x + entry);
    UNROLL for (int i = 0; i < PACK_SIZE * TW; i++) {
      const ENTRY given = named.at[i % PACK_SIZE];
      if (in_plane(s, given) && (idx)given - offset == i / PACK_SIZE)
        cells.at[i] = values.at[i % PACK_SIZE];
    }
  }
  y += CHANNELS_LAST ? position * s.channels.value + channel : position;
  if (WHOLE) {
    Cells_store(y, cells);
  } else {
    UNROLL for (int i = 0; i < TW; i++)
      if (column + i < s.axes[0].size.value) y[i] = cells.at[i];
  }
}

// If every index lies in its window, only overlapping windows (rivals) can name the same cell.
INLINE int collect(GLOBAL const ENTRY* indices, GLOBAL const cell* dy, GLOBAL cell* dx, Sizes s) {
  ENTRY given[AT_ONCE];
  cell found[AT_ONCE];
  int faults = 0;
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    given[turn] = indices[smaller(STRIPED(turn), s.entries - 1)];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    const idx entry = smaller(STRIPED(turn), s.entries - 1);
    found[turn] = in_plane(s, given[turn]) ? dy[target_of(s, entry, (idx)given[turn])] : 0;
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    const idx entry = smaller(STRIPED(turn), s.entries - 1);
    const idx left = s.per_plane.value - modulo(entry, s.per_plane);
    bool loses = false;
    UNROLL for (int rival = 0; rival < RIVALS; rival++)
      if (s.rivals[rival] < left) loses |= indices[entry + s.rivals[rival]] == given[turn];
    faults |= faults_of(s, entry, given[turn]);
    if (STRIPED(turn) < s.entries) dx[entry] = loses ? 0 : found[turn];
  }
  return faults;
}

// `source` is x or dy, and `result` is y or dx.
KERNEL void unpool(ARRAY(const ENTRY, indices), ARRAY(int, flag), ARRAY(const cell, source),
                   ARRAY(cell, result), ARRAY(unsigned_idx, words), Sizes sizes) {
  SEEK(const ENTRY, indices);
  SEEK(int, flag);
  SEEK(const cell, source);
  SEEK(cell, result);
  SEEK(unsigned_idx, words);
  if (sizes.stage <= COLLECT) {
    int faults = sizes.crowded && THREAD_IN_GRID == 0 ? ROAMS : 0;
    if (GRADIENT && sizes.stage == COLLECT) faults |= collect(indices, source, result, sizes);
    else UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
      const idx entry = smaller(STRIPED(turn), sizes.entries - 1);
      faults |= faults_of(sizes, entry, indices[entry]);
    }
    if (faults) atomic_or(flag, faults);
    return;
  }
  const bool roams = *flag & ROAMS;
  const idx everyone = (idx)BLOCKS_IN_GRID * BLOCK;
  if (sizes.stage == BY_WINDOWS) {
    if (!GRADIENT) spread(indices, source, result, sizes, !roams);
    for (i64 word = THREAD_IN_GRID; roams && word < sizes.board.words; word += everyone)
      words[word] = 0;
    return;
  }
  for (i64 entry = THREAD_IN_GRID; roams && entry < sizes.entries; entry += everyone) {
    const bool named = in_plane(sizes, indices[entry]);
    const idx target = named ? target_of(sizes, entry, (idx)indices[entry]) : 0;
    if (sizes.stage == CLAIM) {
      if (named) claim(words, sizes.board, target, entry);
    } else {
      const bool wins = named && has_won(words, sizes.board, target, entry);
      if (GRADIENT) result[entry] = wins ? source[target] : 0;
      else if (wins) result[target] = source[entry];
    }
  }
}
