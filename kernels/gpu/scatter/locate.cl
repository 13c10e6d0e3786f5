// Turns each entry of an index into its target: the number of a row. A stray entry raises the flag
// and gets the count of rows, which sorts last and which every kernel skips. So does the padding.
//
// Constants: ENTRY (the index's type), DEPTH (coordinates in an entry), AT_ONCE.

typedef struct {
  idx entries, padded, rows, checks;
  Divisor per_batch;
  idx axes[DEPTH + 1];  // one to spare, since C has no empty arrays
} Sizes;

KERNEL void locate(ARRAY(idx, targets), ARRAY(const ENTRY, index), ARRAY(int, flag), Sizes sizes) {
  SEEK(idx, targets);
  SEEK(const ENTRY, index);
  SEEK(int, flag);
  idx found[AT_ONCE];
  bool strays = false;
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    const idx entry = smaller(STRIPED(turn), sizes.entries - 1);
    unsigned_idx target = divide(entry, sizes.per_batch);
    bool valid = true;
    UNROLL for (int axis = 0; axis < DEPTH; axis++) {
      const ENTRY given = index[entry * DEPTH + axis];
      const u64 place = (i64)given + (given < 0 ? sizes.axes[axis] : 0);
      valid &= place < (u64)sizes.axes[axis];
      target = target * sizes.axes[axis] + (unsigned_idx)place;
    }
    found[turn] = valid && STRIPED(turn) < sizes.entries ? (idx)target : sizes.rows;
    strays |= !valid;
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    if (STRIPED(turn) < sizes.padded) targets[STRIPED(turn)] = found[turn];
  if (strays && sizes.checks) atomic_or(flag, 1);
}
