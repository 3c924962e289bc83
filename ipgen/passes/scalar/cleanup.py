"""LICM and then DCE, which follow every pass."""

from ipgen.ir.nodes import Block, Function, Loop
from ipgen.ir.rewriter import LoopRewriter
from ipgen.passes.scalar.dce import eliminate_dead_code
from ipgen.passes.scalar.licm import hoist_invariants


def clean_up(function: Function) -> None:
    """Changes `function` in place."""
    function.body = eliminate_dead_code(hoist_invariants(function.body), function.outputs)


def replace_loop(rewriter: LoopRewriter) -> Block:
    """What the rewriter makes of its loop, cleaned up: any invariants, and then the new loop."""
    block = hoist_invariants(rewriter.replacement())
    loop = block[-1]
    assert isinstance(loop, Loop)
    return eliminate_dead_code(block, [loop, *(carry.final for carry in rewriter.original.carries)], whole=False)
