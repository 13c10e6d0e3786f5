"""Operators for CPU, CUDA and OpenCL that give the same bits on every run, at memory speed."""

import os as _os
import typing as _typing

__version__ = "0.2.0"

# `registry/` and `kernels/` lie beside this package in a checkout, and inside it once installed.
_root = _os.path.dirname(_os.path.dirname(_os.path.abspath(__file__)))
if _os.path.isfile(_os.path.join(_root, "setup.cfg")):
    __path__.append(_root)

from phi import kernels as kernels  # registers the built-in devices and kernels
from phi import registry
from phi.arrays import device_of, to_device, to_numpy
from phi.autodiff import vjp
from phi.dispatch import call
from phi.kernels.cpu.runtime.threads import get_num_threads, set_num_threads
from phi.ops.pad import pad, pad_grad
from phi.ops.pool import (
    max_pool1d_with_index,
    max_pool1d_with_index_grad,
    max_pool2d_with_index,
    max_pool2d_with_index_grad,
    max_pool3d_with_index,
    max_pool3d_with_index_grad,
    pool1d,
    pool1d_grad,
    pool2d,
    pool2d_grad,
    pool3d,
    pool3d_grad,
)
from phi.ops.rescale import downsample_nd, resize_nd
from phi.ops.rescale.functions import downsample, resize
from phi.ops.resize import (
    bicubic_interp,
    bicubic_interp_grad,
    bilinear_interp,
    bilinear_interp_grad,
    linear_interp,
    linear_interp_grad,
    nearest_interp,
    nearest_interp_grad,
    trilinear_interp,
    trilinear_interp_grad,
)
from phi.ops.sampling import (
    deformable_attention,
    deformable_attention_grad,
    grid_sample,
    grid_sample_grad,
    grid_sample_grad_grad,
    roi_align,
    roi_align_grad,
)
from phi.ops.scatter import (
    gather_nd,
    gather_nd_grad,
    scatter_nd,
    scatter_nd_add,
    scatter_nd_add_grad,
    scatter_nd_grad,
)
from phi.ops.scatter.along import (
    index_add,
    index_add_grad,
    index_select,
    index_select_grad,
    put_along_axis,
    put_along_axis_grad,
    take_along_axis,
    take_along_axis_grad,
)
from phi.ops.unpool import unpool1d, unpool1d_grad, unpool2d, unpool2d_grad, unpool3d, unpool3d_grad
from phi.registry import (
    AlreadyExistsError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    PhiError,
    UnavailableError,
    UnimplementedError,
)
from phi.resolve import explain

__all__ = [
    "AlreadyExistsError",
    "InvalidArgumentError",
    "NotFoundError",
    "OutOfRangeError",
    "PhiError",
    "UnavailableError",
    "UnimplementedError",
    "__version__",
    "bicubic_interp",
    "bicubic_interp_grad",
    "bilinear_interp",
    "bilinear_interp_grad",
    "call",
    "deformable_attention",
    "deformable_attention_grad",
    "device_of",
    "downsample",
    "downsample_nd",
    "explain",
    "gather_nd",
    "gather_nd_grad",
    "get_num_threads",
    "grid_sample",
    "grid_sample_grad",
    "grid_sample_grad_grad",
    "index_add",
    "index_add_grad",
    "index_select",
    "index_select_grad",
    "linear_interp",
    "linear_interp_grad",
    "max_pool1d_with_index",
    "max_pool1d_with_index_grad",
    "max_pool2d_with_index",
    "max_pool2d_with_index_grad",
    "max_pool3d_with_index",
    "max_pool3d_with_index_grad",
    "nearest_interp",
    "nearest_interp_grad",
    "pad",
    "pad_grad",
    "pool1d",
    "pool1d_grad",
    "pool2d",
    "pool2d_grad",
    "pool3d",
    "pool3d_grad",
    "put_along_axis",
    "put_along_axis_grad",
    "registry",
    "resize",
    "resize_nd",
    "roi_align",
    "roi_align_grad",
    "scatter_nd",
    "scatter_nd_add",
    "scatter_nd_add_grad",
    "scatter_nd_grad",
    "set_num_threads",
    "take_along_axis",
    "take_along_axis_grad",
    "to_device",
    "to_numpy",
    "trilinear_interp",
    "trilinear_interp_grad",
    "unpool1d",
    "unpool1d_grad",
    "unpool2d",
    "unpool2d_grad",
    "unpool3d",
    "unpool3d_grad",
    "vjp",
]

if not _typing.TYPE_CHECKING:  # or a type checker would let any misspelt name pass

    def __getattr__(name):
        """Every registered op is a function here, a plug-in's too."""
        from importlib.util import find_spec

        from phi.ops.declare import typed_function

        # `from phi import testing` calls this before it imports the submodule, and that must not
        # load the plug-ins.
        is_free = name.isidentifier() and name[0] != "_" and not find_spec(f"phi.{name}")
        if is_free and name in registry.list_ops():
            return typed_function(registry.table.ops[name])
        raise AttributeError(f"module 'phi' has no attribute {name!r}")
