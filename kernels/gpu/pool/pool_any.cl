// Pooling with any window: large, adaptive or global. The window comes at run time.
//
// Threads share a window, each taking every n-th cell, and join their parts in a fixed tree. A
// window too large for one block is cut into sections, which a second launch (JOIN_SECTIONS) joins
// in the same way. A thread does the same cells of REPEAT planes, which spreads the cost of the
// geometry and keeps several loads in flight.

#include "pool/pool_values.h"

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

// Joins two parts whose cells interleave.
INLINE Partial join(Partial a, Partial b) {
  return KIND == MAX && b.note < a.note ? fold(b, a) : fold(a, b);
}

// With two sums for each of several planes, NVIDIA's compiler would save registers by waiting for
// almost every load before it starts the next.
#if KEEPS_SHRUNK && REPEAT > 1
ROOMY_KERNEL
#else
KERNEL
#endif
void pool_any(ARRAY(const cell, x), ARRAY(cell, y), ARRAY(trace_t, trace),
              ARRAY(const cell, unused), ARRAY(real, section_values), ARRAY(note_t, section_notes),
              Sizes sizes) {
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
    const idx rows = (tall.count - kh + (1 << row_bits) - 1) >> row_bits;
    const idx columns = (wide.count - kw + (1 << column_bits) - 1) >> column_bits;
    const idx across = columns > 1 ? p.width.dilation.value << column_bits : 0;
    const idx down = rows > 1 ? cell_offset(p, 0, p.height.dilation.value << row_bits, 0) : 0;
    for (idx kd = 0; kd < deep.count && rows * columns > 0; kd++) {
      idx row = cell_offset(p, deep.first + kd * p.depth.dilation.value,
                            tall.first + kh * p.height.dilation.value,
                            wide.first + kw * p.width.dilation.value);
      // Rows and columns make one loop, since either alone is often too short to unroll.
      idx column = 0;
      UNROLL_BY(4) for (idx left = rows * columns; left > 0; left--) {
        if (RANK > 1 && column == columns) {
          column = 0;
          row += down;
        }
        const idx where = row + column++ * across;
        UNROLL for (int r = 0; r < REPEAT; r++) {
          const Cells loaded = Cells_load(x + (planes[r] + where * p.channels));
          UNROLL for (int i = 0; i < PACK_SIZE; i++) {
            const int slot = r * PACK_SIZE + i;
            parts[slot] = fold(parts[slot], part_of(term(loaded.at[i], i), where));
          }
        }
      }
    }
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
