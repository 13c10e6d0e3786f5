"""Runs that check an index as they go, where that is safe, and so read it only once."""

import functools
from typing import Any

from phi.registry.records import Run


def with_new(work: Run) -> Run:
    """The run of work whose last argument is `is_new`.

    That is true where the results were made for this call, so that nobody sees them if it raises.
    Otherwise the work must raise before it writes.
    """
    run: Any = functools.partial(work, is_new=False)
    run.into_new = functools.partial(work, is_new=True)
    return run  # type: ignore[no-any-return]
