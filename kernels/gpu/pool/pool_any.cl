// Pooling with any window: large, adaptive or global. The window comes at run time.
//
// Threads share a window, each taking every n-th cell, and join their parts in a fixed tree. A
// window too large for one block is cut into sections, which a second launch (JOIN_SECTIONS) joins
// in the same way. A thread does the same cells of REPEAT planes, which spreads the cost of the
// geometry. It loads BATCH cells of each at once.

#include "pool/pool_values.h"
#include "primitives/reading.h"

#define SLOTS (REPEAT * PACK_SIZE)
#define HAS_NOTES (KIND == MAX || HAS_PEAKS || KEEPS_SHRUNK)

DEFINE_PACK(Cells, cell, PACK_SIZE)
DEFINE_PACK(Traces, trace_t, PACK_SIZE)

// A thread's number in its block is, from the lowest bits up: `inner_bits` of its grid place,
// `sharer_bits` of its share in the window, and the rest of its grid place. Of a window's sharers
// over all its sections, the lowest `column_bits` go along the width and the rest along the height.
typedef struct {
  Pooling pooling;
  Grid grid;
  idx inner_bits, sharer_bits, section_bits, column_bits;
} Sizes;

// One thread's share of a window: `rows` of `columns` cells in each slice, from the cell `first`.
typedef struct {
  idx first, slices, rows, columns, deeper, down, across;
} Share;

#if KEEPS_SHRUNK
// A sum that is not finite may have overflowed, so it is done again with its terms times SHRUNK.
INLINE real shrunk_sum(GLOBAL const cell* plane, idx channels, Share own, real sum) {
  if (is_finite(sum)) return sum * SHRUNK;
  sum = 0;
  NO_UNROLL for (idx row = 0; row < own.slices * own.rows && sum == sum; row++) {
    const idx first = own.first + row / own.rows * own.deeper + row % own.rows * own.down;
    NO_UNROLL for (idx column = 0; column < own.columns; column++)
      sum += widen(plane[(first + column * own.across) * channels]) * SHRUNK;
  }
  return sum;
}
#endif

