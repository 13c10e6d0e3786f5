// One pass of a stable radix sort of keys and their cargo, by a digit of up to 8 bits.
//
// A block takes a tile of AT_ONCE keys for each thread. COUNT tallies each tile's digits, SCAN sums
// those tallies along the tiles, and PLACE sorts a tile in shared memory, so that it can write each
// digit's keys side by side.
//
// Constants: STAGE, AT_ONCE, and CARGO (its type). BLOCK is 32 to 256: a thread for each digit.

#define STAGE_COUNT 0
#define STAGE_SCAN 1
#define STAGE_PLACE 2

#define TILE (AT_ONCE * BLOCK)
#define WARPS (BLOCK / 32)

// Only the first `loaded` keys have cargo. Each of the others carries its own position.
typedef struct {
  idx keys, loaded, tiles, shift, mask;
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

// How many of a warp's keys before this one have its digit. `tally` counts those of earlier turns,
// and `voters` gets a bit from each thread that has the digit in this one.
INLINE int rank_in_warp(IN_SHARED u32* voters, IN_SHARED u32* tally) {
  const u32 own = 1u << THREAD_IN_BLOCK % 32;
  atomic_or(voters, own);
  WARP_BARRIER();
  const u32 alike = *voters, earlier = *tally;
  WARP_BARRIER();
  if (!(alike & (own - 1))) *voters = 0, *tally = earlier + popcount(alike);
  WARP_BARRIER();
  return earlier + popcount(alike & (own - 1));
}

// `counts` has a row for each digit: a place for each tile, and then the total.
KERNEL void sort(ARRAY(const idx, keys), ARRAY(const CARGO, cargo), ARRAY(idx, counts),
                 ARRAY(idx, new_keys), ARRAY(CARGO, new_cargo), Sizes sizes) {
  SEEK(const idx, keys);
  SEEK(const CARGO, cargo);
  SEEK(idx, counts);
  SEEK(idx, new_keys);
  SEEK(CARGO, new_cargo);
  const int thread = THREAD_IN_BLOCK, warp = thread / 32;
#if STAGE == STAGE_SCAN
  SHARED idx sums[BLOCK + 16];
  GLOBAL idx* row = counts + (idx)BLOCK_IN_GRID * (sizes.tiles + 1);
  const idx each = (sizes.tiles + BLOCK - 1) / BLOCK;
  const idx stop = smaller((thread + 1) * each, sizes.tiles);
  idx total = 0;
  UNROLL_BY(4) for (idx tile = thread * each; tile < stop; tile++) total += row[tile];
  total = sum_before(sums, total);
  UNROLL_BY(4) for (idx tile = thread * each; tile < stop; tile++) {
    const idx own = row[tile];
    row[tile] = total, total += own;
  }
  if (thread == BLOCK - 1) row[sizes.tiles] = total;
#else
#define DIGIT(key) ((int)((key) >> sizes.shift & sizes.mask))
  GLOBAL idx* row = counts + thread * (sizes.tiles + 1);
  const bool has_digit = thread <= sizes.mask;
  const idx first = (idx)BLOCK_IN_GRID * TILE + warp * 32 * AT_ONCE + thread % 32;
  idx own[AT_ONCE];  // past the end, all ones, which sort last
  UNROLL for (int i = 0; i < AT_ONCE; i++)
    own[i] = first + 32 * i < sizes.keys ? keys[first + 32 * i] : -1;
#endif

#if STAGE == STAGE_COUNT
  SHARED int tallies[BLOCK];
  tallies[thread] = 0;
  BARRIER();
  UNROLL for (int i = 0; i < AT_ONCE; i++)
    if (own[i] >= 0) atomic_add(tallies + DIGIT(own[i]), 1);
  BARRIER();
  if (has_digit) row[BLOCK_IN_GRID] = tallies[thread];
#elif STAGE == STAGE_PLACE
  SHARED idx moves[BLOCK];
  SHARED union {
    struct { u32 voters[WARPS][BLOCK], tallies[WARPS][BLOCK]; idx sums[BLOCK + 16]; } ranking;
    struct { idx keys[TILE]; CARGO cargo[TILE]; } sorted;
  } room;
#define VOTERS room.ranking.voters
#define TALLIES room.ranking.tallies
  const idx in_all = has_digit ? row[sizes.tiles] : 0, earlier = has_digit ? row[BLOCK_IN_GRID] : 0;
  CARGO carried[AT_ONCE];
  UNROLL for (int i = 0; i < AT_ONCE; i++)
    carried[i] = first + 32 * i < sizes.loaded ? cargo[first + 32 * i] : (CARGO)(first + 32 * i);
  UNROLL for (int w = 0; w < WARPS; w++) VOTERS[w][thread] = TALLIES[w][thread] = 0;
  BARRIER();
  int places[AT_ONCE];
  UNROLL for (int i = 0; i < AT_ONCE; i++)
    places[i] = rank_in_warp(&VOTERS[warp][DIGIT(own[i])], &TALLIES[warp][DIGIT(own[i])]);
  BARRIER();

  // Each tally becomes the place in the tile of that warp's first key with that digit.
  int before[WARPS], in_tile = 0;
  UNROLL for (int w = 0; w < WARPS; w++) before[w] = in_tile, in_tile += TALLIES[w][thread];
  const idx start = sum_before(room.ranking.sums, in_tile);
  UNROLL for (int w = 0; w < WARPS; w++) TALLIES[w][thread] = start + before[w];
  moves[thread] = sum_before(room.ranking.sums, in_all) + earlier - start;
  UNROLL for (int i = 0; i < AT_ONCE; i++) places[i] += TALLIES[warp][DIGIT(own[i])];
  BARRIER();
  UNROLL for (int i = 0; i < AT_ONCE; i++)
    room.sorted.keys[places[i]] = own[i], room.sorted.cargo[places[i]] = carried[i];
  BARRIER();
  UNROLL for (int i = 0; i < AT_ONCE; i++) {
    const int place = i * BLOCK + thread;
    const idx key = room.sorted.keys[place], to = moves[DIGIT(key)] + place;
    if (key >= 0) new_keys[to] = key, new_cargo[to] = room.sorted.cargo[place];
  }
#endif
}
