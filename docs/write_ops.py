"""Writes ops.md from the ops' records and docstrings: `python -m docs.write_ops`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import phi
from phi.plans.dtypes import FLOATS, INTEGERS
from phi.registry import list_kernels, list_ops
from phi.registry.lookup import get_op
from phi.registry.records import Op

PAGE = Path(__file__).with_name("ops.md")
DEVICES = ("cpu", "cuda", "opencl")
WIDTH = 100
# For each folder of phi/ops: its heading, and the page that explains it.
FAMILIES = {
    "pool": ("Pooling", "pooling.md"),
    "unpool": ("Unpooling", "scatter.md#unpooling"),
    "resize": ("Resizing", "resizing.md"),
    "pad": ("Padding", "padding.md"),
    "sampling": ("Sampling", "sampling.md"),
    "scatter": ("Scatter and gather", "scatter.md"),
    "rescale": ("Images and volumes", "volumes.md#resize"),
}
# Public functions that are not ops themselves, by the op that each calls.
FRONTS = {"resize_nd": "resize", "downsample_nd": "downsample"}
INTRODUCTION = """\
<!-- Do not edit. Change the docstrings, and run `python -m docs.write_ops`. -->

# Reference of ops

Each op is a function `phi.<name>`, and runs on `cpu`, `cuda` and `opencl`. `help(phi.pool2d)` and
`phi ops pool2d` show the same text. The examples assume `import numpy as np, phi`.

- The arguments before the `/` are arrays, and the rest are the op's *attributes*.
  [Calling ops](calling.md) has the rules that all ops share.
- A *cell* is one element of an array. In a shape, N counts the samples of a batch and C the
  channels. A *plane* is the cells of one sample and channel.
- A gradient op takes `dy`, the gradient of the result `y`, and returns `dx`, the gradient of `x`.
  `phi.vjp` calls it for you.
- *Floats* are `float16`, `bfloat16`, `float32` and `float64`. *Integers* have 8 to 64 bits, with or
  without a sign. Some attributes, such as a kind of pooling, take only some of an op's dtypes."""


def page() -> str:
    families: dict[str, list[Op]] = {family: [] for family in FAMILIES}
    for op in forward_ops():
        families[op.planner.__module__.split(".")[2]].append(op)
    contents, sections = ["| family | ops |", "|---|---|"], []
    for family, (heading, manual) in FAMILIES.items():
        entries = dict(entry for op in families[family] for entry in entries_of(op))
        forward = [name for name, text in entries.items() if text.startswith("### ")]
        contents.append(f"| {heading} | {', '.join(map(link, forward))} |")
        sections += [f"## {heading}", f"[The manual]({manual}) has more.", *entries.values()]
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *sections]) + "\n"


def forward_ops() -> list[Op]:
    """The built-in ops that are no other's gradient, in the order of their source."""
    built_in = [get_op(name) for name in list_ops() if name in phi.__all__]
    gradients = {op.grad for op in built_in}
    return sorted((op for op in built_in if op.name not in gradients), key=place_in_source)


def place_in_source(op: Op) -> tuple[str, int]:
    return op.planner.__module__, op.planner.__code__.co_firstlineno


def entries_of(op: Op, level: str = "###") -> Iterator[tuple[str, str]]:
    """The names and texts of the op and of its gradients."""
    if front := FRONTS.get(op.name):
        yield front, "\n\n".join([f"{level} {front}", *description(front, op)])
    gradient = f" Gradient: {link(op.grad)}." if op.grad else ""
    facts = f"Dtypes: {dtypes_of(op)}.{gradient}"
    yield op.name, "\n\n".join([f"{level} {op.name}", *description(op.name, op), facts])
    if op.grad:
        yield from entries_of(get_op(op.grad), "####")


def description(name: str, op: Op) -> list[str]:
    """The function's signature, and then its docstring, as paragraphs of Markdown."""
    function = getattr(phi, name)
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    call = f"{name}{inspect.Signature(bare)} -> {', '.join(op.outputs)}"
    signature = textwrap.fill(call, WIDTH, subsequent_indent="    ")
    paragraphs = inspect.cleandoc(function.__doc__).split("\n\n")
    return [f"```\n{signature}\n```", *map(as_markdown, paragraphs)]


def as_markdown(paragraph: str) -> str:
    if paragraph.startswith(">>>"):
        return f"```pycon\n{paragraph}\n```"
    if paragraph.startswith("Args:\n"):
        arguments = textwrap.dedent(paragraph.removeprefix("Args:\n"))
        paragraph = re.sub(r"^(\w+):", r"- `\1`:", arguments, flags=re.MULTILINE)
        paragraph = paragraph.replace("\n    ", "\n  ")
    return re.sub(rf"`({'|'.join(list_ops())})`", lambda found: link(found[1]), paragraph)


def dtypes_of(op: Op) -> str:
    """Those that it has on every device."""
    served = [{kernel.dtype for kernel in list_kernels(op.name, device)} for device in DEVICES]
    dtypes, words = set.intersection(*served), []
    for word, group in (("floats", FLOATS), ("integers", INTEGERS)):
        if dtypes.issuperset(group):
            dtypes.difference_update(group)
            words.append(word)
    return ", ".join([*words, *(f"`{dtype}`" for dtype in sorted(dtypes))])


def link(name: str) -> str:
    return f"[`{name}`](#{name})"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
