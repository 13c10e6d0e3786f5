"""A kernel launch, described once for both CUDA and OpenCL."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.gpu.runtime.sources import Constant, Program
from phi.plans.dtypes import FLOATS, numpy_dtype, sum_dtype

WIDEST_ACCESS = 16  # bytes
WARP = 32  # the threads that a GPU runs in step
# Sizes from here on need 64-bit indices. The margin is for the idle threads of the last block.
INT32_LIMIT = 2**31 - 2**20


def c_type(dtype: str) -> str:
    """The sources' name for an integer dtype."""
    return f"{np.dtype(dtype).kind}{8 * np.dtype(dtype).itemsize}"


def cell_constants(dtype: str, real: str | None = None) -> dict[str, Constant]:
    """The constants of cells.h. Integers may be summed as `real` in place of the usual."""
    if dtype not in FLOATS:
        wide = c_type(real or sum_dtype(dtype))
        return {"INTEGER": c_type(dtype), "WIDE_INTEGER": wide, "FLOAT_BYTES": 0, "BFLOAT": 0}
    return {"FLOAT_BYTES": numpy_dtype(dtype).itemsize, "BFLOAT": dtype == "bfloat16"}


def widest_pack(dtype: str) -> int:
    """The cells in the widest access. More than 8 would not fit in registers once widened."""
    return min(WIDEST_ACCESS // numpy_dtype(dtype).itemsize, 8)


def even_part(size: int, most: int) -> int:
    """The length of a part, when `size` is cut evenly into the fewest parts of at most `most`."""
    parts = -(-size // most)
    return -(-size // parts)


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
    # These three are for `halved`. A kernel whose threads each work alone needs none of them.
    least_block: int = 0  # the fewest threads that a block may have, with these same sizes
    keeps_blocks: bool = False  # a halved block does the same work; else the blocks are doubled
    remake: Callable[[], "Launch"] | None = None  # for sizes that depend on the block size
    # The loaded kernel for each (place, aligned), kept here because a Program is slow to hash.
    loaded: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        path: str,
        constants: Mapping[str, Constant],
        *,
        threads: int,
        block_size: int,
        index: str,
        sizes: Mapping[str, Any],
        at_once: int = 1,
        least_block: int = 0,
        keeps_blocks: bool = False,
    ) -> "Launch":
        """`sizes` are the fields of the source's struct `Sizes`. All have the `index` dtype.

        With `at_once`, each launched thread does the work of that many `threads`.
        """
        defined = {"AT_ONCE": at_once, **constants, "BLOCK": block_size}
        defined["INDEX_BYTES"] = np.dtype(index).itemsize
        numbers = {k: int(v) if isinstance(v, bool) else v for k, v in defined.items()}
        program = Program(path, tuple(numbers.items()))
        words = np.array(list(program.words(sizes))).astype(index)
        struct = words.view([("words", index, words.shape)])
        blocks = -(-threads // (block_size * at_once))
        return cls(program, blocks, block_size, struct, least_block, keeps_blocks)

    @classmethod
    def shrinkable(cls, make: Callable[[int], "Launch"], usual: int, least: int = 1) -> "Launch":
        """`make(usual)`, where `make` takes any block size that is a power of two from `least`."""
        launch = make(usual)
        if usual > least:
            launch.remake = lambda: cls.shrinkable(make, usual // 2, least)
        return launch

    def halved(self) -> "Launch | None":
        """The same work in blocks of half as many threads, if the kernel allows that."""
        if self.remake:
            return self.remake()
        cooperates = self.program.uses("THREAD_IN_BLOCK", "BLOCK_IN_GRID", "SHARED")
        least = self.least_block or (self.block_size if cooperates else 1)
        if (half := self.block_size // 2) < least:
            return None
        constants = dict(self.program.constants) | {"BLOCK": half}
        program = self.program._replace(constants=tuple(constants.items()))
        blocks = self.blocks if self.keeps_blocks else 2 * self.blocks
        return replace(self, program=program, blocks=blocks, block_size=half, loaded={})
