"""Reads a kernel's source, and checks the host's constants and sizes against the names in it.

C would not report a misspelt constant, or a struct whose fields are filled in the wrong order.
"""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

Constant = int | float | str  # a string is a name in the sources, never a caller's text

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)
_NAME = re.compile(r"\b[A-Z]\w*")


class Field(NamedTuple):
    type: str
    length: str  # of an array, as a sum of numbers and constants; else empty


class Program(NamedTuple):
    """The kernel in `<path>.cl`, which is named after its file, with these -D constants."""

    path: str
    constants: tuple[tuple[str, Constant], ...]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def source(self, prelude: str) -> str:
        """The whole text. Raises NameError for a constant that is unused or missing."""
        code, given = _code(self.path), {name for name, _ in self.constants}
        tested = _NAME.findall(" ".join(re.findall(r"^#(?:el)?if (.*)", code, re.MULTILINE)))
        provided = re.findall(r"(?:#define |defined\()(\w+)", code)
        if unread := given - set(_NAME.findall(code)):
            raise NameError(f"{self.path}.cl reads no constant {', '.join(sorted(unread))}")
        if missing := set(tested) - given - set(provided):
            raise NameError(f"{self.path}.cl needs the constant {', '.join(sorted(missing))}")
        return _joined(f"runtime/prelude_{prelude}.h") + _whole(self.path)

    def uses(self, *names: str) -> bool:
        """Whether the kernel or its own headers have any of these words."""
        own = re.sub(r"//.*", "", _joined(f"{self.path}.cl"))
        return not set(names).isdisjoint(re.findall(r"\w+", own))

    def options(self, aligned: bool) -> list[str]:
        return [f"-D{name}={value}" for name, value in (*self.constants, ("ALIGNED", +aligned))]

    def words(self, value: Any, struct: str = "Sizes") -> Iterator[int]:
        """A dict or a named tuple, laid out as the source's struct of that name."""
        if struct == "idx":
            yield value
        elif struct == "Divisor":  # with what common.h needs to divide by a multiply and a shift
            yield from (value, *_inverse(value, 8 * int(dict(self.constants)["INDEX_BYTES"])))
        else:
            fields = _fields(self.path, struct)
            given = value if isinstance(value, Mapping) else value._asdict()
            if odd := given.keys() ^ fields.keys():
                raise NameError(f"{self.path}.cl and its host differ on {struct}: {sorted(odd)}")
            for name, field in fields.items():
                for item in self._items(name, field, given[name]):
                    yield from self.words(item, field.type)

    def _items(self, name: str, field: Field, value: Any) -> Any:
        if not field.length:
            return [value]
        constants = dict(self.constants)
        length = sum(int(constants.get(term, term)) for term in field.length.split(" + "))
        if len(value) != length:
            raise ValueError(f"{name} in {self.path}.cl has {length} items, got {len(value)}")
        return value


def _inverse(divisor: int, bits: int) -> tuple[int, int]:
    """The multiplier, as a signed number of so many bits, and the shift."""
    shift = (divisor - 1).bit_length()
    multiplier = (((1 << shift) - divisor) << bits) // divisor + 1
    return multiplier - (multiplier >> bits - 1 << bits), shift


@functools.cache
def _read(file: str) -> str:
    from importlib import resources  # at the top, it would take a sixth of `import phi`

    return (resources.files("phi.kernels.gpu") / file).read_text(encoding="utf-8")


def _with_headers(file: str) -> Iterator[str]:
    for header in _INCLUDE.findall(_read(file)):
        yield from _with_headers(header)
    yield file


def _joined(*files: str) -> str:
    """These files, each after the headers that it includes, and none twice."""
    ordered = dict.fromkeys(each for file in files for each in _with_headers(file))
    return "".join(f'#line 1 "{file}"\n{_INCLUDE.sub("", _read(file))}\n' for file in ordered)


def _whole(path: str) -> str:
    return _joined("runtime/common.h", f"{path}.cl")


@functools.cache
def _code(path: str) -> str:
    return re.sub(r"//.*", "", _whole(path))


@functools.cache
def _fields(path: str, struct: str) -> dict[str, Field]:
    (body,) = re.findall(rf"typedef struct \{{([^{{}}]*)\}} {struct};", _code(path))
    return {
        name: Field(type_name, length)
        for type_name, declared in re.findall(r"(\w+) ([^;]+);", body)
        for name, length in re.findall(r"(\w+)(?:\[(.+?)\])?", declared)
    }
