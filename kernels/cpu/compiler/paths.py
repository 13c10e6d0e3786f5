"""Where paths through a kernel meet: after a branch, at a loop's head, and at a function's end."""

import contextlib
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

from phi.kernels.cpu.compiler.kinds import common_kind, register_types
from phi.kernels.cpu.compiler.values import assemble, is_constant, kind_of, take_apart

Names = dict[str, Any]


class Path(NamedTuple):
    """A basic block that is still being written, and the values of the variables in it."""

    block: Any
    names: Names


def join(builder: Any, paths: Sequence[Path]) -> Names | None:
    """Continue in a block where the paths meet, and return its variables. None if there is no path.

    A variable survives only if every path sets it, and one kind can hold all its values.
    """
    if not paths:
        return None
    if len(paths) == 1:
        builder.position_at_end(paths[0].block)
        return paths[0].names
    blocks, meeting, names = [path.block for path in paths], builder.append_basic_block(), {}
    for block in blocks:
        builder.position_at_end(block)
        builder.branch(meeting)
    builder.position_at_end(meeting)
    for name in paths[0].names:
        if all(name in path.names for path in paths):
            with contextlib.suppress(TypeError):
                names[name] = _merged(builder, blocks, [path.names[name] for path in paths])
    return names


def _merged(builder: Any, blocks: Sequence[Any], things: Sequence[Any]) -> Any:
    first = things[0]
    if all(t is first or (is_constant(t) and repr(t) == repr(first)) for t in things):
        return first
    meeting = Meeting(builder, reduce(common_kind, map(kind_of, things)))
    for block, thing in zip(blocks, things, strict=True):
        meeting.arrive(builder, block, thing)
    return meeting.thing


class Meeting:
    """A value that depends on which block ran before. It is made of LLVM's phi nodes."""

    def __init__(self, builder: Any, kind: Any) -> None:
        self.kind, self.registers = kind, list(map(builder.phi, register_types(kind)))
        self.thing = assemble(kind, iter(self.registers))

    def arrive(self, builder: Any, block: Any, thing: Any) -> None:
        with builder.goto_block(block):
            codes = take_apart(builder, thing, self.kind)
        for register, code in zip(self.registers, codes, strict=True):
            register.add_incoming(code, block)
