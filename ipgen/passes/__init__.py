"""Rewrites of the IR, one a file. `optimize` runs those that need no clock; the scheduler runs the rest."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from ipgen.ir.nodes import Function, Global, Storage
from ipgen.ir.units import Link
from ipgen.ir.verifier import verify
from ipgen.passes.appends import pack_appends
from ipgen.passes.arithmetic import lower_arithmetic
from ipgen.passes.banks import split_into_banks
from ipgen.passes.borders import stream_borders
from ipgen.passes.clamps import split_clamps
from ipgen.passes.cleanup import simplify, tidy
from ipgen.passes.count_whiles import count_whiles
from ipgen.passes.drains import insert_drains
from ipgen.passes.fills import lower_fills
from ipgen.passes.fixed_elements import hold_fixed_elements
from ipgen.passes.gathers import make_gathers
from ipgen.passes.ndrange import lower_ndrange
from ipgen.passes.parity import flatten_parity
from ipgen.passes.pinned import unpin_accesses
from ipgen.passes.recurrences import carry_recurrences
from ipgen.passes.registers import promote_to_registers
from ipgen.passes.run_ahead import run_ahead
from ipgen.passes.share import share_reads
from ipgen.passes.streams import make_streams
from ipgen.passes.strips import cut_into_strips
from ipgen.passes.trees import balance_trees
from ipgen.passes.unroll import unroll_loops
from ipgen.passes.writes import make_writes
from ipgen.report import AccessReport


@dataclass
class Notes:
    """What the passes decided, for the report."""

    accesses: list[AccessReport] = field(default_factory=list)
    registers: list[Storage] = field(default_factory=list)


def optimize(function: Function, links: Mapping[Global, Link] | None = None, notes: Notes | None = None) -> Function:
    """A copy that does the same with load/store units and RAMs. `function` itself is left as it is."""
    links, notes = links or defaultdict(Link), notes or Notes()
    rewrites: list[Callable[[Function], Function]] = [
        simplify,
        lower_ndrange,
        partial(promote_to_registers, promoted=notes.registers),
        count_whiles,
        split_clamps,
        unpin_accesses,
        share_reads,
        hold_fixed_elements,
        carry_recurrences,
        share_reads,
        cut_into_strips,
        insert_drains,
        partial(stream_borders, links=links, notes=notes.accesses),
        partial(make_streams, links=links, notes=notes.accesses),
        unroll_loops,
        pack_appends,
        partial(make_gathers, links=links),
        partial(make_writes, links=links),
        split_into_banks,
        lower_fills,
        partial(run_ahead, links=links),
        flatten_parity,
        balance_trees,
        lower_arithmetic,
        simplify,
    ]
    verify(function)
    for rewrite in rewrites:
        if (rewritten := rewrite(function)) is not function:  # a pass with nothing to do gives back what it got
            tidy(function := rewritten)
            verify(function, after=getattr(rewrite, "func", rewrite).__name__)
    return function
