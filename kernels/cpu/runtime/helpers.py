"""The pool of helper threads. They are compiled code, so a kernel's share never waits for the GIL.

A *job* is one call, cut into shares. Each thread that takes part has a *frame* (see entry.py) with
its own arguments, whose last two are the `start` and `stop` of its current share. The caller
*leads*: it offers a *ticket* for a frame at each free helper's *seat*, and then all claim shares
until none is left. So a call never waits for a busy pool. A helper stays awake for a moment after a
job, because the next often follows, and waking it can take 100 µs.
"""

import ctypes
import functools
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi.kernels.cpu.compiler.entry import LAST_ARGUMENT, OUT_OF_BOUNDS, RESULT, frame_of
from phi.kernels.cpu.compiler.kinds import FlatArray
from phi.kernels.cpu.runtime import atomics
from phi.kernels.cpu.runtime.atomics import address_of, words_at
from phi.kernels.cpu.runtime.jit import compiled, specialise
from phi.kernels.cpu.runtime.threads import Team
from phi.kernels.keeping import keep_for_good
from phi.registry.interrupts import uninterrupted

Words = NDArray[np.int64]

PATIENCE = 2000  # pauses before a waiting thread sleeps: about 0.1 ms
NAP_MICROSECONDS = 50

# The words of a job. Share i has the units from job[BOUNDS + i] up to the next word.
NEXT_SHARE, NEXT_FRAME, TOTAL, FAILURES, SHARES, BOUNDS = range(6)
# Those of a ticket, which lets one helper take part.
JOB, FRAME, SEAT, TICKET_WORDS = range(4)
# Those of a helper's seat. The helper sleeps on its ALARM, and a leader naps on NEVER_FREE.
STATE, ALARM, NEVER_FREE = range(3)
SEAT_WORDS = 16  # so that no two share a cache line
# The state is one of these, or the address of a ticket, with TAKEN added once it is accepted.
AWAKE, ASLEEP, TAKEN = 0, 2, 1


@compiled
def take_share(job: Words, frame: Words) -> bool:
    """Returns whether to go on: there was one left, and it did not fail."""
    share = atomics.add(job, NEXT_SHARE, 1)
    if share >= job[SHARES]:
        return False
    frame[LAST_ARGUMENT + 1], frame[LAST_ARGUMENT] = job[BOUNDS + share], job[BOUNDS + share + 1]
    if not atomics.run_frame(frame):
        atomics.add(job, FAILURES, 1)
        return False
    atomics.add(job, TOTAL, frame[RESULT])
    return True


@compiled
def serve(seat: Words) -> None:
    """A helper's whole life."""
    waited = 0
    while seat.size:  # for ever, but the compiler asks for a way out
        state = atomics.read(seat, STATE)
        if state != AWAKE and atomics.replace(seat, STATE, state, state + TAKEN):
            ticket = words_at(state)
            while take_share(words_at(ticket[JOB]), words_at(ticket[FRAME])):
                pass
            atomics.replace(seat, STATE, state + TAKEN, AWAKE)
            waited = 0
        elif waited >= PATIENCE and atomics.replace(seat, STATE, AWAKE, ASLEEP):
            atomics.acquire(seat[ALARM], -1)
            waited = 0
        else:
            atomics.pause()
            waited += 1


@compiled
def offer(seat: Words, ticket: int) -> bool:
    if atomics.replace(seat, STATE, ASLEEP, ticket):
        atomics.release(seat[ALARM])
        return True
    return bool(atomics.replace(seat, STATE, AWAKE, ticket))


@compiled
def withdraw(seat: Words, ticket: int) -> None:
    """Take a ticket back, or else wait until its helper has finished."""
    waited = 0
    atomics.replace(seat, STATE, ticket, AWAKE)
    while atomics.read(seat, STATE) == ticket + TAKEN:
        if waited < 4 * PATIENCE:
            atomics.pause()
            waited += 1
        else:
            atomics.acquire(seat[NEVER_FREE], NAP_MICROSECONDS)


