"""Holds Ctrl-C back where it would do lasting harm: a half-imported package stays broken."""

import contextlib
import signal
from collections.abc import Iterator
from types import FrameType


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Delay each signal that has a Python handler until the block ends."""
    found = {number: signal.getsignal(number) for number in map(int, signal.valid_signals())}
    handlers = {number: handler for number, handler in found.items() if callable(handler)}
    with contextlib.ExitStack() as arrived, contextlib.ExitStack() as replaced:

        def put_off(number: int, frame: FrameType | None) -> None:
            arrived.callback(handlers[number], number, frame)

        with contextlib.suppress(ValueError):  # not the main thread, so no handler runs in it
            for number in handlers:
                replaced.callback(signal.signal, number, signal.signal(number, put_off))
        yield
