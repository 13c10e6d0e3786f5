"""The windows along one spatial axis.

One rule covers sliding and adaptive windows. Output `o` covers input `i` when

    0 <= i * scale + shift - o * step < span

and that offset is a multiple of the dilation. Solved for `i` it gives an output's window, and
solved for `o` the outputs that an input's gradient gathers from.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


class Ranges(NamedTuple):
    """For each position, a range of evenly spaced positions on the other side."""

    firsts: Indices
    counts: Indices


@dataclass(frozen=True)
class Axis:
    """`count` windows over `size` cells. An adaptive axis has its longest window as `kernel`."""

    size: int = 1
    count: int = 1
    kernel: int = 1
    stride: int = 1
    dilation: int = 1
    begin: int = 0
    end: int = 0
    adaptive: bool = False

    @classmethod
    def divided(cls, size: int, count: int) -> Self:
        """Adaptive windows: `o` is `[floor(o * size / count), ceil((o + 1) * size / count))`."""
        longest = (size + count - math.gcd(size, count) - 1) // count + 1
        return cls(size, count, longest, max(size // count, 1), adaptive=True)

    @property
    def scale(self) -> int:
        return self.count if self.adaptive else 1

    @property
    def step(self) -> int:
        return self.size if self.adaptive else self.stride

    @property
    def shift(self) -> int:
        return self.count - 1 if self.adaptive else self.begin

    @property
    def span(self) -> int:
        if self.adaptive:
            return self.size + self.count - 1
        return self.dilation * (self.kernel - 1) + 1

    @property
    def reach(self) -> int:
        """A bound on every term of the rule, by which a kernel picks its index width."""
        return (self.size + self.end) * self.scale + self.shift + self.count * self.step + self.span

    @property
    def is_whole(self) -> bool:
        """Whether there is one window, and it is exactly the axis."""
        plain = self.dilation == 1 and self.begin == 0
        return plain and self.count == 1 and self.kernel == self.size

    def trimmed(self) -> Self:
        """The same sliding windows, less the taps that lie in the padding for all of them."""
        before = max(self.begin - (self.count - 1) * self.stride, 0) // self.dilation
        before = min(before, self.kernel - 1)
        begin = self.begin - before * self.dilation
        kernel = min(self.kernel - before, (self.size - 1 + begin) // self.dilation + 1)
        return replace(self, kernel=kernel, begin=begin)

    def piece(self, size: int, count: int, offset: Fraction) -> Self:
        return replace(self, size=size, count=count, begin=int(-offset))

    def covers(self, outputs: Any, inputs: Any) -> Any:
        """The rule itself, element by element, for inputs inside the axis."""
        offset = inputs * self.scale + self.shift - outputs * self.step
        return (offset >= 0) & (offset < self.span) & (offset % self.dilation == 0)

    def windows(self, outputs: Indices) -> Ranges:
        """The real cells of these outputs' windows, `dilation` apart."""
        low = outputs * self.step - self.shift
        first = np.where(low < 0, low % self.dilation, -(-low // self.scale))
        last = np.minimum((low + self.span - 1) // self.scale, self.size - 1)
        return Ranges(first, np.maximum((last - first) // self.dilation + 1, 0))

    def divisors(self, outputs: Indices, exclusive: bool) -> Indices:
        """This axis's factor in the divisor of each output's average."""
        if exclusive:
            return np.maximum(self.windows(outputs).counts, 1)
        room = self.size + self.end - 1 - (outputs * self.stride - self.begin)
        return np.clip(room // self.dilation + 1, 1, self.kernel)

    @property
    def cover_gap(self) -> int:
        """The distance between two outputs that cover one input."""
        return self.dilation // math.gcd(self.dilation, self.step)

    def covering(self, inputs: Indices) -> Ranges:
        """The outputs that cover these inputs, `cover_gap` apart."""
        offset = inputs * self.scale + self.shift
        first = np.maximum((offset - self.span) // self.step + 1, 0)
        last = np.minimum(offset // self.step, self.count - 1)
        # Advance to the first o with o * step = offset (mod dilation), where there is one.
        gap = self.cover_gap
        common = self.dilation // gap
        solution = offset // common % gap * pow(self.step // common, -1, gap)
        first += (solution - first) % gap
        count = np.maximum((last - first) // gap + 1, 0)
        return Ranges(first, np.where(offset % common == 0, count, 0))
