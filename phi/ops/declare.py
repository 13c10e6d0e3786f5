"""Turns a planner into a registered op and its typed function."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from phi.dispatch import call_with
from phi.registry import Plan, register_op, table
from phi.registry.records import Op
from phi.resolve import takes_wanted

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def operator(
    template: FunctionT, defaults: Mapping[str, Any] | None = None, /, **facts: Any
) -> Callable[[Callable[..., Plan]], FunctionT]:
    """Register the decorated planner under its own name, and return the function users call.

    `template` lends its signature, which type checkers see, so that a family writes it once for
    all ranks. `defaults` replaces some of its defaults. The `facts` are those of `register_op`.
    """
    signature = inspect.signature(template)
    parameters = [
        parameter.replace(default=(defaults or {}).get(name, parameter.default))
        for name, parameter in signature.parameters.items()
    ]

    def decorate(planner: Any) -> FunctionT:
        planned = [p for p in parameters if p.name not in ("out", "wanted")]
        planner.__signature__ = inspect.Signature(planned)
        register_op(planner.__name__, **facts)(planner)
        function = _function(table.ops[planner.__name__], signature.replace(parameters=parameters))
        function.__annotations__ = template.__annotations__
        return cast(FunctionT, function)

    return decorate


def typed_function(op: Op) -> Callable[..., Any]:
    """The function of any op, with its planner's signature and docstring."""
    return _function(op, signature_with(op, "out"))


def signature_with(op: Op, *keywords: str) -> inspect.Signature:
    """The op's parameters with no annotations, then `wanted` if it takes that, then these."""
    bare = [p.replace(annotation=p.empty) for p in op.signature.parameters.values()]
    keywords = ("wanted", *keywords) if takes_wanted(op) else keywords
    added = [inspect.Parameter(k, inspect.Parameter.KEYWORD_ONLY, default=None) for k in keywords]
    return inspect.Signature(sorted(bare + added, key=lambda parameter: parameter.kind))


def _function(op: Op, signature: inspect.Signature) -> Callable[..., Any]:
    name = op.name

    @functools.wraps(op.planner)
    def function(*args: Any, out: Any = None, **attributes: Any) -> Any:
        return call_with(name, args, attributes, out)

    function.__name__, function.__dict__["__signature__"] = name, signature
    return function
