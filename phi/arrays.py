"""Which device an array is on, and moves between devices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.registry import InvalidArgumentError, UnavailableError, list_devices
from phi.registry.lookup import get_device
from phi.registry.records import DeviceEntry


def owner(array: object, name: str) -> DeviceEntry:
    """The device of the argument called `name`."""
    # Later devices first: a plug-in's array type may derive from a built-in one.
    for device in reversed(list_devices()):
        if device.backend.owns(array):
            return device
    kind = type(array)
    if isinstance(array, np.ma.MaskedArray):
        raise InvalidArgumentError(
            f"{name} is a masked array, and its mask would be lost; pass {name}.filled(value)"
        )
    raise InvalidArgumentError(
        f"{name} must be a NumPy, CuPy or PyOpenCL array, got {kind.__module__}.{kind.__name__}"
    )


def device_of(array: object) -> str:
    """The name of the device that holds the array.

    >>> phi.device_of(np.zeros(3))
    'cpu'
    """
    return owner(array, "array").name


def to_numpy(array: object) -> NDArray[Any]:
    """The array's values on the host, in the same memory order. A NumPy array is not copied.

    >>> phi.to_numpy(np.arange(3))
    array([0, 1, 2])
    """
    return np.asarray(owner(array, "array").backend.to_numpy(array))


def to_device(array: object, device: str) -> Any:
    """The array on `device`, in the same memory order. One that is already there is not copied.

    `"gpu"` means the first usable one of `"cuda"` and `"opencl"`.

    >>> phi.to_device(np.arange(3), "cpu")
    array([0, 1, 2])
    """
    if not isinstance(device, str):
        raise InvalidArgumentError(f"device must be a name such as 'cuda', got {device!r}")
    source = owner(array, "array")
    wanted = ("cuda", "opencl") if device.lower() == "gpu" else (_spelling(device),)
    reasons = []
    for target in map(get_device, wanted):
        if target.available:
            return array if target is source else target.backend.from_numpy(to_numpy(array))
        reasons.append(f"{target.name} is not usable: {target.reason}")
    raise UnavailableError("; ".join(reasons))


def _spelling(name: str) -> str:
    return next((d.name for d in list_devices() if d.name.lower() == name.lower()), name)
