// Finds the range of each sample's boxes, and raises the flag for a box that names no sample.
//
// `ranges` starts as zeros: the flag, and for each sample how many boxes there are from its first
// on, and up to its last.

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
