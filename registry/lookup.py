"""Every way to read the registry. None of them needs a GPU package."""

import contextlib
from collections.abc import Iterator
from typing import Any

from . import table
from .errors import NotFoundError, UnimplementedError, suggest
from .plan import Plan
from .plugins import load_plugins
from .records import DeviceEntry, Kernel, Op


@contextlib.contextmanager
def scope() -> Iterator[None]:
    """Undo, on leaving, the registrations made inside. The registry is one for all threads."""
    load_plugins()  # before the savepoint, or the undo would remove the plug-ins for good
    undo = table.savepoint()
    try:
        yield
    finally:
        undo()


def list_ops() -> list[str]:
    """The names of all ops, sorted."""
    load_plugins()
    return sorted(table.ops)


def list_devices() -> list[DeviceEntry]:
    """All devices, usable or not, with `.name`, `.available` and `.reason`."""
    load_plugins()
    return list(table.devices.values())


def list_kernels(
    op: str | None = None, device: str | None = None, dtype: Any = None
) -> list[Kernel]:
    """The kernels that match, sorted, with `.op`, `.device`, `.dtype` and `.source`."""
    load_plugins()
    wanted = (op, device, None if dtype is None else table.dtype_name(dtype))
    return [
        kernel
        for key, kernel in sorted(table.kernels.items())
        if all(want in (None, part) for want, part in zip(wanted, key, strict=True))
    ]


def has_kernel(op: str | table.Key, device: str = "", dtype: Any = "") -> bool:
    """Whether there is a kernel for the key, given as three arguments or as one tuple."""
    load_plugins()
    return _key(op, device, dtype) in table.kernels


def get_kernel(op: str | table.Key, device: str = "", dtype: Any = "") -> Kernel:
    """The kernel for the key, given as three arguments or as one tuple."""
    op, device, dtype = key = _key(op, device, dtype)
    if has_kernel(key):
        return table.kernels[key]
    served: dict[str, list[str]] = {}
    for kernel in list_kernels(get_op(op).name):
        served.setdefault(kernel.device, []).append(kernel.dtype)
    others = "; ".join(f"{name}: {', '.join(dtypes)}" for name, dtypes in served.items())
    raise NotFoundError(f"{op}: no kernel for {dtype} on {device}. There are: {others or 'none'}")


def get_op(name: str) -> Op:
    load_plugins()
    if not isinstance(name, str):
        raise NotFoundError(f"an op is called by its name, got a {type(name).__name__}")
    if name not in table.ops:
        raise NotFoundError(f"there is no op {name!r}. {suggest(name, table.ops)}")
    return table.ops[name]


def forward_of(op: Op) -> Op | None:
    """The op whose gradient this one is, if any."""
    return next((other for other in list(table.ops.values()) if other.grad == op.name), None)


def fact_of(op: Op, name: str) -> Any:
    """The field `name` of the op's record, or of its forward op's record if that is None."""
    seen = [op]  # a gradient's gradient may be the op itself
    while getattr(seen[-1], name) is None and (forward := forward_of(seen[-1])):
        if any(forward is each for each in seen):
            break
        seen.append(forward)
    return getattr(seen[-1], name)


def get_device(name: str) -> DeviceEntry:
    load_plugins()
    if name not in table.devices:
        raise NotFoundError(f"there is no device {name!r}. {suggest(name, table.devices)}")
    return table.devices[name]


def select_kernel(op: str, device: str, plan: Plan) -> Kernel:
    """The kernel that will serve the plan, once its declared limits are checked."""
    kernel = get_kernel(op, device, plan.dtype)
    if reason := kernel.declines(plan):
        able = [k.device for k in list_kernels(op, dtype=plan.dtype) if not k.declines(plan)]
        raise UnimplementedError(
            f"{op}: the {device} kernel declines this call: {reason}. "
            f"Devices that can run it: {', '.join(able) or 'none'}"
        )
    return kernel


def _key(op: str | table.Key, device: str, dtype: Any) -> table.Key:
    if isinstance(op, tuple):
        op, device, dtype = op
    return op, device, table.dtype_name(dtype)
