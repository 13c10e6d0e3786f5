"""Every private name of PyTorch's that phi uses."""

import functools
from typing import Any

import torch
from torch.autograd import forward_ad

from phi.kernels.private import private

_private = functools.partial(private, tested="PyTorch 2.11 and 2.13")

DispatchKey = _private("torch._C:DispatchKey")
DispatchKeySet = _private("torch._C:DispatchKeySet")
dispatch_keys = _private("torch._C:_dispatch_keys")
has_kernel_for_key = _private("torch._C:_dispatch_has_kernel_for_dispatch_key")
destroy_library = _private("torch.library:Library._destroy")

is_autocast_enabled = _private("torch._C:_is_any_autocast_enabled")
count_dispatch_modes = _private("torch._C:_len_torch_dispatch_stack")
is_tracing = _private("torch._C:_is_tracing")
is_transforming = _private("torch._C:_are_functorch_transforms_active")

share_storage = _private("torch._C:_is_alias_of")
FakeTensor = _private("torch._subclasses:FakeTensor")
decompositions = _private("torch._decomp.decompositions")
suggest_memory_format = _private("torch._prims_common:suggest_memory_format")

# Unlike torch.empty, these do not fill their memory in deterministic mode.
empty_on_cpu = _private("torch._C:_dynamo.guards._empty_strided_cpu")
empty_on_cuda = _private("torch._C:_dynamo.guards._empty_strided_cuda")

if torch.backends.cuda.is_built():
    current_gpu = _private("torch._C:_cuda_getDevice")
    current_stream = _private("torch._C:_cuda_getCurrentRawStream")

_private("torch.autograd.forward_ad:_current_level")  # a variable, so it is read anew below


def is_in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def python_meta_kernel(operator: Any) -> Any:
    """The function that works out an operator's shapes, if that is in Python."""
    return operator.py_kernels.get(DispatchKey.Meta)


def example_of(size: torch.SymInt) -> Any:
    """The value that a compiler saw for a symbol, or None if it depends on data."""
    return size.node.hint