@compiled
def lead(job: Words, frames: Words, tickets: Words, seats: Words, handles_signals: bool) -> None:
    """The last frame is the leader's own. No helper uses the job once this has returned."""
    helpers, invited = tickets.size // TICKET_WORDS, 0
    pitch = frames.size // (helpers + 1)
    while atomics.read(job, NEXT_SHARE) < job[SHARES]:
        for number in range(seats.size):
            if invited == helpers:
                break
            at = invited * TICKET_WORDS
            tickets[at + JOB], tickets[at + SEAT] = address_of(job, 0), seats[number]
            tickets[at + FRAME] = address_of(frames, invited * pitch)
            invited += offer(words_at(seats[number]), address_of(tickets, at))
        own = words_at(address_of(frames, helpers * pitch))
        if not take_share(job, own) or (handles_signals and atomics.is_interrupted()):
            break
    atomics.add(job, NEXT_SHARE, job[SHARES])
    for at in range(0, invited * TICKET_WORDS, TICKET_WORDS):
        withdraw(words_at(tickets[at + SEAT]), address_of(tickets, at))


@compiled
def take_part(job: Words, frames: Words, count: int) -> None:
    """What each thread of a lent team does."""
    number, pitch = atomics.add(job, NEXT_FRAME, 1), frames.size // count
    while number < count and take_share(job, words_at(address_of(frames, number * pitch))):
        pass


@compiled
def lead_team(start_team: int, size: int, frame: Words) -> None:
    atomics.run_on_team(start_team, frame, size)


@compiled
def call_back(identity: int, start: int, stop: int) -> None:
    atomics.call_python(identity, start, stop)


def _python_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_new_lock = _python_function("PyThread_allocate_lock", ctypes.c_void_p)
_acquire = _python_function("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_start = _python_function("PyThread_start_new_thread", ctypes.c_long, *[ctypes.c_void_p] * 2)
_WORDS = FlatArray("int64")


def held_lock() -> int:
    """The address of a new lock."""
    _acquire(lock := _new_lock(), 0)
    return int(lock)


@functools.cache
def _kernel(function: Any, *kinds: Any) -> Callable[..., int]:
    return specialise(function, kinds)


def calling_back() -> Callable[..., int]:
    """A kernel that calls the Python function whose `id` it gets."""
    return _kernel(call_back, "int64", "int64", "int64")


class Helpers:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.seats: Words = np.empty(0, np.int64)  # their addresses
        self.growing = threading.Lock()
        self.spare: Words | None = None  # the seat of a thread that could not start

    @uninterrupted()
    def grow(self, count: int) -> None:
        """Past the system's limit no thread starts, and those that there are do more."""
        with self.growing:
            while len(self.seats) < count:
                if (seat := self.spare) is None:
                    seat = self.spare = np.zeros(SEAT_WORDS, np.int64)
                    seat[ALARM], seat[NEVER_FREE] = held_lock(), held_lock()
                frame = np.frombuffer(frame_of(_kernel(serve, _WORDS), seat), np.int64)
                if _start(int(frame[0]), frame.ctypes.data) == -1:
                    return
                keep_for_good((seat, frame))
                self.seats, self.spare = np.append(self.seats, seat.ctypes.data), None


HELPERS = Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=HELPERS.reset)


def run(
    kernel: Callable[..., int], arguments: Sequence[Sequence[Any]], bounds: Words, team: Team | None
) -> int:
    """Run each share on one of as many threads as have `arguments`, and add up the results."""
    job = np.concatenate([(0, 0, 0, 0, len(bounds) - 1), bounds])
    joined = bytearray().join([frame_of(kernel, *own, 0, 0) for own in arguments])
    frames, helpers = np.frombuffer(joined, np.int64), len(arguments) - 1
    if team and helpers < (size := team.size()):
        frame = frame_of(_kernel(take_part, _WORDS, _WORDS, "int64"), job, frames, helpers + 1)
        start = _kernel(lead_team, "int64", "int64", _WORDS)
        start(team.start, size, np.frombuffer(frame, np.int64))
    else:
        if len(HELPERS.seats) < helpers:
            HELPERS.grow(helpers)
        # Any other thread may outlive Python itself, and must then not ask it for signals.
        is_main = threading.get_ident() == threading.main_thread().ident
        tickets = np.empty(helpers * TICKET_WORDS, np.int64)
        _kernel(lead, *[_WORDS] * 4, "bool")(job, frames, tickets, HELPERS.seats, is_main)
    if job[FAILURES]:
        raise IndexError(OUT_OF_BOUNDS)
    return int(job[TOTAL])
