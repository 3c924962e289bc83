"""Which values may lie outside their types where the source would not use them."""

from ipgen.analysis.graphs import reachable
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.ops import PURE


def is_assumed(*values: Op) -> bool:
    """Whether any is computed from an ASSUME, which may hold only under some guard."""
    sources = reachable(values, lambda op: op.operands if op.kind in PURE else ())
    return any(op.kind is Kind.ASSUME for op in sources)