ROOMY_KERNEL_IF(CHANNELS_LAST)
void pool_any(ARRAY(const cell, x), ARRAY(cell, y), ARRAY(trace_t, trace),
              ARRAY(const cell, unused), ARRAY(real, section_values),
              ARRAY(note_t, section_notes), Sizes sizes) {
  SEEK(const cell, x);
  SEEK(cell, y);
  SEEK(trace_t, trace);
  SEEK(real, section_values);
  SEEK(note_t, section_notes);
  SHARED real values[SLOTS][BLOCK];
  SHARED note_t notes[HAS_NOTES ? SLOTS : 1][BLOCK];

  const Pooling p = specialised(sizes.pooling);
  const int thread = THREAD_IN_BLOCK, inner_bits = sizes.inner_bits, sharer_bits = sizes.sharer_bits;
  const int sharers = 1 << sharer_bits, sharer = thread >> inner_bits & (sharers - 1);
  const int sections = 1 << sizes.section_bits, grid_bits = JOIN_SECTIONS ? 0 : sizes.section_bits;
  const int section = BLOCK_IN_GRID & ((1 << grid_bits) - 1);
  const idx item = (idx)(BLOCK_IN_GRID >> grid_bits) * (BLOCK >> sharer_bits) +
                   (thread >> (inner_bits + sharer_bits) << inner_bits) +
                   (thread & ((1 << inner_bits) - 1));
  const Place at = place_in(sizes.grid, item);
  const bool active = item < sizes.grid.threads && at.channel < p.channels;
  const Range deep = window(p.depth, at.d), tall = window(p.height, at.h);
  const Range wide = window(p.width, at.w);

  // For MAX, each part starts by naming the window's first cell, which wins if all are LOWEST_CELL.
  Partial parts[SLOTS];
  UNROLL for (int slot = 0; slot < SLOTS; slot++) parts[slot] = nothing(first_cell(p, at));

  if (active && JOIN_SECTIONS) {
    for (int next = sharer; next < sections; next += sharers) {
      UNROLL for (int slot = 0; slot < SLOTS; slot++) {
        const idx from = (item * sections + next) * SLOTS + slot;
        const note_t note = HAS_NOTES ? section_notes[from] : 0;
        parts[slot] = join(parts[slot], partial(section_values[from], note));
      }
    }
  } else if (active) {
    idx planes[REPEAT];  // past the last plane, the last is read again and nothing is written
    UNROLL for (int r = 0; r < REPEAT; r++)
      planes[r] = input_offset(p, smaller(at.plane * REPEAT + r, p.planes - 1), 0, 0, 0) + at.channel;
    const int share = section * sharers + sharer, column_bits = sizes.column_bits;
    const int row_bits = sizes.section_bits + sharer_bits - column_bits;
    const idx kh = share >> column_bits, kw = share & ((1 << column_bits) - 1);
    Share own;
    own.rows = (tall.count - kh + (1 << row_bits) - 1) >> row_bits;
    own.columns = (wide.count - kw + (1 << column_bits) - 1) >> column_bits;
    own.slices = own.rows * own.columns > 0 ? deep.count : 0;
    own.across = own.columns > 1 ? p.width.dilation.value << column_bits : 0;
    own.down = own.rows > 1 ? cell_offset(p, 0, p.height.dilation.value << row_bits, 0) : 0;
    own.deeper = own.slices > 1 ? cell_offset(p, p.depth.dilation.value, 0, 0) : 0;
    own.first = own.slices ? cell_offset(p, deep.first, tall.first + kh * p.height.dilation.value,
                                         wide.first + kw * p.width.dilation.value) : 0;
    for (idx kd = 0; kd < own.slices; kd++) {
      idx row = own.first + kd * own.deeper;
      // Rows and columns make one loop, since either alone is often too short to unroll.
      idx column = 0;
      NO_UNROLL for (idx left = own.rows * own.columns; left > 0; left -= BATCH) {
        real cells[BATCH][SLOTS];
        idx places[BATCH];
        UNROLL for (int b = 0; b < BATCH; b++) {
          if (RANK > 1 && column == own.columns) {
            column = 0;
            row += own.down;
          }
          places[b] = row + column++ * own.across;
          UNROLL for (int r = 0; r < REPEAT; r++) {
            GLOBAL const cell* from = x + planes[r] + (i64)places[b] * p.channels;
            read_if(b == 0 || b < left, cells[b] + r * PACK_SIZE, from, PACK_SIZE, PADDING);
          }
        }
        UNROLL for (int b = 0; b < BATCH; b++)
          UNROLL for (int slot = 0; slot < SLOTS; slot++)
            parts[slot] = fold(parts[slot], part_of(term(cells[b][slot], slot), places[b]));
      }
    }
#if KEEPS_SHRUNK  // the notes that `fold` has summed are never read, so they cost nothing
    UNROLL for (int slot = 0; slot < SLOTS; slot++) {
      GLOBAL const cell* plane = x + (planes[slot / PACK_SIZE] + slot % PACK_SIZE);
      parts[slot].note = shrunk_sum(plane, p.channels, own, parts[slot].value);
    }
#endif
  }

  // Each step, the upper half of the sharers that are left hands its parts to the lower half.
  for (int left = sharers / 2; left > 0; left /= 2) {
    if (sharer >= left && sharer < 2 * left) {
      UNROLL for (int slot = 0; slot < SLOTS; slot++) {
        values[slot][thread] = parts[slot].value;
        if (HAS_NOTES) notes[slot][thread] = parts[slot].note;
      }
    }
    BARRIER();
    if (sharer < left) {
      const int other = thread + (left << inner_bits);
      UNROLL for (int slot = 0; slot < SLOTS; slot++) {
        const note_t note = HAS_NOTES ? notes[slot][other] : 0;
        parts[slot] = join(parts[slot], partial(values[slot][other], note));
      }
    }
  }
  if (!active || sharer > 0) return;

  if (grid_bits > 0) {
    UNROLL for (int slot = 0; slot < SLOTS; slot++) {
      const idx to = (item * sections + section) * SLOTS + slot;
      section_values[to] = parts[slot].value;
      if (HAS_NOTES) section_notes[to] = parts[slot].note;
    }
    return;
  }
  const real count = row_divisor(p, at.d, at.h) * divisor(p.width, at.w);
  UNROLL for (int r = 0; r < REPEAT; r++) {
    if (at.plane * REPEAT + r >= p.planes) continue;
    Cells results;
    Traces traces;
    UNROLL for (int i = 0; i < PACK_SIZE; i++) {
      results.at[i] = narrow(result_of(parts, r * PACK_SIZE + i, count));
      traces.at[i] = trace_of(parts[r * PACK_SIZE + i]);
    }
    const idx to = output_offset(p, at.plane * REPEAT + r, at.d, at.h, at.w) + at.channel;
    if (WRITE_Y) Cells_store(y + to, results);
    if (TRACE_BYTES) Traces_store(trace + to, traces);
  }
}
