"""Translates a kernel's Python to LLVM's IR, in one walk over its syntax.

The walk runs what is constant and writes code for the rest. So a branch that the constants rule
out is never read, and a call of another kernel function is replaced by its body.
"""

import ast
import builtins
import contextlib
import functools
import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from phi.kernels.cpu.compiler import arithmetic, elements
from phi.kernels.cpu.compiler.instructions import keep_rolled
from phi.kernels.cpu.compiler.kinds import common_kind
from phi.kernels.cpu.compiler.paths import Meeting, Names, Path, join
from phi.kernels.cpu.compiler.values import Value, is_constant, kind_of

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

names_read: set[str] = set()  # the global names that any kernel function reads
_functions: set[Callable[..., Any]] = set()
_intrinsics: set[Callable[..., Any]] = set()
_RESULT, _COUNTER = "the result", "the counter"  # names that no variable can have
_MOST_UNROLLED = 16  # turns
_FAULTS = TypeError, ValueError, NameError, LookupError, AttributeError, ArithmeticError


class TranslationError(Exception):
    """A kernel's source has a fault, or uses a part of Python that kernels lack."""


def compiled(function: FunctionT) -> FunctionT:
    """Mark a function as kernel code."""
    _functions.add(function)
    names_read.update(function.__code__.co_names)
    return function


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that writes LLVM's IR for each call of it. It gets the builder first."""
    _intrinsics.add(function)
    return function


def keep_loops_rolled() -> None:
    """Call this in a function with short loops, where LLVM's unrolling costs more than it saves."""


def compile_for_size() -> None:
    """Call this in a kernel with many nested short loops, to cut the code that sets each one up."""


def translate(builder: Any, function: Any, constants: Mapping[str, Any], *arguments: Any) -> Any:
    """Write the code of a call, and return its result."""
    return _Call(builder, constants, (function,)).run(arguments)


@functools.cache
def _syntax(function: Any) -> Any:
    lines, first = inspect.getsourcelines(function)
    return ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first - 1).body[0]


@functools.cache
def _assigned(loop: ast.AST) -> list[str]:
    names = (node for node in ast.walk(loop) if isinstance(node, ast.Name))
    return sorted({name.id for name in names if isinstance(name.ctx, ast.Store)})


class _Range(NamedTuple):
    start: Any
    stop: Any
    step: Any = 1


@dataclass
class _Turn:
    """The paths out of one iteration of a loop: `onward` to the next, and `out` by a break."""

    onward: list[Path] = field(default_factory=list)
    out: list[Path] = field(default_factory=list)


