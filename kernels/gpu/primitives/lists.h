// Lists of records in no fixed order, one for each tile, for kernels whose sums need no order.
//
// One launch counts the lists' lengths, plan_lists.cl gives each its room, and a third launch
// places the records. All room is handed out by atomics. A list of more than two sections is hot:
// several blocks share it, and meet in a slot of global memory.

// The ledger has the four words before LENGTHS, then each list's length, each list's end, and the
// sections of hot lists, each of SECTION_WORDS words.
enum { FLAG, PLACED, SLOTS_TAKEN, SECTIONS_TAKEN, LENGTHS };
enum { OF_LIST, IN_SLOT, IN_ORDER, SECTION_WORDS };

typedef struct {
  idx count, section, slot_words;
} Lists;

INLINE idx length_at(idx list) { return LENGTHS + list; }
INLINE idx end_at(Lists lists, idx list) { return length_at(lists.count + list); }
INLINE idx section_at(Lists lists, idx n) { return end_at(lists, lists.count) + n * SECTION_WORDS; }
INLINE bool is_hot(Lists lists, u32 length) { return length > 2 * lists.section; }

// For the launch that places the records.
INLINE void clear_slots(GLOBAL const u32* ledger, Lists lists, GLOBAL u32* slots) {
  const i64 everyone = (i64)BLOCKS_IN_GRID * BLOCK, taken = ledger[SLOTS_TAKEN];
  for (i64 word = THREAD_IN_GRID; word < taken * lists.slot_words; word += everyone)
    slots[word] = 0;
}

// What one block takes: `count` records from the `first` on, of a list that has `length`.
typedef struct {
  idx list, first, count, slot;
  u32 length;
  bool is_section, is_idle;
} Stint;

// Stints are numbered through the sections, and then through the lists. The host cannot know how
// many sections there are, so a block goes on to a further stint while there is one.
INLINE idx stints_in(GLOBAL const u32* ledger, Lists lists, bool with_lists) {
  return (idx)ledger[SECTIONS_TAKEN] + (with_lists ? lists.count : 0);
}

// To finish a hot list, only its first section has work, and no records.
INLINE Stint stint_of(GLOBAL const u32* ledger, Lists lists, idx number, bool finishes) {
  Stint stint;
  const idx list = number - (idx)ledger[SECTIONS_TAKEN];
  stint.is_section = list < 0;
  GLOBAL const u32* section = ledger + section_at(lists, stint.is_section ? number : 0);
  stint.list = stint.is_section ? section[OF_LIST] : list;
  stint.length = ledger[length_at(stint.list)];
  stint.slot = (idx)section[IN_SLOT] * lists.slot_words;
  const u32 skipped = stint.is_section ? section[IN_ORDER] * (u32)lists.section : 0;
  stint.is_idle = stint.is_section ? finishes && skipped : is_hot(lists, stint.length);
  stint.first = ledger[end_at(lists, stint.list)] - stint.length + skipped;
  stint.count = stint.is_section ? smaller(stint.length - skipped, lists.section) : stint.length;
  if (stint.is_idle || finishes) stint.count = 0;
  return stint;
}
