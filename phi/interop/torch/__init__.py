"""phi for PyTorch: `enable()` serves an unchanged model, and `call` runs any op on tensors."""

from phi.kernels.cpu.runtime import limits
from phi.registry.extras import imports_for

with imports_for(__name__, extra="torch"):
    from torch import get_num_threads

    from phi.interop.torch.library import call
    from phi.interop.torch.overrides import disable, enable, enabled
    from phi.interop.torch.serving import report

__all__ = ["call", "disable", "enable", "enabled", "report"]

limits.follow(get_num_threads)
