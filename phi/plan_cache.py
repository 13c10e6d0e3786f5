"""A bounded cache of what was prepared for a call. A change to the registry empties it."""

import os
import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from phi.registry import Plan, table

CACHE_SIZE = 1024
ENTRY_BYTES = 256 << 10  # a plan with large tables counts as one entry for each of these

T = TypeVar("T")


class Generation(Generic[T]):
    """The entries made under one state of the registry. The oldest go first."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, T] = {}
        self._weights: dict[Hashable, int] = {}
        self._changing = threading.Lock()

    def add(self, key: Hashable, entry: T, plan: Plan | None) -> None:
        # Capped, so that a few plans with large tables, in turn, do not push each other out.
        weight = min(1 + (plan.table_bytes if plan else 0) // ENTRY_BYTES, CACHE_SIZE // 8)
        if self._changing.locked():  # to skip an entry only costs time
            return
        with self._changing:  # an entry always has a weight, wherever Ctrl-C strikes
            self._weights[key] = weight
            self.entries[key] = entry
            excess = sum(self._weights.values()) - CACHE_SIZE
            while excess > 0:
                self.entries.pop(oldest := next(iter(self._weights)), None)
                excess -= self._weights.pop(oldest)


class PlanCache(Generic[T]):
    """Take `current` before preparing an entry. If the registry changes meanwhile, the entry then
    goes into a generation that nobody reads.
    """

    def __init__(self) -> None:
        self._forget()
        table.listeners.append(self._forget)
        if hasattr(os, "register_at_fork"):  # a child could inherit the lock, held
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self.current: Generation[T] = Generation()
