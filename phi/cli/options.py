"""What several commands take, and the reading of values as people type them."""

import ast
import os
import re
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from phi.plans.dtypes import ALL_DTYPES
from phi.registry import InvalidArgumentError, list_kernels
from phi.registry.errors import suggest

OpName = Annotated[str, typer.Argument(metavar="OP", help="An op's name; `phi ops` lists them.")]
AnyOp = Annotated[str | None, typer.Argument(metavar="[OP]", help="Only this op.")]
DeviceName = Annotated[
    str, typer.Option("--device", "-d", help="A name from `phi devices`, or gpu.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONSTANTS: dict[str, Any] = {"true": True, "false": False, "none": None, "null": None}
_CONSTANTS |= {word: float(word) for word in ("inf", "-inf", "nan")}


def known_dtypes() -> list[str]:
    """phi's own dtypes in their usual order, and then those of plug-ins."""
    return [*ALL_DTYPES, *sorted({kernel.dtype for kernel in list_kernels()} - set(ALL_DTYPES))]


def dtype_named(name: str) -> str:
    if name.lower() not in known_dtypes():
        raise InvalidArgumentError(f"there is no dtype {name!r}. {suggest(name, known_dtypes())}")
    return name.lower()


def split_attributes(words: Iterable[str]) -> tuple[list[str], dict[str, Any]]:
    """The words that stand for inputs, and the values of those of the form name=value."""
    inputs, attributes = [], {}
    for word in words:
        if not (match := re.fullmatch(r"([A-Za-z_][\w-]*)=(.*)", word)) or os.path.isfile(word):
            inputs.append(word)
            continue
        name = match[1].replace("-", "_")
        if name in attributes:
            raise InvalidArgumentError(f"{name} is given twice")
        attributes[name] = read_value(name, match[2])
    return inputs, attributes


def read_value(name: str, text: str) -> Any:
    """A word, a constant, a number, or numbers such as 2,2 or 2x2 or [2, 2]."""
    text = text.strip()
    if re.fullmatch(r"[A-Za-z]\w*", text) or text.lower() in _CONSTANTS:
        return _CONSTANTS.get(text.lower(), text)
    # Turn "x" and spaces into commas first, because Python would read 0x2 as one number.
    listed = re.sub(r"(?<=[\d.])(\s*[xX\N{MULTIPLICATION SIGN}]\s*|\s+)(?=[\d.])", ",", text)
    try:
        return ast.literal_eval(listed)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        raise InvalidArgumentError(
            f"cannot read {name} from {text!r}; write it as 2, 0.5, 2,2, 2x2, true or max, "
            'or in quotes as "[2, 2]"'
        ) from None
