// Reduces `count` sliding windows over items in registers, at about three steps for each.
//
// Windows that all hold one item, the pivot, share the running results on each side of it.

#define DEFINE_SLIDE(type, joined)                                                                   \
  INLINE void slide(const type* items, type* results, int count, int stride, int span) {             \
    const int sharing = CEIL_DIV(span, stride);                                                      \
    UNROLL for (int first = 0; first < count; first += sharing) {                                    \
      const int pivot = (smaller(first + sharing, count) - 1) * stride;                              \
      type running = items[pivot];                                                                   \
      UNROLL for (int j = 0; j < span; j++) {                                                        \
        const int start = pivot + j - span + 1;                                                      \
        if (j) running = joined(running, items[pivot + j]);                                          \
        if (start >= first * stride && start % stride == 0) results[start / stride] = running;       \
      }                                                                                              \
      UNROLL for (int j = 1; j < span; j++) {                                                        \
        const int start = pivot - j;                                                                 \
        if (start < first * stride) continue;                                                        \
        running = j == 1 ? items[start] : joined(running, items[start]);                             \
        if (start % stride == 0) results[start / stride] = joined(results[start / stride], running); \
      }                                                                                              \
    }                                                                                                \
  }
