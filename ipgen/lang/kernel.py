"""The `@kernel` decorator."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any, overload

import numpy as np

from ipgen.errors import CompileError, LaunchError, Span
from ipgen.lang.annotations import Annotations, bare_signature
from ipgen.lang.item import Item
from ipgen.limits import MAX_GROUP_SIZE

OPERATOR_KINDS = ("mul", "div", "mod", "fadd", "fmul", "fdiv", "fsqrt", "floor", "ceil", "convert")
OPERATOR_KINDS += ("exp", "exp2", "expm1", "sinh", "cosh", "log", "log2", "log10", "log1p", "pow", "tanh", "erf")
OPERATOR_KINDS += ("angle", "sin", "tan", "asin", "acos", "atan", "atan2", "hypot", "rsqrt", "cbrt", "fmod")


class Kernel:
    """A Python function that ipgen can build. `__wrapped__` is the function itself."""

    __wrapped__: Any
    __name__: str

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        may_alias: bool,
        reassociate: bool,
        autorun: bool,
        max_group_size: int,
        max_operators: Mapping[str, int] | None = None,
    ) -> None:
        if not inspect.isfunction(function):
            raise CompileError(f"{function!r} is not a Python function", help="put `@kernel` directly above a `def`")
        if not isinstance(max_group_size, int | np.integer) or not 1 <= max_group_size <= MAX_GROUP_SIZE:
            raise CompileError(f"`max_group_size` must be from 1 to {MAX_GROUP_SIZE}, not {max_group_size!r}")
        functools.update_wrapper(self, function)
        self.may_alias = may_alias
        self.reassociate = reassociate
        self.autorun = autorun
        self.max_group_size = int(max_group_size)
        self._max_operators = _checked_limits({} if max_operators is None else max_operators, function)
        self._annotations = Annotations(function)

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}>"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Run it as Python, with the scalars and the result converted to their annotations."""
        signature = bare_signature(self.__wrapped__)
        if any(annotation_of(self, name) is Item for name in signature.parameters):
            raise LaunchError(f"`{self.__name__}` is an ND-range kernel: submit it to a Queue with a `global_size`")
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            if kind := scalar_annotation(self, name):
                bound.arguments[name] = kind(value)
            elif isinstance(record := annotation_of(self, name), np.dtype):
                bound.arguments[name] = _converted(value, record)
        with np.errstate(all="ignore"):
            result = self.__wrapped__(*bound.args, **bound.kwargs)
            return None if result is None else _converted(result, annotation_of(self, "return"))


def _checked_limits(limits: object, function: Any) -> tuple[tuple[str, int], ...]:
    span = Span(function.__code__.co_filename, function.__code__.co_firstlineno)
    if not isinstance(limits, Mapping):
        raise CompileError(f"`max_operators` must be a dict, not {limits!r}", span, 'write max_operators={"fmul": 2}')
    for name, most in limits.items():
        if name not in OPERATOR_KINDS:
            raise CompileError(f"{name!r} is not a kind of operator", span, f"use one of {', '.join(OPERATOR_KINDS)}")
        if not isinstance(most, int | np.integer) or isinstance(most, bool) or most < 1:
            raise CompileError(f"the limit on {name!r} must be a whole number from 1 up, not {most!r}", span)
    return tuple((name, int(most)) for name, most in limits.items())


def annotation_of(kernel: Kernel, name: str, span: Span | None = None) -> Any:
    """The annotation of a parameter or of "return", which stands at `span`."""
    try:
        return kernel._annotations[name]
    except Exception as error:  # an annotation is the user's code
        code = kernel.__wrapped__.__code__
        where = span or Span(code.co_filename, code.co_firstlineno)
        raise CompileError(f"the annotation cannot be read: {error}", where, "define or import its names") from None


def scalar_annotation(kernel: Kernel, name: str) -> type | None:
    return _number_type(annotation_of(kernel, name))


def results_of(annotation: Any) -> tuple[Any, ...]:
    """The members' annotations, if it is that of a tuple."""
    return typing.get_args(annotation) if typing.get_origin(annotation) is tuple else ()


def _number_type(annotation: Any) -> type | None:
    if typing.get_origin(annotation) is Annotated:
        annotation = typing.get_args(annotation)[0]
    return annotation if isinstance(annotation, type) and issubclass(annotation, bool | np.generic) else None


def _converted(value: Any, annotation: Any) -> Any:
    if several := results_of(annotation):
        return tuple(_converted(*pair) for pair in zip(value, several, strict=True))
    if isinstance(annotation, np.dtype):
        return np.array([value], annotation)[0]
    if (kind := _number_type(annotation)) is None:
        return value
    if isinstance(value, int) and issubclass(kind, np.integer):
        value = np.uint64(value % 2**64)
    return bool(value) if kind is bool else np.asarray(value).astype(kind)[()]


@overload
def kernel(function: Callable[..., Any], /) -> Kernel: ...
@overload
def kernel(
    *,
    may_alias: bool = False,
    reassociate: bool = False,
    autorun: bool = False,
    max_group_size: int = 256,
    max_operators: Mapping[str, int] | None = None,
) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    may_alias: bool = False,
    reassociate: bool = False,
    autorun: bool = False,
    max_group_size: int = 256,
    max_operators: Mapping[str, int] | None = None,
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Mark a function as a kernel. `max_operators` bounds its hardware by kind, as in `{"fmul": 2}`."""
    wrap = functools.partial(
        Kernel,
        may_alias=may_alias,
        reassociate=reassociate,
        autorun=autorun,
        max_group_size=max_group_size,
        max_operators=max_operators,
    )
    return wrap if function is None else wrap(function)
