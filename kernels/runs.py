"""Lets a kernel check its index while it writes, where that is safe, and so read it only once."""

import functools
from typing import Any

from phi.registry.records import Run


def with_new(work: Run) -> Run:
    """Make a kernel's `run` and `run.into_new` from a function whose last argument is `is_new`.

    `is_new` is true if the results were allocated for this call. Nobody sees them after an error,
    so `work` may raise after it has written. Otherwise it must raise before it writes.
    """
    run: Any = functools.partial(work, is_new=False)
    run.into_new = functools.partial(work, is_new=True)
    return run  # type: ignore[no-any-return]
