"""Small pieces of LLVM's IR. A `builder` writes instructions, and `code` is the result of one."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir

BIT, BYTE, I32, I64 = map(ir.IntType, (1, 8, 32, 64))
ADDRESS, VOID = BYTE.as_pointer(), ir.VoidType()


def call_named(builder: Any, symbol: str, result: Any, *operands: Any) -> Any:
    """Call a function of LLVM's, of Python's or of the C library's."""
    module, signature = builder.module, ir.FunctionType(result, [each.type for each in operands])
    function = module.globals.get(symbol) or ir.Function(module, signature, symbol)
    return builder.call(function, operands)


def call_llvm(builder: Any, name: str, *operands: Any) -> Any:
    """Call one of LLVM's functions that take and give numbers or vectors of one type."""
    result = operands[0].type
    lanes = f"v{result.count}" if isinstance(result, ir.VectorType) else ""
    element = getattr(result, "element", result).intrinsic_name
    return call_named(builder, f"llvm.{name}.{lanes}{element}", result, *operands)


def convert(builder: Any, code: Any, target: Any, signed: bool = True) -> Any:
    """Convert a number or each lane, as C does. `signed` says how to read or make an integer."""
    if code.type == target:
        return code
    old, new = (getattr(each, "element", each) for each in (code.type, target))
    if isinstance(old, ir.IntType) and isinstance(new, ir.IntType):
        extend = builder.sext if signed else builder.zext
        return (extend if new.width > old.width else builder.trunc)(code, target)
    if isinstance(old, ir.IntType):
        return (builder.sitofp if signed else builder.uitofp)(code, target)
    if isinstance(new, ir.IntType):
        return (builder.fptosi if signed else builder.fptoui)(code, target)
    return (builder.fpext if new == ir.DoubleType() else builder.fptrunc)(code, target)


def shuffle(builder: Any, vector: Any, picks: Sequence[int], other: Any = None) -> Any:
    """Pick lanes by number. The lanes of `other` are numbered after those of `vector`."""
    lanes = ir.VectorType(I32, len(picks))(list(picks))
    return builder.shuffle_vector(vector, vector if other is None else other, lanes)


def on_stack(builder: Any, element: Any, count: int = 1) -> Any:
    """The address of stack space for `count` elements. It is reserved once, even in a loop."""
    with builder.goto_entry_block():
        return builder.alloca(element, count)


@contextlib.contextmanager
def counting(builder: Any, stop: Any) -> Iterator[Any]:
    """Code written inside the block runs once for each number in `range(stop)`."""
    origin = builder.block
    head, body, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    (number := builder.phi(I64)).add_incoming(I64(0), origin)
    builder.cbranch(builder.icmp_signed("<", number, stop), body, end)
    builder.position_at_end(body)
    yield number
    number.add_incoming(builder.add(number, I64(1), flags=["nsw"]), builder.block)
    builder.branch(head)
    builder.position_at_end(end)


def keep_rolled(jump: Any) -> None:
    """Tell LLVM neither to unroll nor to vectorise the loop that this jump closes."""
    module = jump.module
    hints = ["llvm.loop.unroll.disable"], ["llvm.loop.vectorize.enable", BIT(0)]
    node = ir.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = node, *map(module.add_metadata, hints)  # a loop's node must list itself
    jump.set_metadata("llvm.loop", node)
