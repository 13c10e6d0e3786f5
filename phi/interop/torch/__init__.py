"""phi for PyTorch: `enable()` serves an unchanged model, and `call` runs any op on tensors."""

from phi.interop.torch.library import call
from phi.interop.torch.overrides import disable, enable, enabled
from phi.interop.torch.serving import report

__all__ = ["call", "disable", "enable", "enabled", "report"]
