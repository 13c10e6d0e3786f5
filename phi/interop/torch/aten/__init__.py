"""PyTorch's own operators as plans of phi's, which is how `enable()` serves them."""

from phi.interop.torch.aten import pad, pool, resize, scatter, unpool

FAMILIES = (pad.FAMILY, pool.FAMILY, resize.FAMILY, scatter.FAMILY, unpool.FAMILY)
