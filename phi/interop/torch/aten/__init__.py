"""PyTorch's own operators as plans of phi's, which is how `enable()` serves them."""

from phi.interop.torch.aten import losses, pad, pool, resize, sampling, scatter, unpool

FAMILIES = (
    *(module.FAMILY for module in (losses, pad, pool, resize, sampling, scatter, unpool)),
    sampling.TORCHVISION,
)
