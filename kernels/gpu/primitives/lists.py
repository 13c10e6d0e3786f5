"""The host's half of lists.h: how much room the lists need, and the launch that plans them."""

from typing import Any, NamedTuple

from phi.kernels.gpu.runtime.device import GpuDevice
from phi.kernels.gpu.runtime.launch import Launch

LEDGER_HEAD, SECTION_WORDS = 4, 3
SECTION_BLOCKS = 1056  # enough to fill a large GPU, and few enough to return at once


class Lists(NamedTuple):
    """The struct of lists.h."""

    count: int  # type: ignore[assignment]  # the source's name, which a tuple also has
    section: int
    slot_words: int


class Ledger(NamedTuple):
    lists: Lists
    slots: int
    sections: int  # at the most

    @classmethod
    def of(cls, count: int, records: int, section: int, slot_words: int) -> "Ledger":
        """For so many lists, with at most so many records in all."""
        slots = min(records // (2 * section + 1), count)
        sections = records // section + slots if slots else 0
        return cls(Lists(count, section, slot_words), slots, sections)

    def blocks(self, with_lists: bool) -> int:
        """Of a launch that takes the sections, and perhaps the other lists."""
        return min(self.sections, SECTION_BLOCKS) + self.lists.count * with_lists

    @property
    def words(self) -> int:
        return LEDGER_HEAD + 2 * self.lists.count + SECTION_WORDS * (self.sections + 1)

    @property
    def slot_words(self) -> int:
        """Of all slots."""
        return self.slots * self.lists.slot_words

    def planning(self, index: str) -> Launch:
        return Launch.of(
            "primitives/plan_lists",
            {},
            threads=self.lists.count,
            block_size=128,
            index=index,
            sizes={"lists": self.lists},
        )

    def new_slots(self, device: GpuDevice, like: Any) -> Any:
        return device.scratch(self.slot_words, "uint32", like) if self.slots else None
