// Threads take a grid's queries in rectangular patches, and not row by row. So a block reads a
// compact part of the plane, however the grid is rotated. A band is one row of patches.
//
// Constants: PATCH_WIDTH, or 0 for none; PATCH_HEIGHT.

// The queries after the last whole band stay in order.
typedef struct {
  idx queries, row;
  Divisor band;
} Patches;

INLINE idx query_at(Patches patches, idx position) {
#if PATCH_WIDTH
  if (position >= patches.queries) return position;
  const unsigned_idx in_band = modulo(position, patches.band);
  const unsigned_idx in_patch = in_band % (PATCH_WIDTH * PATCH_HEIGHT);
  const idx first = (in_band - in_patch) / PATCH_HEIGHT;
  const bool is_whole = first + PATCH_WIDTH <= patches.row;  // or else it is taken by columns
  const idx down = is_whole ? in_patch / PATCH_WIDTH : in_patch % PATCH_HEIGHT;
  const idx across = is_whole ? in_patch % PATCH_WIDTH : in_patch / PATCH_HEIGHT;
  return position - in_band + down * patches.row + first + across;
#else
  return position;
#endif
}
