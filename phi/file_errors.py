"""Saying which file a failure belongs to."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from phi.registry import InvalidArgumentError, PhiError


@contextlib.contextmanager
def blaming(action: str, path: Path) -> Iterator[None]:
    """Turn another library's error in the block into "cannot <action> <path>: <reason>"."""
    try:
        yield
    except PhiError:
        raise
    except Exception as error:  # on damaged data, decoders raise errors of every class
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        line = " ".join(reason.split())
        raise InvalidArgumentError(f"cannot {action} {str(path)!r}: {line}") from None
