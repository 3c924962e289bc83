"""Lowers an ND-range kernel to ordinary loops: over the work-groups, and inside each over its work-items.

    f(id); barrier(); g(id)    ->    for group: (for item: f(id)); (for item: g(id))

Barriers are removed by loop fission (`split.py`). Where a kernel could tell that this reorders its items (`order.py`),
each item becomes a coroutine instead (`resume.py`).
"""

from dataclasses import replace

from ipgen.ir.levels import Level
from ipgen.ir.nodes import Function
from ipgen.passes.base import Context, compiler_pass
from ipgen.passes.loops.ndrange.nests import ItemRewriter
from ipgen.passes.loops.ndrange.order import may_ignore_groups, may_split_anywhere
from ipgen.passes.loops.ndrange.resume import Resumer
from ipgen.passes.loops.ndrange.split import Splitter
from ipgen.passes.loops.ndrange.uniformity import check_barriers, has_barrier


@compiler_pass(Level.LOOPS, per_item=True, across_stages=True)
def lower_ndrange(function: Function, _: Context) -> Function:
    if not function.per_item:
        return function
    if any(map(has_barrier, function.body)):
        check_barriers(function.body)
        rewriter = Splitter(function) if may_split_anywhere(function) else Resumer(function)
        with rewriter.groups():
            rewriter.group(function.body)
    elif may_ignore_groups(function):
        rewriter = ItemRewriter(function)
        with rewriter.whole_range():
            rewriter.block(function.body)
    else:
        rewriter = ItemRewriter(function)
        with rewriter.groups(), rewriter.items():
            rewriter.block(function.body)
    return replace(function, body=rewriter.b.block, per_item=False)
