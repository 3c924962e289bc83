"""Traces a whole function into IR."""

from __future__ import annotations

import functools
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from ipgen.analysis.uses import Needs, keep_only
from ipgen.errors import CompileWarning
from ipgen.frontend.arrays.bulk import pack
from ipgen.frontend.arrays.elements import from_raw, packed_record, to_raw
from ipgen.frontend.arrays.no_axes import check_updates
from ipgen.frontend.arrays.shapes import narrow_shapes
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.dataflow import check_stages
from ipgen.frontend.library.blocks import share_buffers
from ipgen.frontend.library.work_items import WorkItem, use_groups
from ipgen.frontend.loops.sweeps import sweep
from ipgen.frontend.numbers import casts
from ipgen.frontend.objects.protocols import call
from ipgen.frontend.objects.stored import settle_lists
from ipgen.frontend.overlap import check_overlaps
from ipgen.frontend.polling import refuse_polling
from ipgen.frontend.ranges.negative_indices import from_the_end
from ipgen.frontend.source.definitions import find_definition
from ipgen.frontend.source.liveness import variables_of
from ipgen.frontend.syntax.inlining import inline, run_function
from ipgen.frontend.tracing.tables import check_dtype, check_size, flat_view
from ipgen.frontend.tracing.trace import Discoveries, Frame, ResultType, Retrace, ScalarType, Trace, Unreachable, Value
from ipgen.frontend.tracing.values import Axis, Base, View, lift, python_int
from ipgen.frontend.types.numbers import COMPLEX_TYPES, range_of
from ipgen.frontend.types.signature import Declared, Signature, read_signature
from ipgen.ir import nodes
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Kind, LocalArgument, Loop, Op, Parameter, Requirement, operations, walk
from ipgen.ir.ops import GUARDED, PURE
from ipgen.ir.syntax import scalar_range
from ipgen.ir.types import EXTENT, Range
from ipgen.lang.item import LocalLayout
from ipgen.lang.kernel import Kernel
from ipgen.lang.memory import Local
from ipgen.lang.numbers.dtypes import as_dtype
from ipgen.lang.numbers.types import Sized
from ipgen.limits import MAX_NESTING

_FRAMES_PER_LEVEL = 16  # of Python's stack, for each level of the kernel's nesting


def compile_kernel(kernel: Kernel, *, debug: bool = False) -> Function:
    """The kernel as IR, or a CompileError. With `debug`, it checks its assertions and indices."""
    discoveries = Discoveries()
    with _deep_stack():
        signature = read_signature(kernel)
        while True:
            with suppress(Retrace):
                return _compile(kernel, kernel.__wrapped__, signature, discoveries, debug)


def compile_pure(function: Callable[..., Any], operand_ranges: Sequence[Range]) -> Function:
    """A function from Python integers to one Python integer, as IR without effects. Only `pipeline` keeps a loop."""
    assert isinstance(function, FunctionType)
    t = _start(function, Discoveries())
    t.straight = True
    names = function.__code__.co_varnames[: len(operand_ranges)]
    inputs = [t.leaf(Kind.INPUT, values, name) for name, values in zip(names, operand_ranges, strict=True)]
    arguments = {op.name: python_int(op) if op.type.lo < op.type.hi else op.type.lo for op in inputs}
    parameters: list[Parameter] = [nodes.Scalar(op.name, np.dtype(object), op, t.span) for op in inputs]
    with _deep_stack():
        result = as_integer(t, _run(t, function, arguments, None), "the result")
    return _without_dead_code(Function(function.__name__, t.span, parameters, t.block, result))


def _without_dead_code(function: Function) -> Function:
    """Drop what was traced in case it was needed, such as the other types of a variable. Effects and loops stay."""
    roots: list[Op | Loop] = [node for node in walk(function.body) if isinstance(node, Loop)]
    roots += [op for op in operations(function.body) if op.kind in GUARDED]
    roots += function.outputs
    return replace(function, body=keep_only(function.body, Needs(function.body).closure(roots)))


@contextmanager
def _deep_stack() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _FRAMES_PER_LEVEL * MAX_NESTING)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _start(function: FunctionType, discoveries: Discoveries) -> Trace:
    source, definition = find_definition(function, None)
    return Trace(source.span(definition), discoveries, inline, sweep, call)


