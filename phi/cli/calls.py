"""`phi explain` and `phi run`: one call, described by shapes or made on files."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import phi
from phi.arrays import device_named, usable_device
from phi.cli import files
from phi.cli.bands import Array, Bands
from phi.cli.image_calls import call_on_images
from phi.cli.options import DeviceName, OpName, dtype_named, read_value, split_attributes
from phi.cli.terminal import show
from phi.registry import ArraySpec, InvalidArgumentError
from phi.registry.lookup import get_op
from phi.registry.records import Op
from phi.resolve import explain_specs, is_array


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
    values, images = {}, {}
    for name, word in _by_input(record, inputs):
        values[name], bands = _read_input(name, word)
        if bands and name not in record.inputs_of("index"):
            images[name] = bands

    call = functools.partial(_call, record, attributes, device, len(outputs))
    if images:
        results = call_on_images(record, values, images, attributes, device, call)
    else:
        results = {name: files.Content(array) for name, array in call(values).items()}
    files.write_all(dict(zip(outputs, results.values(), strict=False)))
    for number, (name, (array, _)) in enumerate(results.items()):
        fate = f"is in {outputs[number]}" if number < len(outputs) else "needs another -o"
        show(f"{name}, {ArraySpec(array.shape, array.dtype.name)}, {fate}")


def _call(
    op: Op, attributes: Mapping[str, Any], device: str, file_count: int, inputs: Mapping[str, Any]
) -> dict[str, Array]:
    """The wanted results, by name."""
    values = [phi.to_device(each, device) if is_array(each) else each for each in inputs.values()]
    plan = phi.explain(op.name, *values, **attributes).plan  # unlike a call, this refuses `out=`
    names = [name for number, name in enumerate(op.outputs) if number not in plan.unwanted]
    if file_count > len(names):
        raise InvalidArgumentError(
            f"{op.name} gives ({', '.join(names)}), got {file_count} files to write"
        )
    by_name = op.by_name(phi.call(op.name, *values, **attributes))
    return {name: phi.to_numpy(by_name[name]) for name in names}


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


def _read_input(name: str, word: str) -> tuple[Any, Bands | None]:
    stands_in = re.fullmatch(r"none|[\d,x]+", word.lower()) and not Path(word).exists()
    return (_read_shape(name, word), None) if stands_in else files.read(Path(word))
