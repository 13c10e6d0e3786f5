"""Says what to install when a package that one feature needs is missing or too old."""

import contextlib
from collections.abc import Iterator

from .errors import UnavailableError


class MissingPackageError(UnavailableError, ModuleNotFoundError):
    """Also a ModuleNotFoundError, so that a caller's `except ImportError` still works."""


@contextlib.contextmanager
def imports_for(feature: str, extra: str | None = None) -> Iterator[None]:
    """Turn an ImportError in the block into an error that says what to install for `feature`.

    `extra` is the pip extra that has the packages. None means that phi itself depends on them.
    """
    try:
        yield
    except ImportError as error:
        what, target = (f"the extra {extra}", f'".[{extra}]"') if extra else ("phi's packages", ".")
        explained = MissingPackageError(
            f"{feature} lacks a package ({error}); "
            f"install {what}: run `pip install {target}` in phi's folder"
        )
        explained.name = error.name
        raise explained from error
