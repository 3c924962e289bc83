"""Turns each batch of stores into a WRITE, and each fence into a DRAIN of the writers that may be busy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ipgen.analysis.guards import emit_any
from ipgen.analysis.patterns import Patterns
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Kind, Op, operations
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.units import Link, Writer
from ipgen.passes.lower.addresses import byte_offset, own_offset
from ipgen.passes.lower.coalesce_stores.batches import Batch, find_batches
from ipgen.passes.lower.coalesce_stores.writers import assign_writers


def make_writes(function: Function, links: Mapping[Global, Link]) -> Function:
    patterns = Patterns(function, links)
    batches = find_batches(function, patterns)
    return _StoreLowering(function, batches, assign_writers(function, patterns, batches)).function(function)


class _StoreLowering(Rewriter):
    def __init__(self, function: Function, batches: Mapping[Op, Batch], writer_of: Mapping[Batch, Writer]) -> None:
        super().__init__(function.span)
        self.batches = batches
        self.writer_of = writer_of
        self.busy: dict[Writer, None] = {}  # may have writes under way

    def function(self, function: Function) -> Function:
        for statement in function.body:
            self.b.span = statement.span
            self._take_over([self.writer_of[self.batches[op]] for op in operations([statement]) if op in self.batches])
            self.block([statement])
        self.b.span = function.span
        self._drain(list(self.busy))
        return self.finished(function)

    def _take_over(self, writers: list[Writer]) -> None:
        """A statement may write the bytes of an earlier one. It waits, unless both go through the same writer."""
        arrays = {writer.array for writer in writers}
        in_order = set(writers) if len(set(writers)) == len(arrays) else set()
        self._drain([writer for writer in self.busy if writer.array in arrays and writer not in in_order])
        self.busy.update(dict.fromkeys(writers))

    def _drain(self, writers: list[Writer]) -> None:
        for writer in writers:
            self.b.effect(Kind.DRAIN, 1, attr=writer)
            del self.busy[writer]

    def op(self, op: Op) -> Op:
        if op.kind in (Kind.DRAIN, Kind.FENCE) and isinstance(op.attr, Global):
            for writer in self.busy:
                if writer.array is op.attr:
                    self.b.effect(Kind.DRAIN, self[op.guard], attr=writer)
            if op.kind is Kind.FENCE:
                self.copy(op)
        elif op in self.batches:
            self._write(self.batches[op])
        elif op.kind is not Kind.STORE:
            return self.copy(op)
        return self.b.value(0)

    def _write(self, batch: Batch) -> None:
        b = self.b
        writer = self.writer_of[batch]
        bits = 8 * writer.grain
        lanes: dict[int, Op] = {}
        enables: dict[int, list[Op]] = defaultdict(list)
        for site in batch.sites:
            guard, data = site.op.operands[:2]
            for part in range(site.size // writer.grain):
                lane = batch.starts[site] // writer.grain + part
                piece = b.field(self[data], part * bits, bits)
                lanes[lane] = b.select(self[guard], piece, lanes[lane]) if lane in lanes else piece
                enables[lane].append(guard)
        guard = emit_any(b, (site.op.guard for site in batch.sites), self.__getitem__)
        enabled = {lane: emit_any(b, guards, self.__getitem__) for lane, guards in enables.items()}
        data = self._concatenate({lane * bits: piece for lane, piece in lanes.items()})
        mask = self._concatenate({lane: b.value(1) if bit is guard else bit for lane, bit in enabled.items()})
        b.effect(Kind.WRITE, guard, self._offset(batch, enabled[0] is guard), data, mask, attr=writer)

    def _concatenate(self, fields: dict[int, Op]) -> Op:
        return self.b.tree(Kind.OR, [self.b.shl(fields[start], start) for start in sorted(fields)])

    def _offset(self, batch: Batch, starts_inside: bool) -> Op:
        if len(batch.sites) == 1:
            return own_offset(self, batch.lowest)
        # Any one store's subscripts may rest on its own guard, so start again from the polynomial.
        element = batch.lowest.element
        byte = batch.lowest.subscripts[-1]
        # A disabled first lane may lie before the array, where an element's number would wrap.
        exact = not any(site.wrap_bits for site in batch.sites)
        margin = 0 if starts_inside or (exact and element.bounds().lo >= 0) else batch.size
        b = self.b
        first, within = (poly.emit(b, self.__getitem__) for poly in (element + margin, byte))
        if starts_inside or byte.constant is not None:
            start = byte_offset(b, batch.array, first, within)
        else:  # or outside its element, where a byte's number would wrap
            start = b.add(byte_offset(b, batch.array, first, 0), within)
        return b.sub(start, margin * batch.array.dtype.itemsize)
