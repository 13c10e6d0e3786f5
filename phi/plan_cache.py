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
        self._total = 0
        self._changing = threading.Lock()

    def add(self, key: Hashable, entry: T, plan: Plan | None) -> None:
        # Capped, so that a few plans with large tables, in turn, do not push each other out.
        weight = min(1 + (plan.table_bytes if plan else 0) // ENTRY_BYTES, CACHE_SIZE // 8)
        if not self._changing.acquire(blocking=False):  # to skip an entry only costs time
            return
        try:
            self._total += weight - self._weights.get(key, 0)
            self.entries[key], self._weights[key] = entry, weight
            while self._total > CACHE_SIZE:
                oldest = next(iter(self._weights))
                self._total -= self._weights.pop(oldest)
                del self.entries[oldest]
        finally:
            self._changing.release()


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
