"""PyTorch's `grid_sample` and torchvision's `roi_align`, as plans of phi's.

Their results are row-major, whatever the input is.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from phi.interop.torch.aten.translation import Declined, Family, Translation, aten
from phi.interop.torch.runner import Tensor, dtype_name
from phi.registry import ArraySpec
from phi.resolve import Explanation, explain_specs

# By aten's numbers.
MODES = {0: "bilinear", 1: "nearest", 2: "bicubic"}
PADDINGS = {0: "zeros", 1: "border", 2: "reflection"}
CUDNN_SETTINGS = (0, 0, True)  # the mode, padding and alignment that cuDNN has


def _explain(op: str, inputs: Sequence[Any], attributes: dict[str, Any]) -> Explanation:
    """Plan a call whose inputs are tensors or shapes. The last must be a tensor."""
    last = inputs[-1]
    if any(isinstance(each, Tensor) and each.dtype != last.dtype for each in inputs):
        raise Declined("tensors of several dtypes")
    specs = [ArraySpec(tuple(getattr(each, "shape", each)), dtype_name(last)) for each in inputs]
    return explain_specs(op, last.device.type, specs, attributes)


def _grid_attributes(rank: int, x: Tensor, mode: int, padding: int, corners: bool) -> Any:
    if x.ndim != rank + 2:
        raise Declined("an input of another rank")
    return {
        "mode": MODES.get(mode),
        "padding_mode": PADDINGS.get(padding),
        "align_corners": corners,
    }


def _grid(rank: int, x: Tensor, grid: Tensor, *settings: Any) -> Translation:
    attributes = _grid_attributes(rank, x, *settings)
    return Translation(_explain("grid_sample", (x, grid), attributes), (0, 1))


def _grid_backward(rank: int, dy: Tensor, x: Tensor, grid: Tensor, *rest: Any) -> Translation:
    *settings, (wants_x, wants_grid) = rest
    wanted = ["dx"] * wants_x + ["dgrid"] * (wants_grid or not wants_x)
    attributes = _grid_attributes(rank, x, *settings) | {"wanted": wanted}

    def finish(results: tuple[Tensor, Tensor]) -> Any:
        """PyTorch always has a tensor for the grid. One that nobody wants is a broadcast zero."""
        dx, dgrid = results
        return dx if wants_x else None, dgrid if "dgrid" in wanted else dgrid.zero_()

    report = _explain("grid_sample_grad", (x, grid, dy), attributes)
    return Translation(report, (1, 2, 0), finish=finish)


def _cudnn_grid(x: Tensor, grid: Tensor) -> Translation:
    return _grid(2, x, grid, *CUDNN_SETTINGS)


def _cudnn_grid_backward(x: Tensor, grid: Tensor, dy: Tensor) -> Translation:
    return _grid_backward(2, dy, x, grid, *CUDNN_SETTINGS, (True, True))._replace(places=(0, 1, 2))


def _without_cudnn(x: Tensor, grid: Tensor, *settings: Any) -> Any:
    """cuDNN's operator has no rule for symbolic sizes, and always makes both gradients."""
    if x.is_cuda and x.ndim == 4:
        return aten.grid_sampler_2d.default(x, grid, *settings)
    return aten.grid_sampler.default.decompose(x, grid, *settings)


def _box_attributes(scale: float, height: int, width: int, ratio: int, aligned: bool) -> Any:
    """torchvision does not check a box's batch index. Here one out of range gives zeros."""
    sampling = {"spatial_scale": scale, "sampling_ratio": ratio, "aligned": aligned}
    return {"output_size": (height, width), "check_indices": False, **sampling}


def _boxes(x: Tensor, boxes: Tensor, *settings: Any) -> Translation:
    return Translation(_explain("roi_align", (x, boxes), _box_attributes(*settings)), (0, 1))


def _boxes_backward(dy: Tensor, boxes: Tensor, *rest: Any) -> Translation:
    shape, attributes = rest[3:7], _box_attributes(*rest[:3], *rest[7:])
    return Translation(_explain("roi_align_grad", (shape, boxes, dy), attributes), (None, 1, 0))


def _roi_align(*arguments: Any) -> Any:
    return torch.ops.torchvision.roi_align(*arguments)


def _has_deterministic_form(stock: Callable[[str], bool], device_type: str) -> bool:
    """torchvision asks this before it calls `_roi_align`. The original breaks Dynamo's graph."""
    return device_type in ("cpu", "cuda") or stock(device_type)


FAMILY = Family(
    {
        **{f"grid_sampler_{rank}d": functools.partial(_grid, rank) for rank in (2, 3)},
        **{f"grid_sampler_{n}d_backward": functools.partial(_grid_backward, n) for n in (2, 3)},
        "cudnn_grid_sampler": _cudnn_grid,  # which vmap still reaches
        "cudnn_grid_sampler_backward": _cudnn_grid_backward,
    },
    composites={"grid_sampler": _without_cudnn},
)
TORCHVISION = Family(
    {"roi_align": _boxes, "_roi_align_backward": _boxes_backward},
    decompositions={"_roi_align": _roi_align},
    wrappers={"is_compile_supported": _has_deterministic_form},
    namespace="torchvision",
    home="torchvision.ops.roi_align",
)