class _Call:
    """Translates one call. `callers` is the stack of kernel functions, with this one last."""

    def __init__(self, builder: Any, constants: Mapping[str, Any], callers: tuple[Any, ...]):
        self.builder, self.constants = builder, constants
        self.callers, self.function = callers, callers[-1]
        self.names: Names = {}
        self.is_reached = True  # false after a return, a break or a continue
        self.returns: list[Path] = []
        self.turns: list[_Turn] = []
        self.keeps_rolled = False

    def run(self, arguments: Sequence[Any]) -> Any:
        syntax = _syntax(self.function)
        if len(parameters := [each.arg for each in syntax.args.args]) != len(arguments):
            raise TypeError(
                f"{syntax.name} takes {len(parameters)} arguments, got {len(arguments)}"
            )
        self.names = dict(zip(parameters, arguments, strict=True))
        self.block(syntax.body)
        self.leave(self.returns, {_RESULT: None})
        return self.result(self.returns)

    # Paths

    def leave(self, paths: list[Path], names: Names | None = None) -> None:
        if self.is_reached:
            paths.append(Path(self.builder.block, self.names if names is None else names))
        self.is_reached = False

    def resume(self, paths: Sequence[Path]) -> None:
        names = join(self.builder, paths)
        self.names, self.is_reached = names or {}, names is not None

    def result(self, paths: Sequence[Path]) -> Any:
        if _RESULT not in (names := join(self.builder, paths) or {}):
            kinds = " and ".join(str(kind_of(path.names[_RESULT])) for path in paths)
            raise TypeError(f"no kind holds {kinds}")
        return names[_RESULT]

    def fork(self, condition: Any) -> list[Path | None]:
        """The paths on which a condition holds and fails. One that a constant rules out is None."""
        condition = arithmetic.truth(self.builder, condition)
        if isinstance(condition, bool):
            here = Path(self.builder.block, self.names)
            return [here, None] if condition else [None, here]
        blocks = self.builder.append_basic_block(), self.builder.append_basic_block()
        self.builder.cbranch(condition.code, *blocks)
        return [Path(block, self.names.copy()) for block in blocks]

    def either(self, condition: Any, *options: Callable[[], Any]) -> Any:
        """The first option's result if the condition holds, and else the second's."""
        names, ends = self.names, []
        for path, option in zip(self.fork(condition), options, strict=True):
            if path:
                self.resume([path])
                outcome = option()
                ends.append(Path(self.builder.block, {_RESULT: outcome}))
        self.names = names
        return self.result(ends)

    # Statements

    def block(self, statements: Iterable[ast.stmt]) -> None:
        for node in statements:
            if not self.is_reached:
                return
            try:
                self.statement(node)
            except _FAULTS as error:
                place = f"{self.function.__code__.co_filename}, line {node.lineno}"
                raise TranslationError(f"{place}: {error}") from error

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self.evaluate(value)
            case ast.Assign(targets, value):
                thing = self.evaluate(value)
                for target in targets:
                    self.assign(target, thing)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.assign(target, self.evaluate(value))
            case ast.AugAssign(target, op, value):
                self.assign(target, self.evaluate(ast.BinOp(target, op, value)))
            case ast.If(test, body, orelse):
                ends: list[Path] = []
                for path, arm in zip(self.fork(self.evaluate(test)), (body, orelse), strict=True):
                    self.resume([path] if path else [])
                    self.block(arm)
                    self.leave(ends)
                self.resume(ends)
            case ast.For(orelse=[]):
                self.for_loop(node)
            case ast.While(test, orelse=[]):
                self.loop(node, lambda: self.evaluate(test))
            case ast.Return(result):
                self.leave(self.returns, {_RESULT: result and self.evaluate(result)})
            case ast.Continue():
                self.leave(self.turns[-1].onward)
            case ast.Break():
                self.leave(self.turns[-1].out)
            case ast.Pass():
                pass
            case _:
                raise TypeError(f"a kernel cannot have this {type(node).__name__} statement")

    def assign(self, target: ast.expr, thing: Any) -> None:
        match target:
            case ast.Name(name):
                self.names[name] = thing
            case ast.Tuple(parts):
                for part, item in zip(parts, thing, strict=True):
                    self.assign(part, item)
            case ast.Subscript(array, index):
                place = elements.element(self.builder, self.evaluate(array), self.evaluate(index))
                elements.write(self.builder, *place, thing)
            case ast.Attribute(record, name):
                place = elements.field(self.builder, self.evaluate(record), name)
                elements.write(self.builder, *place, thing)
            case _:
                raise TypeError(f"a kernel cannot assign to {ast.unparse(target)}")

    # Loops

    def for_loop(self, node: ast.For) -> None:
        if not isinstance(items := self.evaluate(node.iter), _Range):
            return self.unrolled(node, items)
        is_for_size = "optsize" in self.builder.function.attributes  # so LLVM unrolls nothing
        most = _MOST_UNROLLED if is_for_size and not self.keeps_rolled else 1
        if is_constant(items) and len(range(*items)) <= most:
            return self.unrolled(node, range(*items))
        start, stop, step = items
        builder = self.builder

        def goes_on() -> Any:
            rises = arithmetic.compare(builder, ast.Gt, step, 0)
            below, above = (
                functools.partial(arithmetic.compare, builder, op, self.names[_COUNTER], stop)
                for op in (ast.Lt, ast.Gt)
            )
            return self.either(rises, below, above)

        outer = self.names.get(_COUNTER)
        kind = "uint64" if kind_of(stop) == "uint64" else "int64"
        start, stop = (Value(kind, elements.position_of(builder, end)) for end in (start, stop))
        self.names[_COUNTER] = start
        self.loop(node, goes_on, step)
        self.names[_COUNTER] = outer

    def unrolled(self, node: ast.For, items: Iterable[Any]) -> None:
        out: list[Path] = []
        for item in items:
            self.assign(node.target, item)
            out += self.turn(node.body)
        self.leave(out)
        self.resume(out)

    def turn(self, body: list[ast.stmt]) -> list[Path]:
        """Write a loop's body, and go on after it. Returns the paths that break out."""
        self.turns.append(turn := _Turn())
        self.block(body)
        self.leave(self.turns.pop().onward)
        self.resume(turn.onward)
        return turn.out

    def loop(self, node: ast.For | ast.While, goes_on: Callable[[], Any], step: Any = None) -> None:
        """Write a loop. If its body widens a variable's kind, write it again with that kind."""
        builder, entry, before = self.builder, self.builder.block, self.names
        changing = _assigned(node) + [_COUNTER] * (step is not None)
        kinds = {name: kind_of(before[name]) for name in changing if name in before}
        blocks, returns = len(builder.function.blocks), len(self.returns)
        while True:
            builder.position_at_end(head := builder.append_basic_block())
            carried = {name: Meeting(builder, kind) for name, kind in kinds.items()}
            self.names = {name: thing for name, thing in before.items() if name not in changing}
            self.names |= {name: meeting.thing for name, meeting in carried.items()}
            inside, finished = self.fork(goes_on())
            self.resume([inside] if inside else [])
            if isinstance(node, ast.For):
                self.assign(node.target, counter := carried[_COUNTER].thing)
            out = self.turn(node.body) + ([finished] if finished else [])
            if not self.is_reached or (wider := self.widened(kinds)) == kinds:
                break
            kinds = wider
            del builder.function.blocks[blocks:], self.returns[returns:]
        arrivals = [Path(entry, before)]
        if self.is_reached and isinstance(node, ast.For):
            self.names[_COUNTER] = arithmetic.binary(builder, ast.Add, counter, step)
        self.leave(arrivals)
        for block, names in arrivals:
            builder.position_at_end(block)
            for name, meeting in carried.items():
                meeting.arrive(builder, block, names[name])
            jump = builder.branch(head)
            if self.keeps_rolled and block is not entry:
                keep_rolled(jump)
        self.resume(out)

    def widened(self, kinds: Mapping[str, Any]) -> dict[str, Any]:
        """Widen each kind to hold its variable after the body too. If none can, drop the name."""
        wider = {}
        for name, kind in kinds.items():
            with contextlib.suppress(TypeError, KeyError):
                wider[name] = common_kind(kind, kind_of(self.names[name]))
        return wider

    # Expressions

    def evaluate(self, node: ast.expr) -> Any:
        builder = self.builder
        match node:
            case ast.Name(name):
                return self.look_up(name)
            case ast.Constant(value):
                return value
            case ast.Attribute(owner, name):
                return elements.attribute(builder, self.evaluate(owner), name)
            case ast.BinOp(left, op, right):
                return arithmetic.binary(builder, type(op), *self.items([left, right]))
            case ast.Call(function, arguments, []):
                return self.call(self.evaluate(function), self.items(arguments))
            case ast.Tuple(items):
                return self.items(items)
            case ast.Subscript(sequence, index):
                return elements.subscript(builder, *self.items([sequence, index]))
            case ast.UnaryOp(sign, operand):
                return arithmetic.unary(builder, type(sign), self.evaluate(operand))
            case ast.Compare(left, ops, others):
                return self.chain(self.evaluate(left), ops, others)
            case ast.IfExp(test, body, orelse):
                options = (functools.partial(self.evaluate, each) for each in (body, orelse))
                return self.either(self.evaluate(test), *options)
            case ast.BoolOp(_, [only]):
                return self.evaluate(only)
            case ast.BoolOp(word, [left, *others]):
                rest = functools.partial(self.evaluate, ast.BoolOp(word, others))
                return self.short_circuit(self.evaluate(left), rest, isinstance(word, ast.Or))
        raise TypeError(f"a kernel cannot have {ast.unparse(node)}")

    def short_circuit(self, first: Any, rest: Callable[[], Any], is_or: bool) -> Any:
        settled = is_or if isinstance(first, Value) and first.kind == "bool" else first
        return self.either(first, *[rest, lambda: settled][:: -1 if is_or else 1])

    def chain(self, left: Any, ops: list[ast.cmpop], others: list[ast.expr]) -> Any:
        right = self.evaluate(others[0])
        holds = arithmetic.compare(self.builder, type(ops[0]), left, right)
        if len(ops) == 1:
            return holds
        return self.short_circuit(holds, lambda: self.chain(right, ops[1:], others[1:]), False)

    def items(self, nodes: Iterable[ast.expr]) -> tuple[Any, ...]:
        items: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self.evaluate(node.value)
            else:
                items.append(self.evaluate(node))
        return tuple(items)

    def look_up(self, name: str) -> Any:
        is_local = name in self.function.__code__.co_varnames
        outside = self.constants, self.function.__globals__, vars(builtins)
        for scope in [self.names] if is_local else outside:
            if name in scope:
                return scope[name]
        raise NameError(f"{name} is not set on every path to here, or no one kind holds it")

    def call(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        if function in _intrinsics:
            return function(self.builder, *arguments)
        if function in self.callers:
            raise TypeError("a kernel function cannot call itself")
        if function in _functions:
            return _Call(self.builder, self.constants, (*self.callers, function)).run(arguments)
        if function is keep_loops_rolled:
            self.keeps_rolled = True
            return None
        if function is compile_for_size:
            self.builder.function.attributes.add("optsize")
            return None
        if function is range:
            return _Range(0, *arguments) if len(arguments) == 1 else _Range(*arguments)
        if function in arithmetic.FUNCTIONS:
            if is_constant(arguments):
                return function(*arguments)
            return arithmetic.FUNCTIONS[function](self.builder, *arguments)
        if isinstance(function, type) and issubclass(function, tuple):
            return function(*arguments)
        if isinstance(function, type) and issubclass(function, np.generic):
            return arithmetic.converted(np.dtype(function).name, self.builder, *arguments)
        raise TypeError(f"a kernel cannot call {getattr(function, '__name__', function)}")
