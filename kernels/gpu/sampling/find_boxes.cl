// Finds the first and the last box of each sample of the batch, and sets a flag if a box's batch
// index is out of range.
//
// `ranges` starts as zeros. Its first word is the flag. Then each sample has two words: the number
// of boxes from its first box to the end, and from the start through its last box. In that form, an
// atomic maximum finds both.

#include "sampling/boxes.h"

typedef struct {
  Boxes boxes;
} Sizes;

KERNEL void find_boxes(ARRAY(unsigned_idx, ranges), ARRAY(const u8, boxes), Sizes s) {
  SEEK(unsigned_idx, ranges);
  SEEK(const u8, boxes);
  const idx number = THREAD_IN_GRID;
  if (number >= s.boxes.count) return;
  const idx sample = sample_of(s.boxes, boxes, number);
  index_max(ranges + (sample < 0 ? 0 : 2 * sample + 1), (unsigned_idx)(s.boxes.count - number));
  if (sample >= 0) index_max(ranges + 2 * sample + 2, (unsigned_idx)(number + 1));
}
