// What a tile keeps for a cell: words that atomics may change in any order.
//
// The first word is a peak, an atomic maximum over the cell's terms. Once that is settled, each
// term brings its part of the others.
//
//                     the peak                       the others
//   add, mean         the largest exponent           the sum in fixed point; for a mean, the count
//   add of integers   1                              the sum
//   min, max          the high half of the best rank the best low half among those; 1
//   assign            the last term's order, plus 1
//
// Constants: WORDS.

#include "primitives/fixed_point.h"
#include "scatter/totals.h"

#define SUMS (REDUCE <= REDUCE_mean)
#define FLOAT_SUMS (SUMS && FLOAT_BYTES)
#define ASSIGNS (REDUCE == REDUCE_assign)

typedef struct {
  cell value;
  u32 order;  // among the cell's terms, and under 2^31
} Term;

// The words after the peak.
typedef struct {
  Fixed sum;
  u32 count;
} Tally;

#if !SUMS && !ASSIGNS
#define TOP_BIT ((u64)1 << 63)
#define UNUSED_BITS (64 - 8 * sizeof(real))  // of a rank
#define ZERO_RANK 0x80000000u
#define NAN_RANK 0xffffffffu
#define TURNED(rank) (REDUCE == REDUCE_max ? (rank) : ~(rank))

#ifdef INTEGER
#define SIGN_BIT ((real)-1 < 0 ? TOP_BIT : 0)
INLINE u64 rank_of(Term term) { return TURNED((u64)widen(term.value) << UNUSED_BITS ^ SIGN_BIT); }
INLINE real ranked(u64 rank) { return (real)((TURNED(rank) ^ SIGN_BIT) >> UNUSED_BITS); }
#else
INLINE bool is_negative(real value) { return bits_of(value) >> (8 * sizeof(real) - 1); }

// Higher is better. Both zeros have one high half, which no other value has, and the first wins.
INLINE u64 rank_of(Term term) {
  const real value = widen(term.value);
  const u64 size = (u64)bits_of(value) << (UNUSED_BITS + 1) >> 1;
  if (is_nan(value)) return (u64)NAN_RANK << 32;
  if (!size) return (u64)ZERO_RANK << 32 | ~term.order << 1 | is_negative(value);
  const bool is_ahead = is_negative(value) == (REDUCE == REDUCE_min);
  return is_ahead ? ((u64)(ZERO_RANK + 1) << 32) + size : TOP_BIT - size;
}
INLINE real ranked(u64 rank) {
  if (rank >> 32 == NAN_RANK) return NAN;
  if (rank >> 32 == ZERO_RANK) return rank & 1 ? -0.0f : 0.0f;
  const bool is_ahead = rank > TOP_BIT;
  const u64 size = is_ahead ? rank - ((u64)(ZERO_RANK + 1) << 32) : TOP_BIT - rank;
  return with_bits((size | (is_ahead == (REDUCE == REDUCE_min) ? TOP_BIT : 0)) >> UNUSED_BITS);
}
#endif
#endif

INLINE u32 peak_for(Term term) {
#if FLOAT_SUMS
  return peak_of(widen(term.value));
#elif SUMS
  return 1;
#elif ASSIGNS
  return term.order + 1;
#else
  return (u32)(rank_of(term) >> 32);
#endif
}

INLINE Tally tally_of(Term term, u32 peak, int spare) {
  Tally tally = {{0, 0}, 1};
#if FLOAT_SUMS
  tally.sum = fixed_of(widen(term.value), peak, spare);
#elif SUMS
  tally.sum.whole = (i64)term.value;
#elif !ASSIGNS
  if (peak_for(term) == peak) tally.sum.whole = (i64)1 << 32 | (u32)rank_of(term);
#endif
  return tally;
}

// `words` are those after the peak, each `apart` from the next.
#define DEFINE_TALLY(space, SPACE)                                                      \
  INLINE Tally tally_in_##space(SPACE const u32* words, int apart) {                    \
    const Tally tally = {fixed_in_##space(words, apart), words[(WORDS - 2) * apart]};   \
    return tally;                                                                       \
  }                                                                                     \
  INLINE void merge_in_##space(SPACE u32* words, int apart, Tally tally) {              \
    if (SUMS) add_in_##space(words, apart, tally.sum);                                  \
    if (REDUCE == REDUCE_mean) atomic_add(words + (WORDS - 2) * apart, tally.count);    \
    if (!SUMS && tally.sum.whole) {                                                     \
      atomic_max(words + (WORDS - 3) * apart, (u32)tally.sum.whole);                    \
      atomic_max(words + (WORDS - 2) * apart, 1u);                                      \
    }                                                                                   \
  }

DEFINE_TALLY(shared, IN_SHARED)
DEFINE_TALLY(global, GLOBAL)

// Brings the words of a cell whose peak has risen in line with it.
INLINE void follow_peak(IN_SHARED u32* words, int apart, u32 earlier, u32 peak) {
#if FLOAT_SUMS
  set_in_shared(words, apart, rescaled(fixed_in_shared(words, apart), earlier, peak));
#elif !SUMS
  words[(WORDS - 3) * apart] = 0;
#endif
}

INLINE bool is_named(u32 peak, Tally tally) { return peak || tally.sum.whole; }

// For any reduction but assign, whose value must be fetched.
INLINE Total total_in(u32 peak, Tally tally, int spare) {
  Total total;
#if FLOAT_SUMS && PARTS == 3
  total.part[1] = (real)tally.count;
  total.part[2] = value_of(tally.sum, peak, spare - SHRUNK_BITS);
#else
  total.part[PARTS - 1] = (real)tally.count;
#endif
#if FLOAT_SUMS
  total.part[0] = value_of(tally.sum, peak, spare);
#elif SUMS
  total.part[0] = (real)tally.sum.whole;
#elif !ASSIGNS
  total.part[0] = ranked((u64)peak << 32 | (u32)tally.sum.whole);
#endif
  return total;
}
