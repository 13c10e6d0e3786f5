// One pass of a stable radix sort of keys and their positions, by a digit of 8 bits.
//
// A block takes a tile of AT_ONCE keys for each thread. COUNT tallies each tile's digits, SCAN sums
// those tallies along the tiles, and PLACE sorts a tile in shared memory, so that it can write each
// digit's keys side by side.
//
// Constants: STAGE, AT_ONCE. BLOCK is 256: a thread for each digit.

#define STAGE_COUNT 0
#define STAGE_SCAN 1
#define STAGE_PLACE 2

#define TILE (AT_ONCE * BLOCK)
#define POSITION_BITS 12
// Gaps that keep neighbouring threads' stretches in different banks.
#define ITEM(n) ((n) + (n) / 32)
#define TALLY(n) ((n) + (n) / 16 * 2)

typedef struct {
  idx keys, tiles, shift;
} Sizes;

// The sum of `own` over the threads before this one. `sums` has BLOCK + 16 places.
INLINE idx sum_before(IN_SHARED idx* sums, idx own) {
  const int thread = THREAD_IN_BLOCK, group = thread / 16;
  idx before = 0;
  BARRIER();
  sums[thread] = own;
  BARRIER();
  UNROLL for (int i = 0; i < 15; i++) before += i < thread % 16 ? sums[group * 16 + i] : 0;
  if (thread % 16 == 15) sums[BLOCK + group] = before + own;
  BARRIER();
  UNROLL for (int i = 0; i < 15; i++) before += i < group ? sums[BLOCK + i] : 0;
  return before;
}

// Sorts the tile's words by four bits. A thread tallies a stretch of them, and one sum over all
// tallies, by digit and then by thread, gives each word its place.
INLINE void sort_tile(IN_SHARED idx* items, IN_SHARED u16* tallies, IN_SHARED idx* sums,
                      int shift) {
  const int thread = THREAD_IN_BLOCK;
  int words[AT_ONCE], ranks[AT_ONCE];
  UNROLL for (int digit = 0; digit < 16; digit++) tallies[TALLY(digit * BLOCK + thread)] = 0;
  UNROLL for (int i = 0; i < AT_ONCE; i++) {
    words[i] = items[ITEM(thread * AT_ONCE + i)];
    ranks[i] = tallies[TALLY((words[i] >> shift & 15) * BLOCK + thread)]++;
  }
  BARRIER();
  int before[16], total = 0;
  UNROLL for (int i = 0; i < 16; i++) before[i] = total, total += tallies[TALLY(thread * 16 + i)];
  total = sum_before(sums, total);
  UNROLL for (int i = 0; i < 16; i++) tallies[TALLY(thread * 16 + i)] = total + before[i];
  BARRIER();
  UNROLL for (int i = 0; i < AT_ONCE; i++) {
    const int place = ranks[i] + tallies[TALLY((words[i] >> shift & 15) * BLOCK + thread)];
    items[ITEM(place)] = words[i];
  }
  BARRIER();
}

// `counts` has a row for each digit: a place for each tile, and then the total. In the first pass
// `order` is not read, since every key is still at its own position.
KERNEL void sort(ARRAY(const idx, keys), ARRAY(const idx, order), ARRAY(idx, counts),
                 ARRAY(idx, new_keys), ARRAY(idx, new_order), Sizes sizes) {
  SEEK(const idx, keys);
  SEEK(const idx, order);
  SEEK(idx, counts);
  SEEK(idx, new_keys);
  SEEK(idx, new_order);
  const int thread = THREAD_IN_BLOCK;
#if STAGE == STAGE_SCAN
  SHARED idx sums[BLOCK + 16];
  GLOBAL idx* row = counts + (idx)BLOCK_IN_GRID * (sizes.tiles + 1);
  const idx each = (sizes.tiles + BLOCK - 1) / BLOCK;
  const idx stop = smaller((thread + 1) * each, sizes.tiles);
  idx total = 0;
  for (idx tile = thread * each; tile < stop; tile++) total += row[tile];
  total = sum_before(sums, total);
  for (idx tile = thread * each; tile < stop; tile++) {
    const idx own = row[tile];
    row[tile] = total, total += own;
  }
  if (thread == BLOCK - 1) row[sizes.tiles] = total;
#else
  GLOBAL idx* row = counts + thread * (sizes.tiles + 1);
  idx own[AT_ONCE];  // past the end, all ones, which sort last
  UNROLL for (int i = 0; i < AT_ONCE; i++) own[i] = STRIPED(i) < sizes.keys ? keys[STRIPED(i)] : -1;
#endif

#if STAGE == STAGE_COUNT
  SHARED int tallies[BLOCK];
  tallies[thread] = 0;
  BARRIER();
  UNROLL for (int i = 0; i < AT_ONCE; i++)
    if (own[i] >= 0) atomic_add(tallies + (own[i] >> sizes.shift & 255), 1);
  BARRIER();
  row[BLOCK_IN_GRID] = tallies[thread];
#elif STAGE == STAGE_PLACE
  SHARED idx items[ITEM(TILE)], sums[BLOCK + 16], moves[BLOCK];
  SHARED u16 tallies[TALLY(16 * BLOCK)];
  // A word is a key's digit, and where in the tile that key is.
  UNROLL for (int i = 0; i < AT_ONCE; i++)
    items[ITEM(i * BLOCK + thread)] =
        (own[i] >> sizes.shift & 255) << POSITION_BITS | i * BLOCK + thread;
  moves[thread] = sum_before(sums, row[sizes.tiles]) + row[BLOCK_IN_GRID];
  NO_UNROLL for (int shift = 0; shift < 8; shift += 4)
    sort_tile(items, tallies, sums, POSITION_BITS + shift);

  int words[AT_ONCE];
  UNROLL for (int i = 0; i < AT_ONCE; i++) {
    const int place = i * BLOCK + thread, digit = (words[i] = items[ITEM(place)]) >> POSITION_BITS;
    if (!place || items[ITEM(place - 1)] >> POSITION_BITS != digit) moves[digit] -= place;
  }
  NO_UNROLL for (int moves_order = 0; moves_order < 2; moves_order++) {
    BARRIER();
    UNROLL for (int i = 0; i < AT_ONCE; i++) items[i * BLOCK + thread] = own[i];
    if (!moves_order) UNROLL for (int i = 0; i < AT_ONCE; i++)
      own[i] = sizes.shift && STRIPED(i) < sizes.keys ? order[STRIPED(i)] : STRIPED(i);
    BARRIER();
    UNROLL for (int i = 0; i < AT_ONCE; i++) {
      const idx to = moves[words[i] >> POSITION_BITS] + i * BLOCK + thread;
      if (STRIPED(i) < sizes.keys)
        (moves_order ? new_order : new_keys)[to] = items[words[i] & (TILE - 1)];
    }
  }
#endif
}
