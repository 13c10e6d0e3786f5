"""An accelerator called `xpu`, simulated on NumPy, and a new op. Importing this adds both."""

from phi_xpu import kernels, ops
from phi_xpu.device import XpuArray

__all__ = ["XpuArray", "kernels", "ops"]
