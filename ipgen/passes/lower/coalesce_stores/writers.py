"""Gives each write a writer. Writes that may touch the same byte share one, which keeps them in order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from math import gcd

from ipgen.analysis.dependence import MAX_PAIRS, conflict_within
from ipgen.analysis.patterns import Patterns
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Kind, Op, operations
from ipgen.ir.units import Writer
from ipgen.passes.lower.addresses import alignment_of
from ipgen.passes.lower.coalesce_stores.batches import Batch

_MAX_WRITERS = 8  # for one array in one loop nest
_MAX_COMPARED = 4 * _MAX_WRITERS  # batches, past which all share one writer


def assign_writers(function: Function, patterns: Patterns, batches: Mapping[Op, Batch]) -> dict[Batch, Writer]:
    """The statements of a function run in turn, so they use the same writers again."""
    writers: dict[object, Writer] = {}
    writer_of: dict[Batch, Writer] = {}
    for statement in function.body:
        by_array: dict[Global, list[Batch]] = defaultdict(list)
        for op in operations([statement]):
            if op in batches:
                by_array[batches[op].array].append(batches[op])
        for array, own in by_array.items():
            for number, members in enumerate(_alias_classes(patterns, own)):
                size = max(batch.size for batch in members)
                descending = _descends(patterns, members)
                blank = Writer(array=array, alignment=1, size=size, grain=size, descending=descending)
                writer = writers.setdefault((array, number, size, descending), blank)
                writer_of.update(dict.fromkeys(members, writer))
    for writer in writers.values():
        _describe(patterns, writer, [batch for batch, assigned in writer_of.items() if assigned is writer])
    return writer_of


def _alias_classes(patterns: Patterns, batches: list[Batch]) -> list[list[Batch]]:
    """A partition in which any two that may touch the same byte are together."""
    if len(batches) > _MAX_COMPARED:
        return [batches]
    classes: list[list[Batch]] = []
    for batch in batches:
        joined: list[Batch] = []
        apart = []
        for members in classes:
            pairs = list(product(batch.footprint, (part for other in members for part in other.footprint)))
            if len(pairs) > MAX_PAIRS or any(conflict_within(patterns.affine, *pair, None) for pair in pairs):
                joined += members
            else:
                apart.append(members)
        classes = [*apart, [*joined, batch]]
    return classes if len(classes) <= _MAX_WRITERS else [batches]


def _descends(patterns: Patterns, batches: list[Batch]) -> bool:
    strides = [patterns.mean_stride(batch.lowest) or 0 for batch in batches if batch.lowest.nest]
    return bool(batches[0].lowest.nest) and all(stride < 0 for stride in strides)


def _describe(patterns: Patterns, writer: Writer, batches: list[Batch]) -> None:
    writer.alignment = alignment_of(site for batch in batches for site in batch.sites)
    writer.grain = gcd(*(batch.grain for batch in batches))
    writer.pipelined = any(batch.lowest.nest for batch in batches)
    writer.sequential = len(batches) == 1 and _is_sequential(patterns, batches[0])


def _is_sequential(patterns: Patterns, batch: Batch) -> bool:
    """Whether every iteration of one loop writes just beyond the iteration before."""
    nest = batch.lowest.nest
    if len(nest) != 1 or not any(site.op.guard.constant == 1 for site in batch.sites):
        return False
    waits = any(op.kind in (Kind.DRAIN, Kind.FENCE) for op in operations(nest[0].body))
    return patterns.stride(batch.lowest) in (batch.size, -batch.size) and not waits
