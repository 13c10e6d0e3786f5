"""Loading of the packages that add to the registry through the `phi.plugins` entry points."""

import os
import threading
import warnings

from . import table
from .interrupts import uninterrupted

_lock = threading.RLock()  # re-entrant, because a plug-in may look things up while it loads
_started = False

if hasattr(os, "register_at_fork"):  # a child forked in mid-load would never get the lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def load_plugins() -> None:
    """Load each plug-in, once. An entry point is a module to import or a function to call."""
    with _lock:
        if not _started:
            _load()


@uninterrupted()  # Ctrl-C would leave one plug-in half registered, and the rest never loaded
def _load() -> None:
    global _started
    _started = True
    # Imported here because it would take a third of the time allowed for `import phi`.
    from importlib.metadata import entry_points

    failures, restate_overrides = [], table.take_early_overrides()
    for entry in entry_points(group="phi.plugins"):
        undo = table.savepoint()
        try:
            loaded = entry.load()
            if callable(loaded):
                loaded()
        except (Exception, SystemExit) as error:
            undo()
            failures.append(f"phi plug-in {entry.name!r} failed and is left out: {error!r}")
    restate_overrides()
    # Warn last: where warnings are errors, the other plug-ins have loaded all the same.
    for failure in failures:
        warnings.warn(failure, RuntimeWarning, stacklevel=4)
