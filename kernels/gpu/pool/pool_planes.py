"""Launches of the kernels for whole planes in row-major order."""

from dataclasses import replace

from phi.kernels.gpu.pool.launches import Steps
from phi.kernels.gpu.pool.pool_any import AnyLauncher
from phi.plans.dtypes import numpy_dtype
from phi.plans.windows import Pooling

STAGED_BYTES = 256  # the largest plane that one thread takes


def takes_whole_planes(pooling: Pooling) -> bool:
    is_whole = pooling.rank == 1 and pooling.width.is_whole
    return is_whole and pooling.channels == 1 and pooling.cells > 8


class PlaneLauncher(AnyLauncher):
    def forward(self, write_y: bool) -> Steps:
        if self.pooling.cells * numpy_dtype(self.plan.cell_dtype).itemsize > STAGED_BYTES:
            return super().forward(write_y)
        cells = -(-self.pooling.cells // 16) * 16
        constants = {"CELLS": cells, "WIDEST": self.widest, "WRITE_Y": write_y}
        grid = self.grid([1, 1, 1], 1)
        launch = self.launch("pool_planes", grid, constants, block_size=64)
        return Steps([replace(launch, least_block=self.widest)])

    def gradient(self) -> Steps:
        if self.plan.pooling_type == "lp":
            return super().gradient()
        planes, cells = self.pooling.planes, self.pooling.cells
        launch = self.launch(
            "pool_planes_grad",
            self.grid([1, 1, 1], 1),
            {"WIDEST": self.widest},
            threads=-(-planes * cells // self.widest),
            at_once=2,
            more_sizes={"cells": cells},
        )
        return Steps([launch])
