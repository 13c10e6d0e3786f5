"""Every private name of PyTorch's that phi uses."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch
from torch.autograd import forward_ad

from phi.kernels.private import private

F = TypeVar("F", bound=Callable[..., Any])

_private = functools.partial(private, tested="PyTorch 2.11 and 2.13")

EXTENSION_FILE = _private("torch._C:__file__")
DispatchKey = _private("torch._C:DispatchKey")
DispatchKeySet = _private("torch._C:DispatchKeySet")
dispatch_keys = _private("torch._C:_dispatch_keys")
has_kernel_for_key = _private("torch._C:_dispatch_has_kernel_for_dispatch_key")
destroy_library = _private("torch.library:Library._destroy")

is_autocast_enabled = _private("torch._C:_is_any_autocast_enabled")
count_dispatch_modes = _private("torch._C:_len_torch_dispatch_stack")
is_tracing = _private("torch._C:_is_tracing")
is_transforming = _private("torch._C:_are_functorch_transforms_active")

for_one_level = _private("torch._functorch.utils:enable_single_level_autograd_function")
_skip_autograd = _private("torch._C:_AutoDispatchBelowAutograd")
_after_autograd = _private("torch._C:_after_autograd_keyset")
_is_forward_enabled = _private("torch._C:_is_fwd_grad_enabled")
_set_forward_enabled = _private("torch.autograd.forward_ad:_set_fwd_grad_enabled")

share_storage = _private("torch._C:_is_alias_of")
FakeTensor = _private("torch._subclasses:FakeTensor")
FakeTensorMode = _private("torch._subclasses:FakeTensorMode")
FunctionalTensor = _private("torch._subclasses.functional_tensor:FunctionalTensor")
upsampled_sizes = _private("torch._decomp.decompositions:upsample_compute_output_size")
suggest_memory_format = _private("torch._prims_common:suggest_memory_format")

# Unlike torch.empty, these do not fill their memory in deterministic mode.
empty_on_cpu = _private("torch._C:_dynamo.guards._empty_strided_cpu")
empty_on_cuda = _private("torch._C:_dynamo.guards._empty_strided_cuda")

if torch.backends.cuda.is_built():
    current_gpu = _private("torch._C:_cuda_getDevice")
    current_stream = _private("torch._C:_cuda_getCurrentRawStream")

# The names of modules, which need not have been imported.
DECOMPOSITIONS, DYNAMO_GRAPHS = "torch._decomp.decompositions", "torch._dynamo.output_graph"

_frames = _private("torch._C:_dynamo.eval_frame")

# Only checks that the variable exists. Its value changes, so it is read on each call below.
_private("torch.autograd.forward_ad:_current_level")


def is_in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def below_autograd(operator: Any, keys: Any) -> Callable[..., Any]:
    """A function that continues a call from an operator's autograd kernel to the kernels below it.

    An `autograd.Function` switches derivatives off while it runs. This switches them back to what
    they were, because the outer levels of torch.func still need them.
    """
    backward, forward = torch.is_grad_enabled(), _is_forward_enabled()

    def rest(*arguments: Any) -> Any:
        with torch.set_grad_enabled(backward), _set_forward_enabled(forward), _skip_autograd():
            return operator.redispatch(keys & _after_autograd, *arguments)

    return rest


def python_meta_kernel(operator: Any) -> Any:
    """The function that works out an operator's shapes, if that is in Python."""
    return operator.py_kernels.get(DispatchKey.Meta)


def schema_of(operator: Any) -> Any:
    return operator._schema


def never_compiled(function: F) -> F:
    """`torch.compiler.disable`, with no cost for a call and no import of the compiler.

    Without it, Dynamo would trace any Python that a kernel runs after a graph break.
    """
    skip = _frames._FrameAction.SKIP
    _frames.set_code_exec_strategy(function.__code__, _frames._FrameExecStrategy(skip, skip))
    return function


@contextlib.contextmanager
def traced_as(operator: Any, composite: Callable[..., Any] | None) -> Iterator[None]:
    """Inside the block, stop a compiler from decomposing the operator above autograd.

    If `composite` is given, the compiler uses it as the decomposition instead.
    """
    stock = dict(operator.py_kernels)
    for key in (DispatchKey.Autograd, DispatchKey.CompositeImplicitAutograd):
        operator.py_kernels.pop(key, None)
        if composite:
            operator.py_kernels[key] = composite
    operator._dispatch_cache.clear()
    try:
        yield
    finally:
        operator.py_kernels.clear()
        operator.py_kernels.update(stock)
        operator._dispatch_cache.clear()


def recompile_on_change(output_graph: Any, module: str, variable: str) -> None:
    """Make the graph that Dynamo is compiling valid only while a module's flag keeps its value."""
    guards, attribute = map(_private, ("torch._dynamo.guards", "torch._dynamo.source:AttrSource"))
    source = attribute(output_graph.root_tx.import_source(module), variable)
    guards.install_guard(source.make_guard(guards.GuardBuilder.CONSTANT_MATCH))


def forget_compiled_code() -> None:
    _private("torch._dynamo:reset_code_caches")()


def example_of(size: torch.SymInt) -> Any:
    """The value that a compiler saw for a symbol, or None if it depends on data."""
    return size.node.hint
