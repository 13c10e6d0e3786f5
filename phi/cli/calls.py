"""`phi explain` and `phi run`: one call, described by shapes or made on files."""

import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import phi
from phi.arrays import device_named, usable_device
from phi.cli import files
from phi.cli.options import DeviceName, OpName, dtype_named, read_value, split_attributes
from phi.cli.terminal import show
from phi.registry import ArraySpec, InvalidArgumentError
from phi.registry.lookup import get_op
from phi.registry.records import Op
from phi.resolve import explain_specs, is_array

IMAGE_DTYPE = "float32"  # in which images are worked on; it holds 16 bits exactly


def explain(
    op: OpName,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="SHAPE... NAME=VALUE...",
            help="Each input as 1x3x224x224, 4x2:int32 or none; then the attributes.",
        ),
    ],
    device: DeviceName = "cpu",
    dtype: Annotated[str, typer.Option(help="Of the inputs that name none.")] = "float32",
) -> None:
    """Show a call's resolved padding, window and output shape, and the kernel that would run."""
    record, (inputs, attributes) = get_op(op), split_attributes(words)
    specs = [
        _read_spec(name, word, "int64" if name in record.inputs_of("index") else dtype)
        for name, word in _by_input(record, inputs)
    ]
    show(str(explain_specs(op, device_named(device).name, specs, attributes)))


def run(
    op: OpName,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE... NAME=VALUE...",
            help="Each input as a .npy file or an image, or where the op allows, a shape or none; "
            "then the attributes.",
        ),
    ],
    outputs: Annotated[
        list[Path],
        typer.Option("--output", "-o", metavar="OUT", help="A .npy file or an image, per result."),
    ],
    device: DeviceName = "cpu",
) -> None:
    """Run an op on files. An image is one sample, and comes back in its own dtype."""
    record, (inputs, attributes) = get_op(op), split_attributes(words)
    files.check_targets(outputs)
    device = usable_device(device).name
    values, image_dtypes = [], []
    for name, word in _by_input(record, inputs):
        value = _read_input(name, word)
        if is_array(value) and files.is_image(Path(word)) and name not in record.inputs_of("index"):
            image_dtypes.append(value.dtype)
            value = value if value.dtype == "float64" else value.astype(IMAGE_DTYPE)
        values.append(phi.to_device(value, device) if is_array(value) else value)

    plan = phi.explain(op, *values, **attributes).plan  # which, unlike a call, takes no `out`
    names = [name for number, name in enumerate(record.outputs) if number not in plan.unwanted]
    if len(outputs) > len(names):
        raise InvalidArgumentError(
            f"{op} gives ({', '.join(names)}), got {len(outputs)} files to write"
        )
    by_name = record.by_name(phi.call(op, *values, **attributes))
    results = [phi.to_numpy(by_name[name]) for name in names]
    if image_dtypes:
        results = [_rounded(r, image_dtypes[0]) if r.dtype == IMAGE_DTYPE else r for r in results]
    files.write_all(dict(zip(outputs, results, strict=False)))
    for number, (name, array) in enumerate(zip(names, results, strict=True)):
        fate = f"is in {outputs[number]}" if number < len(outputs) else "needs another -o"
        show(f"{name}, {ArraySpec(array.shape, array.dtype.name)}, {fate}")


def _by_input(op: Op, words: list[str]) -> list[tuple[str, str]]:
    if len(words) != len(op.inputs):
        raise InvalidArgumentError(
            f"{op.name} takes ({', '.join(op.inputs)}) and then name=value, got the inputs {words}"
        )
    return list(zip(op.inputs, words, strict=True))


def _read_shape(name: str, word: str) -> tuple[int, ...] | None:
    value = read_value(name, word)
    shape = (value,) if type(value) is int else value
    if is_array(shape):
        raise InvalidArgumentError(f"{name} must be a shape such as 1x3x224x224, got {word!r}")
    return None if shape is None else tuple(shape)


def _read_spec(name: str, word: str, dtype: str) -> ArraySpec | None:
    text, _, own_dtype = word.partition(":")
    shape = _read_shape(name, text)
    return None if shape is None else ArraySpec(shape, dtype_named(own_dtype or dtype))


def _read_input(name: str, word: str) -> Any:
    stands_in = re.fullmatch(r"none|[\d,x]+", word.lower()) and not Path(word).exists()
    return _read_shape(name, word) if stands_in else files.read(Path(word))


def _rounded(array: files.Array, dtype: np.dtype[Any]) -> files.Array:
    """To the nearest value of the dtype. A cubic filter overshoots, and must not wrap round."""
    if dtype.kind in "iu":
        array = np.rint(array).astype(np.float64).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return array.astype(dtype)
