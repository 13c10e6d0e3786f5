"""An accelerator called `xpu`, simulated on NumPy. Importing this adds it to phi's registry."""

from phi_xpu import kernels
from phi_xpu.device import XpuArray

__all__ = ["XpuArray", "kernels"]
