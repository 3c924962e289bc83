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
from ipgen.lang.numbers.arrays import SizedArray
from ipgen.lang.numbers.fixed_point import FixedPoint
from ipgen.lang.numbers.types import Sized
from ipgen.lang.state import Register, State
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
            elif isinstance(element := element_of(annotation_of(self, name)), Sized):
                bound.arguments[name] = _sized_array(name, value, element)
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


def element_of(annotation: Any) -> Any:
    """The `T` of `Array[T]`, which NumPy spells `ndarray[shape, dtype[T]]`."""
    arguments = typing.get_args(annotation := _bare(annotation))
    if typing.get_origin(annotation) is not np.ndarray or len(arguments) != 2:
        return None
    arguments = typing.get_args(arguments[1])
    return arguments[0] if len(arguments) == 1 else None


def _bare(annotation: Any) -> Any:
    return typing.get_args(annotation)[0] if typing.get_origin(annotation) is Annotated else annotation


def _number_type(annotation: Any) -> type | None:
    kind = _bare(annotation)
    is_number = isinstance(kind, Sized) or (isinstance(kind, type) and issubclass(kind, bool | complex | np.generic))
    return kind if is_number else None


def _sized_array(name: str, array: Any, element: Sized) -> SizedArray:
    if isinstance(array, State | Register):
        array = array[:]
    if not isinstance(array, SizedArray) and getattr(array, "dtype", None) == element.storage:
        return SizedArray(array, element)
    if isinstance(array, SizedArray) and array.type is element:
        return array
    raise TypeError(f"`{name}` takes the raw values of {element}, in an array of {element.storage}; see `encode`")


def _converted(value: Any, annotation: Any) -> Any:
    if several := results_of(annotation):
        return tuple(_converted(*pair) for pair in zip(value, several, strict=True))
    if isinstance(annotation, np.dtype):
        return np.array([value], annotation)[0]
    if (kind := _number_type(annotation)) is None:
        return value
    if isinstance(kind, Sized):
        return kind(value)
    if isinstance(value, FixedPoint) and issubclass(kind, np.integer):
        value = int(value)
    if isinstance(value, int) and issubclass(kind, np.integer):
        value = np.uint64(value % 2**64)
    return kind(value) if kind in (bool, complex) else np.asarray(value).astype(kind)[()]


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
