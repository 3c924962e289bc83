"""The points of `ipgen explore`, as the command lines that reproduce them."""

import itertools
import math
from argparse import Namespace
from dataclasses import dataclass

from ipgen.cli.parser import BUILD_OPTIONS, BUILD_SWITCHES, SIMULATION_OPTIONS, flag
from ipgen.errors import Error
from ipgen.interface.options import GOALS
from ipgen.limits import MAX_POINTS

Words = tuple[str, ...]


@dataclass(frozen=True)
class Sweep:
    shared: Words  # the source, and the build options that every point has
    points: list[Words]  # the other build options of each
    inputs: Words

    def build(self, point: Words) -> Words:
        return "build", *self.shared, *point

    def sim(self, point: Words) -> Words:
        return "sim", *self.shared, *point, *self.inputs


def sweep(options: Namespace) -> Sweep:
    """Every combination of the values. With no `--optimize`, every goal is tried."""
    lists = {name: getattr(options, name) for name in BUILD_OPTIONS} | {"optimize": options.optimize or GOALS}
    axes = [[_words(flag(name), value) for value in values] for name, values in lists.items() if values]
    axes += [[("-D", f"{name}={value}") for value in values] for name, values in dict(options.define).items()]
    axes += [[(flag(switch),)] for switch in BUILD_SWITCHES if getattr(options, switch)]
    axes = [list(dict.fromkeys(axis)) for axis in axes]
    if (count := math.prod(map(len, axes))) > MAX_POINTS:
        raise Error(f"that is {count:,} points, and the most is {MAX_POINTS:,}\nhelp: give fewer values")
    source = ":".join(filter(None, (str(options.source.path), ",".join(options.source.names))))
    shared = ("./" * source.startswith("-") + source, *(word for axis in axes if len(axis) == 1 for word in axis[0]))
    points = [sum(choice, ()) for choice in itertools.product(*(axis for axis in axes if len(axis) > 1))]
    given = [("arg", value) for value in options.arg]
    given += [(name, getattr(options, name)) for name in SIMULATION_OPTIONS if name != "arg"]
    inputs = (_words(flag(name), value) for name, value in given if value != SIMULATION_OPTIONS[name].get("default"))
    return Sweep(shared, points, sum(inputs, ()))


def _words(option: str, value: object) -> Words:
    text = "x".join(map(str, value)) if isinstance(value, tuple) else str(value)
    text = text.removesuffix(".0") if isinstance(value, float) else text
    return (f"{option}={text}",) if text.startswith("-") else (option, text)
