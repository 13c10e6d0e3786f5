"""A call's attributes in the terms of a torch.library schema: a text, and two lists of numbers.

The text is a dict literal, with a placeholder for each number. The numbers themselves go in the
lists, so that they may be a compiler's symbols.
"""

import ast
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from phi.ops.attributes import is_sequence, plain, refuse

INT, FLOAT = "0", "0.0"

_parsed = functools.lru_cache(maxsize=1024)(ast.literal_eval)  # each backward pass needs it


class Packed(NamedTuple):
    text: str
    ints: Sequence[Any]
    floats: Sequence[float]

    def unpack(self) -> dict[str, Any]:
        numbers: dict[type, Iterator[Any]] = {int: iter(self.ints), float: iter(self.floats)}

        def filled(value: Any) -> Any:
            if isinstance(value, list):
                return tuple(map(filled, value))
            return next(numbers[type(value)]) if type(value) in numbers else value

        return {name: filled(value) for name, value in _parsed(self.text).items()}


def pack(values: Mapping[str, Any]) -> tuple[str, list[Any], list[float]]:
    ints: list[Any] = []
    floats: list[float] = []
    text = "{"
    for name, value in values.items():
        text += f"{name!r}:{_text(name, value, ints, floats)},"
    return text + "}", ints, floats


def _text(name: str, value: Any, ints: list[Any], floats: list[float]) -> str:
    if value is None or isinstance(value, (bool, str)):
        return repr(str(value) if isinstance(value, str) else value)
    if isinstance(value, (int, torch.SymInt)):
        ints.append(value)
        return INT
    if isinstance(value, float):
        floats.append(value)
        return FLOAT
    if isinstance(value, (tuple, list)) or is_sequence(value):
        return "[" + ",".join([_text(name, item, ints, floats) for item in value]) + "]"
    if isinstance(value, (np.generic, np.ndarray)) and value.size <= 16:
        return _text(name, plain(value), ints, floats)
    refuse(name, "made of numbers, words and flags", value)
