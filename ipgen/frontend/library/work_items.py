"""What only ND-range kernels have: the work-item, barriers and local memory."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from ipgen.frontend.arrays import bulk, views
from ipgen.frontend.branches.dispatch import as_integer
from ipgen.frontend.library.constructors import shape_of
from ipgen.frontend.library.functions import Handler, dtype_of
from ipgen.frontend.tracing.trace import NotConstant, Retrace, Trace, Value
from ipgen.frontend.tracing.values import Base, Symbolic, View, describe, python_int
from ipgen.ir.attributes import ItemId
from ipgen.ir.nodes import Grid, Kind, Op
from ipgen.ir.types import EXTENT, Range
from ipgen.lang.item import LocalLayout, address_of, local
from ipgen.lang.numbers.dtypes import as_dtype
from ipgen.lang.numbers.types import Sized

_DIMENSIONS = 3


@dataclass(eq=False)
class WorkItem(Symbolic):
    max_group_size: int
    ids: dict[tuple[str, int], Op] = field(default_factory=dict)  # ITEM operations, which go first in the function
    sizes: dict[tuple[str, int], Op] = field(default_factory=dict)
    layout: LocalLayout = field(default_factory=LocalLayout)
    dimensions: int = 1

    def describe(self) -> str:
        return "the work-item"

    def limit(self, t: Trace, name: str) -> int:
        return self.max_group_size if name.startswith("local") and t.discoveries.grouped else EXTENT.hi

    def size(self, t: Trace, name: str, dimension: int) -> Op:
        if (name, dimension) not in self.sizes:
            values = Range(int(name == "local_size"), max(self.limit(t, name), 2))
            self.sizes[name, dimension] = t.leaf(Kind.INPUT, values, f"{name}_{dimension}")
        return self.sizes[name, dimension]

    def grid(self, t: Trace) -> Grid:
        global_size, local_size, num_groups = (
            [self.size(t, name, dimension) for dimension in range(self.dimensions)]
            for name in ("global_size", "local_size", "num_groups")
        )
        return Grid(global_size, local_size, num_groups, self.max_group_size, t.discoveries.grouped, self.layout.size)


def _query(name: str, t: Trace, item: WorkItem, dimension: Value) -> Value:
    at = as_integer(t, dimension, "a dimension").constant
    if at is None or at not in range(_DIMENSIONS):
        raise t.error("a dimension must be the constant 0, 1 or 2", f"write `item.{name}(0)`")
    item.dimensions = max(item.dimensions, at + 1)
    if not name.endswith("_id"):
        return python_int(t.known(item.size(t, name, at)))
    if (name, at) not in item.ids:
        item.ids[name, at] = Op(Kind.ITEM, (), Range(0, max(item.limit(t, name) - 1, 1)), t.span, ItemId(name, at))
    return python_int(t.known(item.ids[name, at]))


def use_groups(t: Trace) -> None:
    if not t.discoveries.grouped:
        t.discoveries.grouped = True
        raise Retrace


def _barrier(t: Trace, _: WorkItem) -> None:
    use_groups(t)
    t.act(Kind.BARRIER)


def _local(t: Trace, shape: Value, dtype: Value) -> View:
    if t.work_item is None:
        raise t.error(
            "only ND-range kernels have local memory", "use `np.empty`, or make `item: Item` the first parameter"
        )
    if t.folding:
        raise NotConstant
    if t.loop_depth or t.branch_depth:
        raise t.error("local memory cannot be declared in a loop or under a condition", "move this line out to the top")
    use_groups(t)
    view = bulk.allocate(t, shape_of(t, shape), as_dtype(dtype) if isinstance(dtype, Sized) else dtype_of(t, dtype))
    view.base.shared, view.base.offset = True, t.work_item.layout.place(view.dtype, view.base.size)
    return view


def _address_of(t: Trace, array: Value, index: Value) -> Value:
    if not isinstance(array, View) or not array.base.root.shared:
        raise t.error(f"{describe(array)} is not in local memory", "pass a `local()` array or a `Local` argument")
    return python_int(_address(t, array.base, views.part_of(t, array, index).subscripts[0]))


def _address(t: Trace, base: Base, element: Op) -> Op:
    if base.owner is None:
        return t.add(t.mul(element, base.dtype.itemsize), base.offset)
    count = base.size // base.owner.size
    within = t.add(t.mul(t.op(Kind.MOD, element, count), base.dtype.itemsize), base.offset)
    return t.add(_address(t, base.owner, t.op(Kind.FLOORDIV, element, count)), within)


ITEM_METHODS: dict[str, Handler] = {
    "barrier": _barrier,
    **{
        name: functools.partial(_query, name)
        for name in ("global_id", "local_id", "group_id", "global_size", "local_size", "num_groups")
    },
}
LOCAL_FUNCTIONS: dict[object, Handler] = {local: _local, address_of: _address_of}
