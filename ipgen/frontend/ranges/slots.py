"""A loop's variables are taken apart into slots, each of which is one IR value with one range."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from ipgen.frontend.types.numbers import is_fixed

Place = tuple[Hashable, ...]  # a variable's name, then positions in nested tuples
TAG = -1  # the part of an option that says whether the variable holds it


def variable_name(place: Place) -> str:
    """As the hardware calls it, without the marks of a temporary or of a cell."""
    return str(place[0]).lstrip("@%").partition("#")[0].removesuffix(".items").replace(".", "_")


class Slot(NamedTuple):
    place: Place
    option: Hashable  # a number's type, a tuple for an array, or None for the whole of a Union
    part: int  # which of the option's operands, or TAG

    @property
    def is_tag(self) -> bool:
        return self.part == TAG

    @property
    def name(self) -> str:
        variable = variable_name(self.place)
        return f"{variable}_is" if self.is_tag else variable

    @property
    def unbounded(self) -> bool:
        """Whether no type limits it: a Python integer, a fixed-point number, or a view's subscript, step or length."""
        return not self.is_tag and (self.option is int or is_fixed(self.option) or isinstance(self.option, tuple))