def _run(t: Trace, function: FunctionType, arguments: dict[str, Value], result_type: ResultType | None) -> Value:
    source, definition = find_definition(function, None)
    frame = Frame(source, definition, variables_of(definition), function, None, arguments, result_type=result_type)
    result = 0
    with suppress(Unreachable):
        result = run_function(t, frame, definition)
    settle_lists(t)
    check_updates(t)
    for complaint in t.complaints:
        if complaint.unless not in t.completed:
            raise complaint.error.with_traceback(None)
    return result


def _compile(
    kernel: Kernel, function: FunctionType, signature: Signature, discoveries: Discoveries, debug: bool
) -> Function:
    t = _start(function, discoveries)
    t.may_alias, t.debug = kernel.may_alias, debug
    if kernel.autorun and (signature.parameters or signature.result is not None):
        raise t.error("an autorun kernel has no arguments and no result", "pass its data through pipes")
    parameters, arguments = _bind_parameters(t, kernel, signature)
    result = _run(t, function, arguments, signature.result)
    _settle_shapes(t, [view for view in arguments.values() if isinstance(view, View) and view.base.parameter])
    made = Function(
        kernel.__name__,
        t.span,
        parameters,
        t.block,
        may_alias=kernel.may_alias,
        reassociate=kernel.reassociate,
        autorun=kernel.autorun,
        max_operators=kernel._max_operators,
        with_lanes=frozenset(t.with_lanes),
        unordered=frozenset(t.unordered),
        requirements=_checked_at_launch(t.requirements, parameters),
        from_end=frozenset({*t.from_end, *discoveries.from_end}),
        approximations=tuple(dict.fromkeys(t.approximations)),
    )
    if signature.result is not None:
        made = _with_result(t, made, result, signature.result)
    if item := t.work_item:
        if signature.result is not None:
            raise t.error("an ND-range kernel has no result", "store it in an array argument")
        made = _over_a_grid(t, made, item)
    made = _without_dead_code(made)
    check_overlaps(t, made)
    refuse_polling(made)
    share_buffers(t, made)
    check_stages(made)
    _warn(t, made)
    return made


def _bind_parameters(t: Trace, kernel: Kernel, signature: Signature) -> tuple[list[Parameter], dict[str, Value]]:
    """The IR's parameters, and the value that the body sees under each name."""
    layout = LocalLayout(t.discoveries.local_bytes)
    layout.start_arguments()
    parameters: list[Parameter] = []
    arguments: dict[str, Value] = {}
    for declared in signature.parameters:
        with t.setting(span=declared.span):
            if declared.scalar is not None:
                scalar, arguments[declared.name] = _scalar_argument(t, declared, declared.scalar)
                parameters.append(scalar)
            elif declared.element is not None:
                arguments[declared.name] = view = _array_argument(t, declared, declared.element, layout)
                parameters += filter(None, [view.base.parameter])
            else:
                arguments[declared.name] = t.work_item = WorkItem(kernel.max_group_size)
    return parameters, arguments


def _scalar_argument(t: Trace, declared: Declared, kind: ScalarType) -> tuple[Parameter, Value]:
    dtype = check_dtype(t, as_dtype(kind))
    op = t.leaf(Kind.INPUT, range_of(kind) if isinstance(kind, Sized) else scalar_range(dtype), declared.name)
    parameter = nodes.Scalar(declared.name, dtype, op, declared.span)
    if isinstance(kind, type):
        return parameter, casts.cast(t, from_raw(t, op, dtype), kind)
    return parameter, packed_record(t, declared.name, dtype, op)


def _array_argument(t: Trace, declared: Declared, dtype: np.dtype, layout: LocalLayout) -> View:
    name, place = declared.name, declared.place
    base = Base(name, check_dtype(t, dtype), declared.span)
    values = EXTENT
    if isinstance(place, Local):
        if t.work_item is None:
            raise t.error("only ND-range kernels take `Local` arguments", "make `item: Item` the first parameter")
        if not isinstance(place.max_size, int | np.integer) or place.max_size < 1:
            raise t.error(f"`max_size` must be a positive integer, not {place.max_size!r}", "give a count of elements")
        base.size, base.shared = int(place.max_size), True
        check_size(t, [base.size], dtype)
        use_groups(t)
        base.parameter, base.offset = LocalArgument(name, dtype, base.size, t.span), layout.place(dtype, base.size)
        values = Range(0, base.size)
    else:
        base.parameter = Global(name, dtype, place, declared.span, cache_entries=declared.cache_entries)
    fixed = base.parameter.fixed = declared.shape
    lengths = [values if n is None else Range(n, n) for n in fixed or [None] * t.discoveries.ranks.get(name, 1)]
    base.extents = tuple(t.leaf(Kind.INPUT, length, f"{name}_shape_{axis}") for axis, length in enumerate(lengths))
    base.parameter.extents = base.extents
    if fixed:
        t.ranks_shown.add(base)
        t.measured += [base] * (fixed[0] is not None)
    if base.shared:
        view = flat_view(t, base, base.extents)
    else:
        axes = (Axis(axis, t.value(1), t.value(extent)) for axis, extent in enumerate(base.extents))
        view = View(base, dtype, (t.value(0),) * (len(lengths) + 1), tuple(axes))
    return replace(view, axes=(replace(view.axes[0], unmeasured=True), *view.axes[1:]))


