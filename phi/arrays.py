"""Which device an array is on, and moves between devices."""

from collections.abc import Callable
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
    if any(base.__module__ == "torch" for base in kind.__mro__):
        raise InvalidArgumentError(f"{name} is a PyTorch tensor; use phi.interop.torch.call")
    if hasattr(kind, "__dask_graph__") and kind.__module__.startswith("dask"):
        raise InvalidArgumentError(f"{name} is a Dask array; use phi.interop.dask")
    raise InvalidArgumentError(
        f"{name} must be a NumPy, CuPy or PyOpenCL array, got {kind.__module__}.{kind.__name__}"
    )


def unwrapped(array: Any, read: Callable[[Any], Any]) -> Any:
    """An xarray object's data, or `read(array)` for a Zarr array. Anything else is unchanged."""
    if _is_from("xarray", array) and hasattr(type(array), "data"):
        return array.data
    return read(array) if _is_from("zarr", array) and hasattr(array, "dtype") else array


def _is_from(package: str, value: object) -> bool:
    return any(base.__module__.partition(".")[0] == package for base in type(value).__mro__)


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
    target, source = usable_device(device), owner(array, "array")
    return array if target is source else target.backend.from_numpy(to_numpy(array))


def device_named(name: str) -> DeviceEntry:
    """The device of this name, in any letter case. `"gpu"` is the first usable GPU device."""
    if not isinstance(name, str):
        raise InvalidArgumentError(f"device must be a name such as 'cuda', got {name!r}")
    if name.lower() == "gpu":
        return _first_usable([get_device("cuda"), get_device("opencl")])
    spellings = {device.name.lower(): device.name for device in list_devices()}
    return get_device(spellings.get(name.lower(), name))


def usable_device(name: str) -> DeviceEntry:
    return _first_usable([device_named(name)])


def _first_usable(devices: list[DeviceEntry]) -> DeviceEntry:
    for device in devices:
        if device.available:
            return device
    raise UnavailableError("; ".join(f"{d.name} is not usable: {d.reason}" for d in devices))
