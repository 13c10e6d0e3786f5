// Gives each list its room, and each hot one a slot and its sections.

#include "primitives/lists.h"

typedef struct {
  Lists lists;
} Sizes;

KERNEL void plan_lists(ARRAY(u32, ledger), Sizes s) {
  SEEK(u32, ledger);
  const idx list = THREAD_IN_GRID;
  if (list >= s.lists.count) return;
  const u32 length = ledger[length_at(list)];
  ledger[end_at(s.lists, list)] = atomic_add(ledger + PLACED, length);  // its start, until placed
  if (!is_hot(s.lists, length)) return;
  const u32 count = (length - 1) / (u32)s.lists.section + 1;
  const u32 slot = atomic_add(ledger + SLOTS_TAKEN, 1u);
  GLOBAL u32* section = ledger + section_at(s.lists, atomic_add(ledger + SECTIONS_TAKEN, count));
  for (u32 number = 0; number < count; number++, section += SECTION_WORDS)
    section[OF_LIST] = (u32)list, section[IN_SLOT] = slot, section[IN_ORDER] = number;
}
