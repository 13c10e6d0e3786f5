"""The size of the board on which winners.h finds the last entry of each target."""

from typing import NamedTuple


class Board(NamedTuple):
    words: int
    hash_bits: int

    @classmethod
    def of(cls, targets: int, entries: int) -> "Board":
        bits = (entries + entries // 2).bit_length()
        return cls(targets, 0) if targets <= 2 << bits else cls(2 << bits, bits)
