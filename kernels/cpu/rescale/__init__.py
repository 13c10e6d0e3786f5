"""The kernels of `cpu` along any axes. They import the compiler only when first built."""

from phi.kernels.cpu.runtime.device import CPU
from phi.plans.dtypes import ALL_DTYPES
from phi.plans.rescale import RESCALE_OPS, RescalePlan
from phi.registry import register_kernel
from phi.registry.records import Run


@register_kernel(RESCALE_OPS, "cpu", ALL_DTYPES)
def rescale(plan: RescalePlan, dtype: str) -> Run:
    from phi.kernels.cpu.primitives.line_passes import line_resizer
    from phi.kernels.cpu.rescale import passes, picks, votes

    if not plan.order:
        return lambda x, y: CPU.copy(y, x)
    if plan.is_long:
        return line_resizer(plan.lines(), plan.line_dtype, plan.real_dtype)
    special = {"nearest": picks.by_picks, "mode": votes.by_votes}
    return special.get(plan.method, passes.by_tiles)(plan)
