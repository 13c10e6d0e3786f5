"""The errors that phi raises. Each is also the built-in error that a caller would guess."""

from collections.abc import Iterable


class PhiError(Exception):
    """The base of all of phi's errors."""


class InvalidArgumentError(PhiError, ValueError):
    """A bad attribute, rank or shape, or mixed devices or dtypes."""


class OutOfRangeError(PhiError, IndexError):
    """An index that points where it may not."""


class NotFoundError(PhiError, RuntimeError):
    """No such op, device or kernel, or a required input that is None."""


class UnimplementedError(PhiError, NotImplementedError):
    """Valid arguments past a kernel's declared limits."""


class AlreadyExistsError(PhiError, RuntimeError):
    """A second registration without `override=True`."""


class UnavailableError(PhiError, RuntimeError):
    """A package or a driver is missing."""


def suggest(name: object, known: Iterable[str]) -> str:
    """A hint for the error about an unknown name: similar names, or else all known ones."""
    import difflib  # only an error needs it

    names = sorted(known)
    near = difflib.get_close_matches(str(name).lower(), names)
    return f"Did you mean {' or '.join(near)}?" if near else f"Choose from: {', '.join(names)}."
