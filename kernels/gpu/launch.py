"""A kernel launch, described once for both CUDA and OpenCL."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phi.plans.dtypes import FLOATS, numpy_dtype, sum_dtype

WIDEST_ACCESS = 16  # bytes
# Sizes from here on need 64-bit indices. The margin is for the idle threads of the last block.
INT32_LIMIT = 2**31 - 2**20

Constant = int | float | str  # a string is a name in the sources, never a caller's text


class Program(NamedTuple):
    """The kernel `name`, in `src/<name>.cl`, after `headers` and with these -D constants."""

    name: str
    headers: tuple[str, ...]
    constants: tuple[tuple[str, Constant], ...]

    def source(self, prelude: str) -> str:
        return "\n".join(map(_read, (prelude, "common.h", *self.headers, f"{self.name}.cl")))

    def options(self, aligned: bool) -> list[str]:
        return [f"-D{name}={value}" for name, value in (*self.constants, ("ALIGNED", +aligned))]


@functools.cache
def _read(name: str) -> str:
    from importlib import resources  # which would take a sixth of `import phi`

    text = (resources.files(__package__) / "src" / name).read_text(encoding="utf-8")
    return f'#line 1 "{name}"\n{text}'


class Divisor(NamedTuple):
    """A size that the kernel divides by. It is passed with what multiply-shift division needs."""

    value: int


def c_type(dtype: str) -> str:
    """The sources' name for an integer dtype."""
    return f"{np.dtype(dtype).kind}{8 * np.dtype(dtype).itemsize}"


def cell_constants(dtype: str, real: str | None = None) -> dict[str, Constant]:
    """The constants of cells.h. Integers may be summed as `real` in place of the usual."""
    if dtype not in FLOATS:
        return {"INTEGER": c_type(dtype), "WIDE_INTEGER": c_type(real or sum_dtype(dtype))}
    return {"CELL_BYTES": numpy_dtype(dtype).itemsize, "BFLOAT": dtype == "bfloat16"}


def widest_pack(dtype: str) -> int:
    """The cells in the widest access. More than 8 would not fit in registers once widened."""
    return min(WIDEST_ACCESS // numpy_dtype(dtype).itemsize, 8)


def index_dtype(*sizes: int) -> str:
    """The index type of a kernel that counts up to these sizes."""
    return "int32" if max(sizes) < INT32_LIMIT else "int64"


@dataclass(eq=False)
class Launch:
    """A program, its grid, and the struct of sizes that is its last argument."""

    program: Program
    blocks: int
    block_size: int
    sizes: NDArray[Any]
    # The loaded kernel for each (place, aligned), kept here because a Program is slow to hash.
    loaded: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        name: str,
        headers: Sequence[str],
        constants: Mapping[str, Constant],
        *,
        threads: int,
        block_size: int,
        index: str,
        sizes: Sequence[int | Divisor],
        at_once: int = 1,
    ) -> "Launch":
        """`sizes` are the struct's fields, in order. All are of the `index` dtype.

        With `at_once`, each thread does the work of so many.
        """
        defined = {"AT_ONCE": at_once, **constants, "BLOCK": block_size}
        defined["INDEX_BYTES"] = np.dtype(index).itemsize
        numbers = {k: int(v) if isinstance(v, bool) else v for k, v in defined.items()}
        words = np.array([word for size in sizes for word in struct_words(size)]).astype(index)
        struct = words.view([("words", index, words.shape)])
        program = Program(name, tuple(headers), tuple(numbers.items()))
        return cls(program, -(-threads // (block_size * at_once)), block_size, struct)


def struct_words(size: int | Divisor) -> tuple[int, ...]:
    if not isinstance(size, Divisor):
        return (size,)
    shift = (size.value - 1).bit_length()
    return size.value, (((1 << shift) - size.value) << 32) // size.value + 1, shift
