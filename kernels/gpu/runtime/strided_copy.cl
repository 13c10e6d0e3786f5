// Copies between any two layouts, or with CLEARS writes zeros. The host merges and sorts the axes,
// so that neighbouring threads write neighbouring words, each as wide as the layouts allow.

#if WORD_BYTES == 16
typedef uint4 word;
#elif WORD_BYTES == 8
typedef u64 word;
#elif WORD_BYTES == 4
typedef u32 word;
#elif WORD_BYTES == 2
typedef u16 word;
#else
typedef u8 word;
#endif

typedef struct {
  Divisor size;
  idx target_stride, source_stride;
} Axis;

typedef struct {
  idx words;
  Axis axes[RANK];
} Sizes;

KERNEL void strided_copy(ARRAY(word, target), ARRAY(const word, source), Sizes sizes) {
  SEEK(word, target);
  SEEK(const word, source);
  idx to[AT_ONCE];
  word moved[AT_ONCE];
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++) {
    idx position = smaller(STRIPED(turn), sizes.words - 1), from = to[turn] = 0;
    UNROLL for (int axis = 0; axis < RANK; axis++) {
      const idx coordinate = axis < RANK - 1 ? peel(&position, sizes.axes[axis].size) : position;
      to[turn] += coordinate * sizes.axes[axis].target_stride;
      from += coordinate * sizes.axes[axis].source_stride;
    }
    const union { u32 quarters[4]; word whole; } zero = {{0}};
    moved[turn] = CLEARS ? zero.whole : source[from];
  }
  UNROLL for (int turn = 0; turn < AT_ONCE; turn++)
    if (STRIPED(turn) < sizes.words) target[to[turn]] = moved[turn];
}
