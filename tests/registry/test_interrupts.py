import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from phi.registry.interrupts import uninterrupted


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_handled_once_the_outermost_guard_is_left(number):
    before, steps = signal.signal(number, signal.default_int_handler), []

    @uninterrupted()
    def work():
        with uninterrupted():
            signal.raise_signal(number)
            steps.append("inner")
        steps.append("outer")

    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        after = signal.signal(number, before)
    assert steps == ["inner", "outer"]
    assert after is signal.default_int_handler


def test_any_thread_may_use_the_guard():
    with ThreadPoolExecutor(1) as other:
        assert other.submit(uninterrupted()(abs), -3).result() == 3
