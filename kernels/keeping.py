"""Keeps objects alive that must never be freed."""

import ctypes


def keep_for_good(thing: object) -> None:
    """It outlives even Python's teardown, which would empty a global list."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
