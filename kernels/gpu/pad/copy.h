// Copies cells to an array of another size. Both are (planes, RANK axes, channels).
//
// A padded row seldom starts on a 16-byte boundary. So a thread writes one aligned pack (up to 16
// bytes) of the flat target, which lies in one row or runs on into the next. A pack is GROUPS
// groups, and a group is GROUP channels that are side by side in the source too. Each group finds
// its own source, with no branch. Those loads may be narrow, but the loads of a warp share cache
// lines.
//
// Constants: MODE, RANK, GROUPS, GROUP, HAS_CHANNELS (a position has several groups), WHOLE (a row
// has only whole packs), and those of passes.h.

#include "primitives/passes.h"

#define MOVED(value) (READS_CELLS == WRITES_CELLS ? (target_t)(value) : WRITE(READ(value)))

#define PACK_SIZE (GROUPS * GROUP)
#define EACH_CHANNEL UNROLL for (int c = 0; c < GROUP; c++)

DEFINE_PACK(Group, source_t, GROUP)
DEFINE_PACK(Pack, target_t, PACK_SIZE)

enum { CONSTANT, REPLICATE, REFLECT, CIRCULAR };

// Position j of the target's `count` reads position j + shift of the source's `size`. In the modes
// that repeat with a `period`, the shift is not negative.
typedef struct {
  Divisor count, period;
  idx size, shift;
} Axis;

typedef struct {
  idx groups, rows;       // in the whole target
  Divisor row, position;  // the number of groups in a row, and at one position
  idx fill[2];            // the low and the high 32 bits
  Axis axes[RANK];        // the fastest first
} Copy;

// The source position that position j reads. It is negative where the target takes the fill value.
INLINE idx source_of(Axis axis, idx j) {
  const idx position = j + axis.shift;
  if (MODE == CONSTANT) return position < axis.size ? position : -1;
  if (MODE == REPLICATE) return smaller(larger(position, 0), axis.size - 1);
  const idx turn = modulo(position, axis.period);
  return MODE == REFLECT ? smaller(turn, axis.period.value - turn) : turn;
}

INLINE idx channels_of(Copy copy) { return (HAS_CHANNELS ? copy.position.value : 1) * GROUP; }

// Where the source of a row starts; negative if it has none.
INLINE idx source_row(Copy copy, idx row) {
  idx start = 0, pitch = copy.axes[0].size * channels_of(copy);
  bool is_there = true;
  UNROLL for (int a = 1; a < RANK; a++) {
    const idx source = source_of(copy.axes[a], peel(&row, copy.axes[a].count));
    is_there &= MODE != CONSTANT || source >= 0;
    start += (is_there ? source : 0) * pitch;
    pitch *= copy.axes[a].size;
  }
  return is_there ? start + row * pitch : -1;
}

// The target's pack of this number. A number past the end gives the last pack again.
INLINE Pack copied_pack(GLOBAL const source_t* source, Copy copy, idx number) {
  const source_t fill = (source_t)((u64)(u32)copy.fill[1] << 32 | (u32)copy.fill[0]);
  idx row = smaller(number, (copy.groups - 1) / GROUPS) * GROUPS;
  const idx along = peel(&row, copy.row), own = source_row(copy, row);
  const idx next = WHOLE ? own : source_row(copy, smaller(row + 1, copy.rows - 1));
  Pack pack;
  UNROLL for (int g = 0; g < GROUPS; g++) {
    const bool runs_on = !WHOLE && along + g >= copy.row.value;
    idx column = along + g - (runs_on ? copy.row.value : 0);
    const idx channel = HAS_CHANNELS ? peel(&column, copy.position) * GROUP : 0;
    const idx start = runs_on ? next : own, from = source_of(copy.axes[0], column);
    Group group = Group_filled(fill);
    if (MODE != CONSTANT || (start | from) >= 0)
      group = Group_load(source + (start + from * channels_of(copy) + channel));
    EACH_CHANNEL pack.at[g * GROUP + c] = MOVED(group.at[c]);
  }
  return pack;
}

// The last pack of all may be cut short.
INLINE void store_pack(GLOBAL target_t* target, Copy copy, idx number, Pack pack) {
  const idx first = number * GROUPS;
  if (first + GROUPS <= copy.groups) {
    Pack_store(target + first * GROUP, pack);
  } else if (!WHOLE) {
    UNROLL for (int i = 0; i < PACK_SIZE; i++)
      if (first + i / GROUP < copy.groups) target[first * GROUP + i] = pack.at[i];
  }
}
