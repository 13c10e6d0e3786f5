"""The unpoolings that are timed."""

import math
from typing import Any

from phi.testing.case import window
from phi.testing.workload import Arguments, Function, Supply, Workload


class Unpooling(Workload):
    """`shape` is that of the result, whose pooling gives the inputs."""

    @property
    def largest(self) -> int:
        return math.prod(self.shape)

    @property
    def picks_winners(self) -> bool:
        return True

    def arguments(self, supply: Supply) -> Arguments:
        pool = f"max_pool{len(self.shape) - 2}d_with_index"
        pooled = supply.call(pool, [supply.random(self.shape)], self.attributes)
        return pooled, self.attributes | {"output_size": self.shape[2:]}

    def torch_forms(self, torch: Any) -> list[Function]:
        unpool = getattr(torch.nn.functional, f"max_{self.op}")
        return [lambda x, indices: unpool(x, indices, *self.attributes.values(), self.shape[2:])]


def unpooling(sizes: tuple[int, int, int], shape: tuple[int, ...]) -> Workload:
    """`sizes` are the kernel size, the stride and the padding."""
    title = f"unpool {', '.join(map(str, sizes))}"
    return Unpooling(title, f"unpool{len(shape) - 2}d", shape, window(*sizes))


MAIN = [
    unpooling((2, 2, 0), (64, 64, 224, 224)),
    unpooling((3, 2, 1), (128, 64, 113, 113)),
    unpooling((2, 2, 0), (16, 32, 64, 64, 64)),
]
