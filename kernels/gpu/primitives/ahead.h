// A block asks the cache for its share of an input as soon as it starts.
//
// Its threads know their own addresses only after some arithmetic or a look at a table, and by then
// the cells are on their way. Blocks follow the order of memory, so the share is simply their
// fraction of the array. Where reading is most of the work this only gets in the way.

#define SHARE_BITS 8
#define CACHE_LINE 128

// A block's `share` of the `cells` is in fixed point. With 0, nothing is fetched.
typedef struct {
  idx share, cells;
} Ahead;

INLINE void fetch_ahead(GLOBAL const void* array, int itemsize, Ahead ahead) {
#ifdef IS_NVIDIA
  const idx into = THREAD_IN_BLOCK * (CACHE_LINE / itemsize);
  const unsigned_idx at = (idx)((u64)BLOCK_IN_GRID * (u32)ahead.share >> SHARE_BITS) + into;
  if (into < ahead.share >> SHARE_BITS && at < ahead.cells)
    asm volatile("prefetch.global.L2 [%0];" :: "l"((GLOBAL const char*)array + (u64)at * itemsize));
#endif
}
