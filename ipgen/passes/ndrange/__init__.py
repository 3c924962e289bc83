"""Lowers an ND-range kernel to ordinary loops: over the work-groups, and inside each over its work-items."""

from dataclasses import replace

from ipgen.ir.nodes import Function
from ipgen.passes.ndrange.nests import ItemRewriter
from ipgen.passes.ndrange.order import may_ignore_groups, may_split_anywhere
from ipgen.passes.ndrange.resume import Resumer
from ipgen.passes.ndrange.split import Splitter
from ipgen.passes.ndrange.uniformity import check_barriers, has_barrier


def lower_ndrange(function: Function) -> Function:
    if function.grid is None:
        return function
    if any(map(has_barrier, function.body)):
        check_barriers(function.body)
        rewriter = Splitter(function) if may_split_anywhere(function) else Resumer(function)
        with rewriter.groups():
            rewriter.group(function.body)
    else:
        rewriter = ItemRewriter(function)
        with rewriter.whole_range() if may_ignore_groups(function) else rewriter.groups_and_items():
            rewriter.block(function.body)
    return replace(function, body=rewriter.b.block)
