// Staging: a block collects its results in shared memory, and then stores them in aligned packs.
//
// A store of a few bytes costs as much as one of the whole 32-byte sector. So where rows have odd
// lengths, threads that store their own results waste a fifth to two thirds of the bandwidth.
//
// The result is seen as rows, and a thread makes some columns of a strip of rows. A block takes
// whole strips, which are one run of memory, or else a piece of one strip, with a run for each row.
// A run lies in shared memory as far past a boundary of SECTOR cells as it does in the result.
//
// Constants: HELD, the cells that a block holds. With 0, threads store their own results.

#include "runtime/cells.h"

#define SECTOR 16

typedef struct {
  idx threads, row_threads, row_cells, height, strip_rows, strips;
  Divisor slice_strips;
  idx together, piece_cells, pitch;  // a block's strips, its cells of a row, and theirs when held
  idx team_bits;                     // 2 to this power is how many threads store one run
  Divisor pieces, piece_threads;
} Staging;

typedef struct {
  idx thread;         // its number as if there were no staging, or -1 if it has no work
  idx pitch, origin;  // of the rows as a thread sees them
  idx start, runs, length;
} Stage;

// Rows are counted through all slices and planes.
INLINE idx first_row(Staging s, idx strip) {
  const idx in_slice = peel(&strip, s.slice_strips);
  return strip * s.height + in_slice * s.strip_rows;
}

INLINE Stage stage_of(Staging s) {
  Stage stage = {THREAD_IN_GRID < s.threads ? THREAD_IN_GRID : -1, s.row_cells, 0, 0, 0, 0};
  if (!HELD) return stage;
  idx block = BLOCK_IN_GRID, strip = THREAD_IN_BLOCK;
  const idx piece = peel(&block, s.pieces), left = piece * s.piece_cells;
  const idx along = piece * s.piece_threads.value + peel(&strip, s.piece_threads);
  const idx first = block * s.together, stop = smaller(first + s.together, s.strips);
  const idx top = first_row(s, first), rows = first_row(s, stop) - top;
  strip += first;
  stage.thread = settled(strip < stop && along < s.row_threads ? strip * s.row_threads + along : -1);
  stage.start = top * s.row_cells + left;
  stage.pitch = s.pitch;
  stage.origin = (stage.start & (SECTOR - 1)) - top * s.pitch - left;
  stage.runs = s.pieces.value > 1 ? rows : 1;
  stage.length = s.pieces.value > 1 ? smaller(s.piece_cells, s.row_cells - left) : rows * s.row_cells;
  return stage;
}

// Where a thread puts a cell of a row, in an array that OPEN has named.
INLINE idx staged_offset(Stage stage, idx row, idx cell_in_row) {
  return row * stage.pitch + cell_in_row + stage.origin;
}

INLINE void hold_words(IN_SHARED void* to, const u32* words, int bytes) {
  UNROLL for (int i = 0; i < bytes / 16; i++) {
    const uint4 four = {words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]};
    ((IN_SHARED uint4*)to)[i] = four;
  }
  if (bytes == 8) {
    const uint2 two = {words[0], words[1]};
    *(IN_SHARED uint2*)to = two;
  }
  if (bytes == 4) *(IN_SHARED u32*)to = words[0];
}

// OPEN names `own`, the array in which threads PUT the first `count` cells of their packs. Their
// start and that count are multiples of `together`, a power of two. After a barrier, the function
// that DEFINE_FLUSH makes stores `own` in the `result`.
#if HELD
#define STAGED IN_SHARED
#define OPEN(type, own, result, is_used)                      \
  SHARED type own##_cells[(is_used) ? HELD : 1] PACK_ALIGNED; \
  STAGED type* own = own##_cells;                             \
  SETTLE_SHARED(own)
#define PUT(Pack, to, pack, count, together)                                              \
  UNROLL for (int k = 0; k < sizeof(pack.at) / sizeof(*pack.at); k++) {                   \
    const int size = sizeof(*pack.at), bytes = (together) * size;                         \
    if (k >= (together) && k >= (count)) continue;                                        \
    if ((together) == 1 || bytes < 4) (to)[k] = pack.at[k];                               \
    else if (k % (together) == 0) hold_words((to) + k, pack.words + k * size / 4, bytes); \
  }
#define DEFINE_FLUSH(name, type)                                                                  \
  DEFINE_PACK(name##_pack, type, 16 / sizeof(type))                                               \
  INLINE void name(GLOBAL type* result, STAGED const type* own, Stage stage, Staging s) {         \
    const int cells = 16 / sizeof(type), team = 1 << s.team_bits;                                 \
    const int lead = stage.start & (SECTOR - 1), member = THREAD_IN_BLOCK & (team - 1);           \
    NO_UNROLL for (int run = THREAD_IN_BLOCK >> s.team_bits; run < stage.runs;                    \
                   run += BLOCK >> s.team_bits) {                                                 \
      const int begin = lead + run * s.pitch, end = begin + stage.length;                         \
      const int first = (begin + cells - 1) & -cells, last = larger(end & -cells, first);         \
      GLOBAL type* to = result + (stage.start + run * s.row_cells - begin);                       \
      NO_UNROLL for (u32 at = first + member * cells; at < last; at += team * cells)              \
        name##_pack_store(to + at, name##_pack_load_shared(own, at / cells));                     \
      NO_UNROLL for (int edge = member; edge < 2 * cells; edge += team) {                         \
        const int at = edge - cells + (edge < cells ? first : last);                              \
        if (at >= begin && at < end) to[at] = own[at];                                            \
      }                                                                                           \
    }                                                                                             \
  }
#else
#define STAGED GLOBAL
#define OPEN(type, own, result, is_used) GLOBAL type* own = result
#define PUT(Pack, to, pack, count, together) Pack##_store(to, pack)
#define DEFINE_FLUSH(name, type) \
  INLINE void name(GLOBAL type* result, GLOBAL type* own, Stage stage, Staging s) {}
#endif
