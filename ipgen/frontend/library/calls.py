"""Attributes and calls: decides whether Python runs a function, the frontend traces it, or it is inlined."""

from __future__ import annotations

import functools
import inspect
import operator
import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from types import FunctionType, MethodType

import numpy as np

from ipgen.errors import CompileError
from ipgen.frontend.arrays import bulk, lazy, sequences, views
from ipgen.frontend.arrays.views import Shape
from ipgen.frontend.branches.dispatch import apply
from ipgen.frontend.branches.if_conversion import for_each
from ipgen.frontend.library import functions, lasting, maths, remedies
from ipgen.frontend.library.arrays import dispatch
from ipgen.frontend.library.constructors import CONSTRUCTORS, computed
from ipgen.frontend.library.externs import call_extern
from ipgen.frontend.library.functions import HANDLERS, Handler, handle
from ipgen.frontend.library.pipes import PIPE_METHODS
from ipgen.frontend.library.printing import print_
from ipgen.frontend.library.purity import check_effort, is_function, is_pure
from ipgen.frontend.library.sized import SIZED_METHODS
from ipgen.frontend.library.stages import run_stages
from ipgen.frontend.library.work_items import ITEM_METHODS, LOCAL_FUNCTIONS, WorkItem
from ipgen.frontend.numbers import casts, complexes
from ipgen.frontend.scalars import conversions, fixed
from ipgen.frontend.source.captures import capture_attribute
from ipgen.frontend.source.definitions import Definition
from ipgen.frontend.tracing import folding
from ipgen.frontend.tracing.expressions import Lazy, Selected
from ipgen.frontend.tracing.folding import frozen
from ipgen.frontend.tracing.trace import Frame, Trace, Value
from ipgen.frontend.tracing.values import (
    Complex,
    Scalar,
    Symbolic,
    Union,
    View,
    as_complex,
    describe,
    is_constant,
    python_int,
)
from ipgen.frontend.types.numbers import COMPLEX_TYPES, is_numpy
from ipgen.lang.extern import Extern
from ipgen.lang.kernel import Kernel
from ipgen.lang.numbers.dtypes import sized_type
from ipgen.lang.numbers.types import Sized
from ipgen.lang.pipe import Pipe
from ipgen.lang.stages import concurrently
from ipgen.lang.state import Lasting


@dataclass(frozen=True, eq=False)
class Method(Symbolic):
    """A method that the frontend traces, with its object."""

    handler: Handler
    owner: Value
    by_reference: bool = False  # whether it takes lists and members as they are, and not just what they hold

    def describe(self) -> str:
        return "a method"


@dataclass(frozen=True, eq=False)
class Closure(Symbolic):
    """A function defined inside the kernel."""

    definition: Definition
    frame: Frame
    defaults: tuple[Value, ...]
    keyword_defaults: dict[str, Value]

    def describe(self) -> str:
        return "a function"


def _numpy_method(name: str, *, typed: bool) -> Handler:
    """A method that only converts a NumPy number, to the type that it is given if `typed`."""

    def convert(t: Trace, owner: Value, *arguments: Value) -> Value:
        method = operator.methodcaller(name, *(functions.named_type(t, argument) for argument in arguments))
        if (kind := type(folding.run(t, method, complexes.sample(t, owner)))) in COMPLEX_TYPES or as_complex(owner):
            return casts.convert(t, owner, kind)
        return apply(t, lambda x: conversions.convert(t, x, conversions.result_type(t, method, x)), owner)

    return (lambda t, owner, dtype: convert(t, owner, dtype)) if typed else (lambda t, owner: convert(t, owner))


_SCALAR_METHODS: dict[str, Handler] = {
    "view": functions.reinterpret,
    "astype": _numpy_method("astype", typed=True),
    "item": _numpy_method("item", typed=False),
    "conjugate": complexes.conjugate,
    "conj": complexes.conjugate,
    "bit_length": lambda t, x: apply(t, functools.partial(maths.bit_length, t), x),
    "bit_count": lambda t, x: apply(t, functools.partial(maths.bit_count, t), x),
}


def _partial(t: Trace, callee: Value, /, *arguments: Value, **keywords: Value) -> Method:
    return Method(lambda t, _, *more, **others: t.call(t, callee, (*arguments, *more), keywords | others), callee, True)


def _concurrently(t: Trace, *stages: Value) -> Value:
    for stage in stages:
        if stage is None or isinstance(stage, Scalar | View | tuple):
            raise t.error(f"a stage must be a callable, not {describe(stage)}", "write `lambda: f(x)`, not `f(x)`")
    return run_stages(t, [functools.partial(t.call, t, stage, (), {}) for stage in stages])


