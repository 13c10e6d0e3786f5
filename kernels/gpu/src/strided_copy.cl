// Copies between any two layouts, one word a thread. The host sorts the axes so that neighbouring
// threads write neighbouring words.

#if WORD_BYTES == 8
typedef u64 word;
#elif WORD_BYTES == 4
typedef u32 word;
#elif WORD_BYTES == 2
typedef u16 word;
#else
typedef u8 word;
#endif

typedef struct {
  idx words;
  struct {
    Divisor size;
    idx target_stride, source_stride;
  } axes[RANK];
} Sizes;

KERNEL void strided_copy(ARRAY(const word, source), ARRAY(word, target), Sizes sizes) {
  SEEK(const word, source);
  SEEK(word, target);
  idx position = THREAD_IN_GRID, to = 0, from = 0;
  if (position >= sizes.words) return;
  UNROLL for (int axis = 0; axis < RANK; axis++) {
    const idx coordinate = peel(&position, sizes.axes[axis].size);
    to += coordinate * sizes.axes[axis].target_stride;
    from += coordinate * sizes.axes[axis].source_stride;
  }
  target[to] = source[from];
}