def _settle_shapes(t: Trace, arrays: Sequence[View]) -> None:
    """Once the body is traced: which lengths of the array arguments need a register, and what their ranges are."""
    _find_negative_indices(t, {extent for view in arrays for extent in view.base.extents})
    if not t.debug:  # or the checks of these very facts would fold away
        narrow_shapes(t, (view.base for view in arrays))
    for view in arrays:
        if parameter := view.base.parameter:
            first, *rest = view.base.extents
            parameter.late_length = view.base in t.counted_back and view.base not in t.measured
            parameter.shape = [first if view.base in t.measured or parameter.late_length else None, *rest]


def _find_negative_indices(t: Trace, shapes: set[Op]) -> None:
    """A subscript that counts from the end in one copy of the code does so in all, so its place tells the checker."""
    found = from_the_end(t.block, t.signed_indices, shapes)
    found |= {index.subscript for index in t.signed_indices} & set(t.from_end)
    if found:
        t.discoveries.from_end |= found
        raise Retrace


def _over_a_grid(t: Trace, function: Function, item: WorkItem) -> Function:
    """An ND-range kernel. Its `Local` arguments lie after its local variables, whose size shows only now."""
    if item.layout.size != t.discoveries.local_bytes:
        t.discoveries.local_bytes = item.layout.size
        if any(isinstance(parameter, LocalArgument) for parameter in function.parameters):
            raise Retrace
    return replace(function, body=[*item.ids.values(), *t.block], grid=item.grid(t), per_item=True)


def _checked_at_launch(requirements: Sequence[Requirement], parameters: Sequence[Parameter]) -> tuple[Requirement, ...]:
    """Those that follow from the arguments' values and shapes alone."""
    given = {op for each in parameters for op in ([each.value] if isinstance(each, nodes.Scalar) else each.extents)}

    @functools.cache
    def follows(op: Op) -> bool:
        return op in given or op.kind is Kind.CONST or (op.kind in PURE and all(map(follows, op.operands)))

    checkable = (each for each in requirements if all(map(follows, (each.when, each.first, each.second))))
    return tuple(dict.fromkeys(checkable))


def _with_result(t: Trace, function: Function, value: Value, kind: ResultType) -> Function:
    """Several results are the fields of one record, laid out as C lays out a struct."""
    if isinstance(kind, type):
        result = to_raw(t, value, np.dtype(kind)) if kind in COMPLEX_TYPES else lift(t, value).op
        return replace(function, result=result, result_dtype=as_dtype(kind))
    several = isinstance(kind, tuple)
    dtype = check_dtype(t, np.dtype([("", as_dtype(each)) for each in kind], align=True) if several else kind)
    return replace(function, result=pack(t, value, dtype), result_dtype=dtype, returns_tuple=several)


def _warn(t: Trace, function: Function) -> None:
    used = set(operations(function.body))
    standing = (each for each in t.warnings if each[-1] in used or each[-1].kind is Kind.INPUT)
    found = [(span, f"{message}; {remedy}") for message, span, remedy, op in standing]
    for base, span in t.broadcasts:
        if len(base.extents) == 1 and base not in t.ranks_shown:
            message = f"nothing gives the rank of `{base.name}`, so it is taken as 1, which makes this a broadcast"
            found.append((span, f"{message}; give the rank, as in `assert {base.name}.ndim == 2`"))
    warned: set[tuple[str, int]] = set()
    for span, text in found:
        if (span.file, span.line) not in warned:
            warned.add((span.file, span.line))
            warnings.warn_explicit(text, CompileWarning, span.file, span.line)
