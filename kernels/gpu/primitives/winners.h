// Finds, for each target, the last entry that names it: an integer maximum, so order cannot matter.
//
// The board starts as zeros. It has a word for each target, or where those are many, it is a hash
// table of (target + 1, entry) that grows only with the entries.

typedef struct {
  idx words, hash_bits;  // no bits: a word for each target
} Board;

INLINE idx word_for(GLOBAL unsigned_idx* words, Board board, idx target, bool claims) {
  if (!board.hash_bits) return target;
  const unsigned_idx key = target + 1;
  idx word = 2 * (idx)((u64)key * 0x9e3779b97f4a7c15UL >> (64 - board.hash_bits));
  for (;; word = (word + 2) & (board.words - 1)) {
    const unsigned_idx found = claims ? index_cmpxchg(words + word, 0, key) : words[word];
    if (found == 0 || found == key) return word + 1;
  }
}

INLINE void claim(GLOBAL unsigned_idx* words, Board board, idx target, idx entry) {
  index_max(words + word_for(words, board, target, true), (unsigned_idx)entry);
}

// Call it only in a later launch than all the claims.
INLINE bool has_won(GLOBAL unsigned_idx* words, Board board, idx target, idx entry) {
  return words[word_for(words, board, target, false)] == (unsigned_idx)entry;
}
