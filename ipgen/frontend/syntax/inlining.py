"""Inlines calls of helpers, or folds them where they only compute a constant."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FunctionType

from ipgen.errors import CompileError
from ipgen.frontend.branches.if_conversion import VALUE, join
from ipgen.frontend.library.calls import Closure
from ipgen.frontend.loops.iterations import take_exits
from ipgen.frontend.numbers import casts
from ipgen.frontend.objects import definitions, iterators
from ipgen.frontend.objects.instances import Instance
from ipgen.frontend.source.captures import capture_defaults
from ipgen.frontend.source.definitions import BuiltinSource, Definition, find_definition
from ipgen.frontend.source.liveness import variables_of
from ipgen.frontend.syntax.diagnostics import at
from ipgen.frontend.syntax.expressions import evaluate
from ipgen.frontend.syntax.names import bind
from ipgen.frontend.syntax.statements import execute, return_value
from ipgen.frontend.tracing import heap
from ipgen.frontend.tracing.folding import frozen
from ipgen.frontend.tracing.trace import Frame, NotConstant, State, Trace, Unreachable, Value
from ipgen.frontend.tracing.values import Conflict, Keywords, View, as_tuple, describe, is_constant
from ipgen.frontend.types.numbers import element_key
from ipgen.frontend.types.signature import Signature, read_signature
from ipgen.lang.kernel import Kernel
from ipgen.lang.numbers.dtypes import sized_type
from ipgen.limits import MAX_INLINE_DEPTH


def run_function(t: Trace, frame: Frame, definition: Definition) -> Value:
    """Trace one call. Raises Unreachable if it never returns."""
    outer, exits = t.state, len(t.exits)
    if t.frames:
        t.frame.suspended = outer.variables
    if len(t.frames) > MAX_INLINE_DEPTH:
        raise t.error(f"helpers call helpers more than {MAX_INLINE_DEPTH} deep", "flatten some of them")
    frame.number = t.serial((definition, frame.caller, t.copies, len(t.frames)))
    t.frames.append(frame)
    try:
        with t.setting(entered=t.guard, state=State(t.value(1), heap.cells_in(outer.variables), outer.path)):
            for name, value in frame.arguments.items():
                bind(t, name, value)
            if isinstance(definition, ast.Lambda):
                return_value(t, evaluate(t, definition.body))
            else:
                execute(t, definition.body)
            if not t.state.dead:
                with at(t, definition.body[-1] if isinstance(definition.body, list) else definition):
                    return_value(t, None)
            end = join(t, take_exits(t, exits, ast.Return), outer.path)
    finally:
        t.frames.pop()
        frame.suspended = frame.left
    if end.dead:
        raise Unreachable
    result = end.variables[VALUE]
    escapes = any(isinstance(part, Closure) for part in as_tuple(result))
    for name in () if escapes else frame.variables.shared:
        end.variables.pop(heap.cell_of(frame, name), None)
    outer.variables.update(heap.cells_in(end.variables))
    return result


def inline(
    t: Trace, callee: FunctionType | Closure | Kernel | Frame, arguments: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    if isinstance(callee, Frame):  # a generator's, which a loop starts
        return run_function(t, callee, callee.definition)
    if isinstance(callee, Closure):
        function, source, definition = callee.frame.function, callee.frame.source, callee.definition
        defaults, keyword_defaults = callee.defaults, callee.keyword_defaults
    else:
        function = callee.__wrapped__ if isinstance(callee, Kernel) else callee
        source, definition = find_definition(function, t.span)
        defaults, keyword_defaults = function.__defaults__ or (), function.__kwdefaults__ or {}
        capture_defaults(function)
        if function.__module__ == definitions.__name__:
            source = BuiltinSource(source.file, source.lines, source.tree)
    yields = variables_of(definition).yields
    if not yields and not isinstance(source, BuiltinSource) and _recurs(t, function, definition, arguments):
        raise t.error("kernels cannot use recursion", "write a loop, with an array as the stack if it needs one")
    try:
        bound = _parameters(definition.args, defaults, keyword_defaults).bind(*arguments, **keywords)
    except TypeError as error:
        raise t.raises(f"the arguments do not fit the function: {error}", "pass one for each parameter") from None
    bound.apply_defaults()
    parent = callee.frame if isinstance(callee, Closure) else None
    given = {name: frozen(value) for name, value in bound.arguments.items()}
    if (rest := definition.args.kwarg) and not is_constant(tuple(given[rest.arg].values())):
        given[rest.arg] = Keywords(given[rest.arg])
    frame = Frame(source, definition, variables_of(definition), function, t.span, given, parent)
    if isinstance(callee, Kernel):
        _apply_annotations(t, frame, read_signature(callee))
    if yields:
        return iterators.generator(t, frame)
    if frame.variables.loops and not t.folding and is_constant(tuple(given.values())):
        with suppress(NotConstant):
            return _fold(t, frame, definition)
    value = run_function(t, frame, definition)
    if isinstance(value, Conflict):
        raise t.error(f"the result is {describe(value)}", "return the same form on every path")
    return value


def _apply_annotations(t: Trace, frame: Frame, signature: Signature) -> None:
    """A kernel that another calls converts its scalars and its result, as it does in Python."""
    frame.result_type = signature.result
    given = frame.arguments
    for parameter in signature.parameters:
        if isinstance(kind := parameter.scalar, type):
            given[parameter.name] = casts.cast(t, given[parameter.name], kind)
        elif parameter.element is not None and (sized := sized_type(parameter.element)):
            array = given[parameter.name]
            if not (isinstance(array, View) and element_key(array.dtype) == element_key(parameter.element)):
                raise t.error(f"`{parameter.name}` takes an array of {sized}", "give the array that type")


def _recurs(t: Trace, function: FunctionType, definition: Definition, arguments: Sequence[Value]) -> bool:
    """A method may call itself on another object, such as one of its fields."""
    owner = arguments[0] if arguments and isinstance(arguments[0], Instance) else None
    return any(
        owner is None or next(iter(frame.arguments.values())) is owner
        for frame in t.frames
        if frame.definition is definition and frame.function is function
    )


def _fold(t: Trace, frame: Frame, definition: Definition) -> Value:
    """The result of a helper with loops, if it is a constant that needs no hardware."""
    rewind, complaints = t.checkpoint(), len(t.complaints)
    before, made = heap.cells_in(t.state.variables), {}
    try:
        with t.scope() as block, t.setting(folding=True), suppress(CompileError, Unreachable):
            value = run_function(t, frame, definition)
            after = t.state.variables
            refs = heap.reachable([value], after)
            cells = {cell: after[cell] for ref in refs for cell in ref.cells.values() if cell in after}
            contents = heap.map_leaves((value, *cells.values()), lambda x: None if isinstance(x, heap.Ref) else x)
            untouched = all(after[cell] is held for cell, held in before.items())
            if not block and len(t.complaints) == complaints and is_constant(contents) and untouched:
                made = cells
                return value
    finally:
        rewind()
        t.state.variables.update(made)
    raise NotConstant


def _parameters(
    node: ast.arguments, defaults: Sequence[Value], keyword_defaults: Mapping[str, Value]
) -> inspect.Signature:
    kind = inspect.Parameter
    positional = [arg.arg for arg in (*node.posonlyargs, *node.args)]
    given = dict(zip(reversed(positional), reversed(defaults), strict=False)) | dict(keyword_defaults)
    groups = (
        (node.posonlyargs, kind.POSITIONAL_ONLY),
        (node.args, kind.POSITIONAL_OR_KEYWORD),
        ([node.vararg], kind.VAR_POSITIONAL),
        (node.kwonlyargs, kind.KEYWORD_ONLY),
        ([node.kwarg], kind.VAR_KEYWORD),
    )
    return inspect.Signature(
        [kind(arg.arg, how, default=given.get(arg.arg, kind.empty)) for args, how in groups for arg in args if arg]
    )