_NO_VALUE = vars(np)["_NoValue"]
_SHAPE_QUERIES = {np.shape: "shape", np.ndim: "ndim", np.size: "size"}
_WITH_EFFECTS: dict[object, Handler] = {print: print_, concurrently: _concurrently, functools.partial: _partial}


def attribute(t: Trace, value: Value, name: str) -> Value:
    """`value.name`."""
    if lazy.is_array(value) and not is_constant(value):
        if name in dispatch.METHODS:
            return Method(dispatch.METHODS[name], value)
        lazily = isinstance(value, Union) and any(isinstance(option.value, Lazy) for option in value.options)
        lazily &= name not in ("T", "mT", "flat", "real", "imag")  # views, which must see later stores
        if (found := dispatch.attribute(t, lazy.operand(t, value) if lazily else value, name)) is not None:
            return found
    if isinstance(value, Scalar | Union | Complex) and name in _SCALAR_METHODS:
        return Method(_SCALAR_METHODS[name], value)
    if isinstance(value, Scalar | Union | Complex) and name in ("real", "imag"):
        return complexes.part(t, value, name)
    if isinstance(value, Scalar | Union) and name == "bits":
        return apply(t, functools.partial(fixed.bits, t), value)
    if isinstance(value, Sized) and name in SIZED_METHODS:
        return Method(SIZED_METHODS[name], value)
    if isinstance(value, View | Union) and name == "shape":
        return Shape(value)
    if isinstance(value, Union):
        if name == "copy" or name in PIPE_METHODS:
            return Method(functools.partial(_call_on_each, name), value)
        return for_each(t, value, lambda own: attribute(t, own, name))
    if isinstance(value, Scalar):
        if name == "dtype" and is_numpy(value.type):
            return np.dtype(value.type)
        if name in ("shape", "size", "T", *dispatch.METHODS) and value.element_of and value.element_of.parameter:
            views.more_axes(t, value.element_of, 1, describe(value))
    if isinstance(value, np.ndarray) and name == "fill":
        return Method(dispatch.METHODS[name], value)
    if isinstance(value, View):
        return _array_attribute(t, value, name)
    if isinstance(value, Lasting):
        return lasting.read_attribute(t, value, name)
    methods = ITEM_METHODS if isinstance(value, WorkItem) else PIPE_METHODS if isinstance(value, Pipe) else {}
    if name in methods:
        return Method(methods[name], value)
    if isinstance(value, Symbolic) or not is_constant(value):
        remedy = remedies.FOR_NAME.get(name) if lazy.is_array(value) else None
        raise t.error(
            f"kernels cannot use `.{name}` of {describe(value)}", remedy or "write it with operators and loops"
        )
    capture_attribute(value, name)
    return frozen(folding.run(t, getattr, value, name))


def _call_on_each(name: str, t: Trace, union: Union, /, *arguments: Value, **keywords: Value) -> Value:
    return for_each(t, union, lambda own: call(t, attribute(t, own, name), arguments, keywords))


def _array_attribute(t: Trace, view: View, name: str) -> Value:
    match name:
        case "dtype":
            if sized := sized_type(view.dtype):
                raise t.error(f"NumPy has no dtype for {sized}", "name the type, or use `np.zeros_like`")
            return view.dtype
        case "itemsize":
            return view.dtype.itemsize
        case "ndim":
            return views.rank(t, view)
        case "size":
            lengths = (views.length(t, view, axis) for axis in range(len(view.axes)))
            return python_int(functools.reduce(t.mul, lengths, t.value(1)))
        case "copy":
            return Method(lambda t, record: bulk.duplicate(t, record), view)
        case "value" if view.base.state is not None or view.base.register:
            raise t.error(f"`{view.base.name}` is an array, so it has no `.value`", "give it a subscript")
    remedy = remedies.FOR_NAME.get(name) if view.axes and not view.dtype.names else None
    message = f"kernels cannot use `.{name}` of {view.describe()}"
    raise t.error(message, remedy or "loop over the elements; read a field as `r['name']`")


