"""No GPU driver survives a fork: a child has the driver's locks, but none of its threads."""

import os
import sys
import weakref
from collections.abc import Callable
from typing import TypeVar

from phi.kernels.keeping import keep_for_good
from phi.registry import UnavailableError

T = TypeVar("T")

_holders: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
_held_over_forks: list[object] = []


def never_freed_in_a_child(holder: T) -> T:
    """Keeps a holder of driver objects alive in a forked child, where freeing one could hang."""
    _holders[id(holder)] = holder
    return holder


class ForkWatch:
    """Knows whether a driver was started before this process was forked."""

    def __init__(self, driver: str, package: str) -> None:
        self.package = package
        self.is_started = False  # the device sets it
        self.is_lost = False
        self.is_in_doubt = False  # other code in the parent may have started the driver
        self.reason = (
            f"this process was forked after its parent had started {driver}, which does not "
            'survive a fork; start workers with multiprocessing\'s "spawn" method, or fork before '
            "the device is first used or listed"
        )
        _watches.append(self)

    def check(self) -> None:
        if self.is_lost:
            raise UnavailableError(self.reason)

    def has_lost(self, answers: Callable[[], bool]) -> bool:
        """If in doubt, it first tries whether the driver still `answers`."""
        if self.is_in_doubt and not self.is_lost:
            self.is_lost, self.is_in_doubt = not answers(), False
            if self.is_lost:  # this child may have made objects of the driver since the fork
                keep_for_good(list(_holders.values()))
        return self.is_lost

    def settle(self, answers: Callable[[], bool]) -> None:
        """Like `check`, for the moment before the driver is used."""
        self.has_lost(answers)
        self.check()
        self.is_started = True


_watches: list[ForkWatch] = []


def _hold() -> None:
    """References the holders before the fork, since other hooks empty the child's caches."""
    _held_over_forks.append([reference() for reference in _holders.valuerefs()])


def _enter_child() -> None:
    if any(watch.is_started for watch in _watches):
        keep_for_good(_held_over_forks.copy())
    _held_over_forks.clear()
    for watch in _watches:
        watch.is_lost |= watch.is_started
        watch.is_in_doubt = watch.package in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_hold, after_in_parent=_held_over_forks.pop, after_in_child=_enter_child
    )
