"""Calls on images: the dtype in which they are worked, and when colour is weighted by alpha."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from phi.cli.bands import Array, Bands, exact_float, premultiply, rounded, unpremultiply
from phi.cli.files import Content
from phi.registry import ArraySpec, InvalidArgumentError, PhiError
from phi.registry.lookup import forward_of
from phi.registry.records import Op
from phi.resolve import explain_specs, is_array

Call = Callable[[Mapping[str, Any]], dict[str, Array]]


def call_on_images(
    op: Op,
    inputs: Mapping[str, Any],
    images: Mapping[str, Bands],
    attributes: Mapping[str, Any],
    device: str,
    call: Call,
) -> dict[str, Content]:
    """Run an op on inputs of which some are images, whose bands are in `images`.

    The results get the dtype and the bands of the first image.
    """
    first, bands = next(iter(images.items()))
    source = inputs[first]
    selects = _selects(op, inputs, attributes, device)
    if selects and _takes(op, _specs(inputs), attributes, device):
        results = call(inputs)
    else:
        is_filter = not selects and not forward_of(op) and op.inputs_of("data") == [first]
        weighs = is_filter and _alpha_varies(source, bands)
        try:
            results = _call_in_floats(op, inputs, images, weighs, call)
        except OverflowError as error:
            raise InvalidArgumentError(f"{op.name} cannot work on this image: {error}") from None
    return {
        name: Content(result, _bands_of(result, source, bands, is_picture=name == op.outputs[0]))
        for name, result in results.items()
    }


def _call_in_floats(
    op: Op, inputs: Mapping[str, Any], images: Mapping[str, Bands], weighs: bool, call: Call
) -> dict[str, Array]:
    first, bands = next(iter(images.items()))
    source = inputs[first]
    dtype = np.result_type(*(exact_float(inputs[name]) for name in images))
    # An op needs one float dtype, so float32 arrays are widened if an image needs float64.
    floats = {
        name: value.astype(dtype, copy=name in images)
        for name, value in inputs.items()
        if name in images or (is_array(value) and value.dtype == "float32")
    }
    if weighs:
        premultiply(floats[first], bands)
    results = call({**inputs, **floats})
    if weighs and _keeps_bands(picture := results[op.outputs[0]], source):
        unpremultiply(picture, bands)
    return {
        name: rounded(result, source.dtype) if result.dtype == dtype else result
        for name, result in results.items()
    }


def _selects(op: Op, inputs: Mapping[str, Any], attributes: Mapping[str, Any], device: str) -> bool:
    """Whether the call only copies cells. The test: an op that accepts booleans does no sums."""
    specs = _specs(inputs)
    for name in op.inputs_of("data"):
        if spec := specs[name]:
            specs[name] = replace(spec, dtype="bool")
    # A number to fill with would have to be a boolean too.
    fills = [{name: 1} for name, value in attributes.items() if type(value) in (int, float)]
    return any(_takes(op, specs, {**attributes, **fill}, device) for fill in [{}, *fills])


def _specs(inputs: Mapping[str, Any]) -> dict[str, ArraySpec | None]:
    return {name: None if value is None else _spec(value) for name, value in inputs.items()}


def _spec(value: Any) -> ArraySpec:
    return ArraySpec(value.shape, value.dtype.name) if is_array(value) else ArraySpec(value)


def _takes(
    op: Op, specs: Mapping[str, ArraySpec | None], attributes: Mapping[str, Any], device: str
) -> bool:
    try:
        explain_specs(op.name, device, list(specs.values()), attributes)
    except PhiError:
        return False
    return True


def _alpha_varies(pixels: Array, bands: Bands) -> bool:
    return bands.alpha is not None and pixels[:, bands.alpha].min() != pixels[:, bands.alpha].max()


def _keeps_bands(result: Array, source: Array) -> bool:
    return result.ndim == source.ndim and result.shape[1] == source.shape[1]


def _bands_of(result: Array, source: Array, bands: Bands, is_picture: bool) -> Bands | None:
    """The bands of a result. Only the first is a picture: a mask has no alpha and no profile."""
    if result.ndim != source.ndim:
        return None
    if not is_picture:
        return Bands.usual(result.shape[1], may_have_alpha=False)
    if _keeps_bands(result, source):
        return bands
    return Bands.usual(result.shape[1], bands.profile, may_have_alpha=bands.alpha is not None)
