"""Finds the private names of other packages, which may be gone in any new version."""

from typing import Any

from phi.registry import UnavailableError


def private(name: str, tested: str) -> Any:
    """The object called "module:attribute". `tested` names the versions known to have it."""
    import pkgutil

    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise UnavailableError(
            f"phi needs {name}, which is missing ({error}); it is tested with {tested}"
        ) from None
