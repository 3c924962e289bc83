"""Loop hints. They change the hardware's speed and size, never its result."""

from typing import TypeVar

T = TypeVar("T")


def unroll(iterable: T, factor: int | None = None) -> T:
    """Do `factor` iterations at once, or all of them."""
    return iterable


def pipeline(iterable: T, ii: int | None = None) -> T:
    """Keep the loop rolled, and start an iteration every `ii` cycles or refuse to build."""
    return iterable
