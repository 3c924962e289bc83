"""Reads a kernel's annotations."""

from __future__ import annotations

import ast
import inspect
import math
import typing
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from ipgen.errors import CompileError, Span
from ipgen.frontend.source.definitions import find_definition
from ipgen.frontend.types.numbers import element_type
from ipgen.ir.types import EXTENT
from ipgen.lang.item import Item
from ipgen.lang.kernel import Kernel, annotation_of, element_of, results_of
from ipgen.lang.memory import Cache, Local, Memory, Shape
from ipgen.lang.numbers.dtypes import as_dtype, sized_type
from ipgen.lang.numbers.types import Sized
from ipgen.limits import MAX_CACHE_ENTRIES, MAX_RANK

_TYPES = "a NumPy type such as `i32` or `f32`, or `bool`"


@dataclass(frozen=True)
class Declared:
    """One parameter: a scalar, an array, or else the work-item."""

    name: str
    span: Span
    scalar: type | np.dtype | None = None  # a dtype is that of a record
    element: np.dtype | None = None
    place: Memory | Local | None = None
    cache_entries: int | None = None
    shape: tuple[int | None, ...] = ()  # empty if the rank is left to the kernel's body


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Declared, ...]
    result: type | np.dtype | tuple[type | np.dtype, ...] | None


def read_signature(kernel: Kernel) -> Signature:
    source, definition = find_definition(kernel.__wrapped__, None)
    arguments = definition.args
    if extra := arguments.vararg or arguments.kwarg or next(iter(arguments.kwonlyargs), None):
        raise CompileError(
            "a kernel takes positional parameters only", source.span(extra), "name each one, without `*`"
        )

    parameters = []
    for node in (*arguments.posonlyargs, *arguments.args):
        span = source.span(node)
        parameters.append(_declare(node.arg, annotation_of(kernel, node.arg, span), span, first=not parameters))
    result = None
    if isinstance(definition, ast.FunctionDef) and definition.returns:
        span = source.span(definition.returns)
        if (declared := annotation_of(kernel, "return", span)) is not None:
            several = results_of(declared)
            result = tuple(_result(each, span) for each in several) if several else _result(declared, span)
    return Signature(tuple(parameters), result)


def _result(annotation: Any, span: Span) -> type | np.dtype:
    if (scalar := _scalar(annotation)) is None:
        remedy = f"declare {_TYPES}, or several as in `tuple[i32, f32]`; store arrays in an argument"
        raise CompileError("a kernel's result is one scalar, or a tuple of them", span, remedy)
    return scalar


def _scalar(annotation: Any) -> type | np.dtype | None:
    if annotation is bool or annotation is complex or (isinstance(annotation, np.dtype) and annotation.names):
        return annotation
    concrete = annotation in np.sctypeDict.values() if isinstance(annotation, type) else False
    return annotation if isinstance(annotation, Sized) else element_type(np.dtype(annotation)) if concrete else None


def _declare(name: str, annotation: Any, span: Span, first: bool) -> Declared:
    if annotation is inspect.Parameter.empty:
        raise CompileError(f"`{name}` has no annotation", span, f"write `{name}: i32` or `{name}: Array[i32]`")
    places, notes = [], []
    if typing.get_origin(annotation) is Annotated:
        annotation, *notes = typing.get_args(annotation)
        places = [note for note in notes if isinstance(note, Memory | Local)]
        if len(places) > 1 or any(note is Memory or note is Local for note in notes):
            raise CompileError(f"`{name}` needs one place", span, "give one `Memory(...)` or one `Local(...)`")
    entries = _cache_entries(name, notes, span)
    if entries is not None and (_element(annotation) is None or any(isinstance(place, Local) for place in places)):
        raise CompileError(f"`{name}` is not in global memory", span, "give a `Cache` to array arguments only")
    shape = _shape(name, notes, span)
    if shape and _element(annotation) is None:
        raise CompileError(f"`{name}` is not an array", span, "give a `Shape` to array arguments only")
    if annotation is Item:
        if not first:
            raise CompileError("the work-item must be the first parameter", span, f"move `{name}` to the front")
        return Declared(name, span)
    if (element := _element(annotation)) is not None:
        if (sized := sized_type(element)) and sized.bits > 64:
            remedy = "split the values, or pass them through a Pipe"
            raise CompileError(f"`{name}` is a NumPy array, whose elements have at most 64 bits", span, remedy)
        return Declared(name, span, None, element, next(iter(places), None), entries, shape)
    if (scalar := _scalar(annotation)) is None:
        shown = getattr(annotation, "__name__", annotation)
        raise CompileError(f"hardware has no type `{shown}`", span, f"use {_TYPES}, or an `Array[...]` of one")
    if places:
        raise CompileError(f"`{name}` is a scalar, which lives in a register", span, "give a place to arrays only")
    return Declared(name, span, scalar=scalar)


def _shape(name: str, notes: list[Any], span: Span) -> tuple[int | None, ...]:
    shapes = [note for note in notes if isinstance(note, Shape)]
    if len(shapes) > 1 or any(note is Shape for note in notes):
        raise CompileError(f"`{name}` needs one shape", span, "give one `Shape(...)`")
    if not shapes:
        return ()
    lengths = shapes[0].lengths
    fixed = [length for length in lengths if length is not None]
    whole = all(isinstance(length, int | np.integer) and not isinstance(length, bool) for length in fixed)
    if not 1 <= len(lengths) <= MAX_RANK or not whole or min(fixed, default=0) < 0:
        remedy = f"give 1 to {MAX_RANK} lengths, each a whole number or None, as in `Shape(None, 3)`"
        raise CompileError(f"`{name}` cannot have the shape {lengths}", span, remedy)
    if math.prod(max(int(length), 1) for length in fixed) > EXTENT.hi:
        raise CompileError(f"`{name}` has more than {EXTENT.hi:,} elements", span, "split it")
    return tuple(length if length is None else int(length) for length in lengths)


def _cache_entries(name: str, notes: list[Any], span: Span) -> int | None:
    caches = [note for note in notes if isinstance(note, Cache)]
    if len(caches) > 1 or any(note is Cache for note in notes):
        raise CompileError(f"`{name}` needs one size of cache", span, "give one `Cache(entries)`")
    if not caches:
        return None
    entries = caches[0].entries
    sizes = [0, *(1 << bits for bits in range(1, MAX_CACHE_ENTRIES.bit_length()))]
    if isinstance(entries, bool) or not isinstance(entries, int | np.integer) or entries not in sizes:
        remedy = f"give a power of two from 2 to {MAX_CACHE_ENTRIES:,}, or 0 for no cache"
        raise CompileError(f"a cache cannot have {entries!r} entries", span, remedy)
    return int(entries)


def _element(annotation: Any) -> np.dtype | None:
    element = element_of(annotation)
    concrete = isinstance(element, np.dtype | Sized) or element in (bool, int, float, complex, *np.sctypeDict.values())
    return as_dtype(element) if concrete else None
