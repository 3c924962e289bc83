"""Runs an ND-range launch: group by group, and item by item between barriers."""

import contextvars
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import greenlet
import numpy as np

from ipgen.errors import SimulationError, diagnostic
from ipgen.ir.nodes import LocalArgument
from ipgen.lang.item import Item, LocalLayout, running_group
from ipgen.lang.numbers.dtypes import typed
from ipgen.runtime.arrays import address
from ipgen.runtime.commands import Launch
from ipgen.runtime.cpu.frames import position, users_frames
from ipgen.runtime.cpu.views import KernelFault, LocalView


def run_ndrange(function: Callable[..., Any], launch: Launch, arguments: dict[str, Any]) -> None:
    assert launch.sizes is not None
    for group_id in _ids(launch.sizes.num_groups):
        group = _Group(launch, group_id)
        running_group.set(group)
        group.run(function, arguments)


def _ids(sizes: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Last dimension fastest. Unlike `itertools.product`, this holds no list of a huge range."""
    return ((x, y, z) for x in range(sizes[0]) for y in range(sizes[1]) for z in range(sizes[2]))


class _Group:
    """One work-group, with its local memory laid out as in the hardware."""

    def __init__(self, launch: Launch, group_id: tuple[int, ...]) -> None:
        assert launch.sizes is not None and launch.function.grid is not None
        self.id = group_id
        self.local_size = launch.sizes.local_size
        self.num_groups = launch.sizes.num_groups
        self.stamp = self.phase_start = 1
        self._launch = launch
        self._grid = launch.function.grid
        self._layout = LocalLayout()
        self._variables: list[LocalView] = []
        self._offsets: dict[int, int] = {}  # of each variable and argument, by the identity of its array
        self._declared: list[int] = []  # how many variables each item has come to
        self._leader = greenlet.getcurrent()

    def run(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        if not self._grid.grouped:
            values = list(arguments.values())
            for local_id in _ids(self.local_size):
                function(Item(self, local_id), *values)
            return

        values = list((arguments | self._local_arguments()).values())
        items = [_prepared(function, Item(self, local_id), values) for local_id in _ids(self.local_size)]
        self._declared = [0] * len(items)
        try:
            while not items[0].dead:
                self.phase_start = self.stamp
                for item in items:
                    item.switch()
                    self.stamp += 1
                self._check_together(items)
        finally:
            for item in filter(None, items):
                item.throw()

    def barrier(self) -> None:
        self._leader.switch()

    def local(self, shape: int | tuple[int, ...], dtype: np.dtype) -> Any:
        item = self.stamp - self.phase_start
        number = self._declared[item]
        self._declared[item] += 1
        if number == len(self._variables):
            data = np.zeros(shape, dtype)
            self._offsets[id(data)] = self._layout.place(dtype, data.size)
            name = f"the array declared on line {sys._getframe(2).f_lineno}"
            self._variables.append(LocalView.fresh(data, name, self))
        return self._variables[number]

    def address_of(self, array: Any, index: Any) -> int:
        if not isinstance(array, LocalView):
            raise KernelFault("asks for the address of an array that is not in local memory")
        whole = array.data if array.data.base is None else array.data.base
        element = array.data[(*(index if isinstance(index, tuple) else (index,)), ...)]
        return self._offsets[id(whole)] + address(element) - address(whole)

    def item_of(self, stamp: int) -> tuple[int, ...]:
        local_id = np.unravel_index(stamp - self.phase_start, self.local_size)
        return tuple(map(int, local_id[: max(len(self._grid.local_size), 1)]))

    def _local_arguments(self) -> dict[str, Any]:
        layout, views = LocalLayout(self._grid.local_bytes), {}
        layout.start_arguments()
        for parameter in self._launch.function.parameters:
            if isinstance(parameter, LocalArgument):
                data = np.zeros(self._launch.arguments[parameter.name].shape, parameter.dtype)
                self._offsets[id(data)] = layout.place(parameter.dtype, parameter.max_size)
                views[parameter.name] = typed(LocalView.fresh(data, repr(parameter.name), self), parameter.dtype)
        return views

    def _check_together(self, items: list[greenlet.greenlet]) -> None:
        """Every item must now stand at one barrier, or have ended."""
        places = [[(frame.f_code, frame.f_lasti) for frame in users_frames(item)] for item in items]
        waiting = next((number for number, place in enumerate(places) if place), None)
        if waiting is None:
            return
        for number in itertools.filterfalse(lambda number: places[number] == places[waiting], range(len(items))):
            elsewhere = position(items[number])
            message = (
                f"{self._launch.function.name!r} has a barrier that only some of a group's {len(items)} "
                f"items reach: local item {self.item_of(self.phase_start + waiting)} is here, but "
                f"{self.item_of(self.phase_start + number)} {f'is at {elsewhere}' if elsewhere else 'has ended'}"
            )
            raise SimulationError(diagnostic("error", message, position(items[waiting])))


def _prepared(function: Callable[..., Any], item: Item, arguments: list[Any]) -> greenlet.greenlet:
    prepared = greenlet.greenlet(lambda: function(item, *arguments))
    prepared.gr_context = contextvars.copy_context()
    return prepared
