"""Lends PyTorch's OpenMP threads to phi's CPU kernels, for as long as phi stands in for one op.

They spin for milliseconds after each of PyTorch's ops, and would take the cores from phi's own.
"""

import ctypes
import os
from collections.abc import Callable
from typing import Any

import torch

from phi.interop.torch.internals import EXTENSION_FILE
from phi.kernels.cpu.runtime.threads import LENT_TEAM, Team

# Only GNU's OpenMP, and those that imitate it, have this function.
_start = getattr(ctypes.CDLL(EXTENSION_FILE), "GOMP_parallel", 0)
_address = ctypes.cast(_start, ctypes.c_void_p).value
_team = Team(_address, torch.get_num_threads) if _address else None


def on_pytorchs_threads(run: Callable[..., Any], *arguments: Any) -> None:
    before = LENT_TEAM.set(_team)
    try:
        run(*arguments)
    finally:
        LENT_TEAM.reset(before)


def _forget() -> None:
    global _team
    _team = None


if hasattr(os, "register_at_fork"):  # OpenMP would wait for ever for the parent's threads
    os.register_at_fork(after_in_child=_forget)
