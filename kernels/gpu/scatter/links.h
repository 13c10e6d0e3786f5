// Follows a position among the updates, or in a gather's result, through the index to the table.
//
// Each axis has a stride in all three arrays. That in the index is 0 where the index is broadcast,
// and that in the table is 0 where the axis runs through the entries.
//
// Constants: ENTRY (the index's type), DEPTH (coordinates in an entry), RANK (of the axes, once
// those that can be are merged), and HALTS, for a stray entry to stop the kernel.

typedef struct {
  Divisor size;
  idx index, named, table;
} Walked;

typedef struct {
  idx size, stride, from_end;  // the last is what a negative coordinate gains
} Indexed;

typedef struct {
  idx checks;
  Walked walked[RANK];  // fastest first
  Indexed indexed[DEPTH + 1];  // one to spare, since C has no empty arrays
} Links;

typedef struct {
  idx index, named, table;
  bool is_stray;
} Link;

// The offsets of a position. That in the table still lacks the part that the index gives.
INLINE Link link_at(Links links, idx position) {
  Link link = {0, 0, 0, false};
  UNROLL for (int axis = 0; axis < RANK; axis++) {
    const Walked walked = links.walked[axis];
    const idx place = axis < RANK - 1 ? peel(&position, walked.size) : position;
    link.index += place * walked.index;
    link.named += place * walked.named;
    link.table += place * walked.table;
  }
  return link;
}

INLINE Link followed(Links links, GLOBAL const ENTRY* index, idx position) {
  Link link = link_at(links, position);
  UNROLL for (int axis = 0; axis < DEPTH; axis++) {
    const ENTRY given = index[link.index + axis];
    const u64 place = (i64)given + (given < 0 ? links.indexed[axis].from_end : 0);
    link.is_stray |= place >= (u64)links.indexed[axis].size;
    link.table = (idx)(link.table + (unsigned_idx)place * links.indexed[axis].stride);
  }
  return link;
}

INLINE void report(Links links, GLOBAL u32* flag, bool has_strays) {
  if (has_strays && HALTS) HALT("phi: an index is out of range");
  if (has_strays && links.checks) atomic_or(flag, 1u);
}
