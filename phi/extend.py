"""What a plug-in builds on, beside `phi.registry` and `phi.testing`."""

from phi.ops.declare import operator
from phi.plans.dtypes import ALL_DTYPES, FLOATS, INTEGERS
from phi.plans.pad import PadPlan
from phi.plans.pieces import Cutter
from phi.plans.pool import PoolPlan, Window
from phi.plans.rescale import RescalePlan
from phi.plans.resize import ResizePlan
from phi.plans.sampling import BoxesPlan, PointsPlan
from phi.plans.scatter import ScatterPlan
from phi.plans.unpool import UnpoolPlan

__all__ = [
    "ALL_DTYPES",
    "FLOATS",
    "INTEGERS",
    "BoxesPlan",
    "Cutter",
    "PadPlan",
    "PointsPlan",
    "PoolPlan",
    "RescalePlan",
    "ResizePlan",
    "ScatterPlan",
    "UnpoolPlan",
    "Window",
    "operator",
]