def call(t: Trace, callee: Value, arguments: tuple[Value, ...], keywords: Mapping[str, Value]) -> Value:
    if isinstance(callee, Union):
        return for_each(t, callee, lambda own: call(t, own, arguments, keywords))
    if isinstance(callee, Method):
        return handle(t, callee.handler, (callee.owner, *arguments), _given(t, callee, keywords))
    if isinstance(callee, Closure | Kernel):
        return t.inline(t, callee, arguments, keywords)
    if isinstance(callee, Extern):
        return call_extern(t, callee, arguments, keywords)
    if isinstance(callee, functools.partial):
        return call(t, callee.func, (*callee.args, *arguments), callee.keywords | dict(keywords))
    if isinstance(callee, Symbolic) or not callable(callee):
        raise t.raises(f"{describe(callee)} cannot be called", "call a function")
    if callee is len and len(arguments) == 1 and isinstance(arguments[0], Selected):
        return dispatch.attribute(t, arguments[0], "size")
    key = callee if is_function(callee) and isinstance(callee, Hashable) else None
    if key in _SHAPE_QUERIES and len(arguments) == 1 and not is_constant(arguments) and lazy.is_array(arguments[0]):
        if keywords:
            raise t.error("in a kernel this takes 1 argument", remedies.FOR_NAME["size"])
        return attribute(t, arguments[0], _SHAPE_QUERIES[key])
    if handler := CONSTRUCTORS.get(key) or LOCAL_FUNCTIONS.get(key) or _WITH_EFFECTS.get(key):
        return handle(t, handler, arguments, keywords)
    arguments = tuple(sequences.items(t, value) if isinstance(value, Shape) else value for value in arguments)
    constant = is_constant((*arguments, *keywords.values()))
    if constant and is_pure(callee) and "out" not in keywords and key not in (np.copyto, np.fill_diagonal):
        check_effort(t, callee, (*arguments, *keywords.values()))
        return computed(t, folding.run(t, callee, *arguments, **keywords))
    if handler := dispatch.handler_for(callee, arguments, keywords):
        return handle(t, handler, arguments, _given(t, callee, keywords))
    if isinstance(callee, Sized) or (is_numpy(callee) and callee not in HANDLERS):
        kind = callee if isinstance(callee, Sized) else functions.named_type(t, callee)
        return handle(t, lambda t, value: casts.cast(t, value, kind), arguments, keywords)
    if key in HANDLERS:
        return handle(t, HANDLERS[key], arguments, keywords)
    if isinstance(callee, MethodType) and is_users(callee.__func__):
        return call(t, callee.__func__, (callee.__self__, *arguments), keywords)
    if is_users(callee):
        return t.inline(t, callee, arguments, keywords)
    if hasattr(callee, "cache_info") and is_users(wrapped := inspect.unwrap(callee)):
        return t.inline(t, wrapped, arguments, keywords)
    raise _unknown_function(t, callee, constant)


def _given(t: Trace, routine: Value, keywords: Mapping[str, Value]) -> Mapping[str, Value]:
    """Without those that only repeat NumPy's mark for an argument that is left out."""
    marked = {name for name, value in keywords.items() if value is _NO_VALUE}
    for name in sorted(marked):
        function = getattr(routine, "__wrapped__", None)
        parameter = inspect.signature(function).parameters.get(name) if isinstance(function, FunctionType) else None
        if parameter is None or parameter.default is not _NO_VALUE:
            raise t.error(f"`np._NoValue` is not the default of `{name}` here", "leave the argument out")
    return {name: value for name, value in keywords.items() if name not in marked}


def _unknown_function(t: Trace, callee: Value, on_constants: bool) -> CompileError:
    name = getattr(callee, "__name__", type(callee).__name__)
    if callee is set:
        return t.error("kernels cannot make a set", "use a list of flags, or the bits of an integer")
    if callee in (str, hex, bin) or isinstance(getattr(callee, "__self__", None), str):
        remedy = 'to print a value, write an f-string: `f"x = {x:#x}"`; for its bits, use shifts or `x.bit_count()`'
        return t.error(f"`{name}` works on constants only", remedy)
    if is_pure(callee):
        remedy = remedies.FOR_NAME.get(name, "write it with operators and loops, or index a constant table")
        return t.error(f"`{name}` works on constants only", remedy)
    remedy = "call it outside the kernel, and pass or name the result"
    if not on_constants:
        remedy = "write it as a helper, with operators and loops, or index a constant table of its results"
    return t.error(f"kernels cannot call `{name}`", remedy)


def is_users_module(name: str) -> bool:
    package = name.partition(".")[0]
    file = getattr(sys.modules.get(name), "__file__", None)
    installed = name in sys.modules and (file is None or file.startswith(sys.base_prefix))
    return package not in ("numpy", "ml_dtypes") and not (installed and package in sys.stdlib_module_names)


def is_users(callee: Value) -> bool:
    """Whether `callee` is Python code to inline. That of NumPy and of the standard library is not."""
    if not isinstance(callee, FunctionType):
        return False
    package = (callee.__module__ or "").partition(".")[0]
    installed = callee.__code__.co_filename.startswith((sys.base_prefix, "<frozen"))
    return package != "numpy" and not (installed and package in sys.stdlib_module_names)
