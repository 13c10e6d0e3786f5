"""PyTorch's own operators as plans of phi's, which is how `enable()` serves them."""

from phi.interop.torch.aten import pool, resize, unpool

FAMILIES = (pool.FAMILY, resize.FAMILY, unpool.FAMILY)
