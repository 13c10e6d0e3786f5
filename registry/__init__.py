"""The table from (op, device, dtype) to kernels: the only way from an op to a kernel."""

from .device import Device, Layout
from .errors import (
    AlreadyExistsError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    PhiError,
    UnavailableError,
    UnimplementedError,
)
from .lookup import get_kernel, has_kernel, list_devices, list_kernels, list_ops, scope
from .plan import ArraySpec, Plan
from .table import register_device, register_kernel, register_op

__all__ = [
    "AlreadyExistsError",
    "ArraySpec",
    "Device",
    "InvalidArgumentError",
    "Layout",
    "NotFoundError",
    "OutOfRangeError",
    "PhiError",
    "Plan",
    "UnavailableError",
    "UnimplementedError",
    "get_kernel",
    "has_kernel",
    "list_devices",
    "list_kernels",
    "list_ops",
    "register_device",
    "register_kernel",
    "register_op",
    "scope",
]
