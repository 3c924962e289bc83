"""The area of an IP, by source line and by unit."""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ipgen.area import RESOURCES, Area, Estimate, Item, excess
from ipgen.emit.verilog.convert import without_garbage_collection
from ipgen.emit.verilog.netlist import Netlist, Ram, Scope, Wire
from ipgen.errors import CompileWarning, Span, diagnostic
from ipgen.estimate.families import FAMILIES, Family
from ipgen.estimate.gates import Tally
from ipgen.estimate.modules import tally
from ipgen.hw.core import Sources
from ipgen.hw.remarks import Section
from ipgen.interface.model import Interface
from ipgen.ir.nodes import walk
from ipgen.schedule import KernelPlan
from ipgen.schedule.instances import mnemonic


class _Place(NamedTuple):
    unit: str
    kernel: int | None
    span: Span | None
    shared: str = ""  # the kind of shared operator that it is part of


_CONTROL = _Place("control", None, None)  # with each kernel's handshake, and the top module's own logic
_SHARED = re.compile(r"shared_([a-z0-9]+)_\d+_")  # as `hw/core/shared.py` names an operator's wires
_CACHE = re.compile(r"(.*)_cache(?:port|writer)?\d+")  # as `hw/memory/system.py` names a cache's units


class _Places:
    """Finds the line of a wire by the section of the Verilog that it is printed in, and that of a RAM by its name."""

    def __init__(self, top: Scope, interface: Interface, plans: Sequence[KernelPlan], sources: Sources) -> None:
        kernels = {f"kernel_{kernel.name}": number for number, kernel in enumerate(interface.kernels)}
        self._units = {top: _CONTROL}
        for unit in top.children:
            place = _Place(unit.name, kernels.get(unit.name), None)
            self._units |= dict.fromkeys(unit.walk(), _CONTROL if unit.name.startswith(("call_", "wires_")) else place)
            for child in unit.children if place.kernel is None else ():
                if found := _CACHE.fullmatch(child.name):
                    self._units |= dict.fromkeys(child.walk(), _Place(f"{unit.name}: cache of {found[1]}", None, None))
        self._spans: dict[tuple[int | None, Section | str], Span] = {}
        self._users: dict[tuple[int | None, str], list[Span]] = defaultdict(list)
        for number, plan in enumerate(plans):
            for op in (op for schedule in plan.schedules.values() for op in schedule.binding):
                self._users[number, mnemonic(op)].append(op.span)
            for span in dict.fromkeys(node.span for node in walk(plan.function.body)):
                self._spans.setdefault((number, sources.section(span)), span)
            self._spans.update(((number, storage.name), storage.span) for storage in plan.report.storage)

    def __call__(self, part: Wire | Ram, copied: Hashable) -> _Place:
        """A pipeline's register goes with the value that it holds."""
        wire = part.reads[0].data if isinstance(part, Ram) else part
        unit = self._units[wire.scope]
        if unit.kernel is None:
            return unit
        key = part.name.partition("$")[0] if isinstance(part, Ram) else part.remark and part.remark.section
        if key and (span := self._spans.get((unit.kernel, key))):
            return _Place(unit.unit, unit.kernel, span)
        if found := _SHARED.match(part.name):
            return unit._replace(shared=found[1])
        return copied if isinstance(copied, _Place) and copied.kernel == unit.kernel else unit

    def divide(self, place: _Place, primitives: Tally) -> Iterator[tuple[_Place, Tally]]:
        """The operations that share operators of one kind each get an equal part of them."""
        spans = self._users.get((place.kernel, place.shared)) or [place.span]
        for k, span in enumerate(spans):
            part = {name: (k + 1) * n // len(spans) - k * n // len(spans) for name, n in primitives.items()}
            yield _Place(place.unit, place.kernel, span), Tally(part)


@without_garbage_collection()
def estimate(
    netlists: Mapping[str, Netlist], interface: Interface, plans: Sequence[KernelPlan], sources: Sources
) -> Estimate:
    family = FAMILIES[interface.part.family.synthesis]
    places = _Places(netlists[interface.name].top, interface, plans, sources)
    tallies: dict[_Place, Tally] = defaultdict(Tally)
    for owner, primitives in tally(netlists, interface.name, family, places).items():
        for place, part in places.divide(owner if isinstance(owner, _Place) else _CONTROL, primitives):
            tallies[place].update(part)
    # Each item is the growth of a running total, so that rounding loses nothing.
    items, running, total = [], Tally(), Area()
    for place, primitives in tallies.items():
        running.update(primitives)
        before, total = total, _area(running, family)
        if total != before:
            growth = Area(*(getattr(total, key) - getattr(before, key) for key in RESOURCES))
            items.append(Item(place.unit, place.kernel, place.span, growth))
    return Estimate(total.luts, total.flip_flops, total.dsps, total.block_rams, tuple(items))


def warn_of_excess(area: Area, interface: Interface) -> None:
    if too_many := excess(area, interface.part):
        span = interface.kernels[0].function.span
        message = f"{interface.name} will not fit {interface.part.name}: it takes about {too_many}"
        remedy = (
            'report.html has the area of each line; try optimize="area", fewer lanes, smaller arrays or another part'
        )
        warnings.warn_explicit(diagnostic("warning", message, span, remedy), CompileWarning, span.file, span.line)


def _area(primitives: Tally, family: Family) -> Area:
    luts = sum(primitives[primitive] * weight for primitive, weight in family.luts.items())
    dsps = math.ceil(primitives["dsp_sixths"] / 6)
    return Area(round(luts), primitives["flip_flops"], dsps, primitives["block_rams"])
