// Counts the values of large blocks, each in a hash table of its own, for winner.cl.
//
// A slot does not hold a value. It holds 1 plus the offset of a cell that has the value, so no
// atomic is wider than an index. Equal labels are often neighbours, so a thread counts a run of
// them and then adds it with one atomic.

#include "rescale/blocks.h"

// `shares` threads work on each block of cells. A launch takes `blocks` blocks, from `first` on.
typedef struct {
  Axis axes[RANK];
  Divisor shares;
  idx first, blocks, whole_block, slot_bits;
} Sizes;

INLINE void add_run(GLOBAL const cell* x, GLOBAL unsigned_idx* owners, GLOBAL u32* counts,
                    idx slot_bits, idx offset, u32 run) {
  const cell value = x[offset];
  idx slot = (u64)value * 0x9E3779B97F4A7C15 >> (64 - slot_bits);
  for (;; slot = (slot + 1) & (((idx)1 << slot_bits) - 1)) {
    const unsigned_idx owner = index_cmpxchg(owners + slot, (unsigned_idx)0, (unsigned_idx)offset + 1);
    if (!owner || x[owner - 1] == value) break;
  }
  atomic_add(counts + slot, run);
}

KERNEL void tally(ARRAY(const cell, x), ARRAY(unsigned_idx, owners), ARRAY(u32, counts),
                  Sizes sizes) {
  SEEK(const cell, x);
  SEEK(unsigned_idx, owners);
  SEEK(u32, counts);
  idx number = THREAD_IN_GRID;
  const idx share = peel(&number, sizes.shares);
  if (number >= sizes.blocks) return;
  const Block block = block_at(sizes.first + number, sizes.axes);
  owners += number << sizes.slot_bits, counts += number << sizes.slot_bits;

  idx before = block.start;
  u32 run = 0;
  for (idx place = share; place < sizes.whole_block; place += sizes.shares.value) {
    idx rest = place, offset = block.start;
    bool is_inside = true;
    UNROLL for (int d = RANK - 1; d >= 0; d--) {
      const idx at = peel(&rest, sizes.axes[d].factor);
      is_inside &= at < block.extents[d];
      offset += is_inside ? at * sizes.axes[d].stride : 0;
    }
    if (!is_inside) continue;
    if (run && x[offset] != x[before]) add_run(x, owners, counts, sizes.slot_bits, before, run), run = 0;
    before = offset, run++;
  }
  if (run) add_run(x, owners, counts, sizes.slot_bits, before, run);
}
