"""Turns a planner into a registered op and its typed function."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from phi.dispatch import call_with
from phi.registry import Plan, register_op

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def operator(
    template: FunctionT,
    *,
    outputs: tuple[str, ...] = ("y",),
    grad: str | None = None,
    **defaults: Any,
) -> Callable[[Callable[..., Plan]], FunctionT]:
    """Register the decorated planner under its own name, and return the function users call.

    `template` lends its signature, so that a family writes it once for all ranks. `defaults`
    replaces those of its defaults that depend on the rank.
    """
    signature = inspect.signature(template)
    parameters = [
        parameter.replace(default=defaults.get(name, parameter.default))
        for name, parameter in signature.parameters.items()
    ]

    def decorate(planner: Any) -> FunctionT:
        name = planner.__name__
        planner.__signature__ = inspect.Signature([p for p in parameters if p.name != "out"])
        register_op(name, outputs=outputs, grad=grad)(planner)

        @functools.wraps(planner)
        def function(*args: Any, out: Any = None, **attributes: Any) -> Any:
            return call_with(name, args, attributes, out)

        function.__dict__["__signature__"] = signature.replace(parameters=parameters)
        function.__annotations__ = template.__annotations__
        return cast(FunctionT, function)

    return decorate
