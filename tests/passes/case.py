"""A case is one `.ir` file anywhere under this folder: a header, the input, a line `---`, and the golden output.

    # Why the case is here.
    # pass: mem2reg
    kernel ...

The header's fields:

    pass       The name of a pass, or of any rewrite of a function or a loop in `ipgen.passes`. Arguments are Python,
               which sees storages, the loop's carries, kinds and the names in the rewrite's module:
               `bypass_reads([counts], 2)`, `shorten_reductions(IntegerSum, [total])`. Several fields run in turn.
    loop       The index of the loop that a loop rewrite takes, as in `loop: j`. By default it is the first loop.
    launch     Arguments to run on, as in `launch: a=[3, 1, 2], out=(3,), n=3`. A tuple is a shape, and a pipe takes a
               list of words. What is left out is seeded, and `size` gives its lengths and integers. With no such
               field, there are several seeded launches.
    goal       As `optimize=` gives it. By default it is `balanced`.
    unchanged  Why the pass must leave this input alone. Such a case has no golden output.

`python -m tests.passes.new` starts a case from a Python kernel, and `pytest tests/passes --update` writes the goldens.
"""

import functools
import importlib
import inspect
import pkgutil
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

import ipgen.passes
from ipgen.ir.attributes import Storage
from ipgen.ir.nodes import Kind, Loop, Op, Parallel, operations, walk
from ipgen.ir.parser import parse_function
from ipgen.ir.verifier import verify
from ipgen.passes.base import Context
from ipgen.passes.manager import PIPELINE
from ipgen.passes.scalar.cleanup import clean_up
from ipgen.passes.scalar.dce import eliminate_dead_code
from ipgen.passes.scalar.licm import hoist_invariants
from ipgen.targets import DEFAULT_TARGET

SEPARATOR = "---\n"

# Every other rewrite is followed by these two, as it is in the compiler.
CLEAN_UPS = {
    "licm": lambda function: hoist_invariants(function.body),
    "dce": lambda function: eliminate_dead_code(function.body, filter(None, [function.result])),
}


class Case:
    def __init__(self, path):
        self.path = path
        source, _, self.golden = path.read_text("utf-8").partition(f"\n{SEPARATOR}")
        self.source = source.rstrip("\n") + "\n"

    def fields(self, name):
        return re.findall(rf"^# {name}: *(.*)", self.source, re.MULTILINE)

    @property
    def passes(self):
        return [call.partition("(")[0].strip() for call in self.fields("pass")]

    @property
    def launches(self):
        return [eval(f"dict({text})", {"np": np}) for text in self.fields("launch")]

    def input(self):
        """A new copy each time, since some passes change their input."""
        function = parse_function(self.source, str(self.path))
        verify(function, after="parsing")
        return function

    def output(self):
        function = self.input()
        for name, call in zip(self.passes, self.fields("pass"), strict=True):
            if name in CLEAN_UPS:
                function.body = CLEAN_UPS[name](function)
            else:
                function = self._rewrite(function, find_rewrite(name), call.removeprefix(name) or "()")
                clean_up(function)
            verify(function, after=name)
        return function

    def _context(self):
        return Context(target=replace(DEFAULT_TARGET, goal=next(iter(self.fields("goal")), "balanced")))

    def _rewrite(self, function, rewrite, arguments):
        names = {**vars(inspect.getmodule(rewrite)), **Kind.__members__}
        names |= {op.storage.name: op.storage for op in operations(function.body) if isinstance(op.attr, Storage)}
        if not takes_a_loop(rewrite):
            context = [self._context()] if "Context" in str(inspect.signature(rewrite)) else []
            return eval(f"rewrite{arguments}", {**names, "rewrite": functools.partial(rewrite, function, *context)})
        loops = (node for node in walk(function.body) if isinstance(node, Loop))
        loop = next(loop for loop in loops if self.fields("loop") in ([], [loop.index.name]))
        names |= {carry.current.name: carry for carry in loop.carries}
        block = eval(f"rewrite{arguments}", {**names, "rewrite": functools.partial(rewrite, loop)})
        return replace(function, body=_splice(function.body, loop, block or [loop]))

    def save(self, golden):
        self.path.write_text(f"{self.source}{SEPARATOR}{golden}" if golden else self.source, "utf-8")


def all_cases():
    folder = Path(__file__).parent
    return {path.relative_to(folder).with_suffix("").as_posix(): Case(path) for path in sorted(folder.rglob("*.ir"))}


@functools.cache
def find_rewrite(name):
    for each in PIPELINE:
        if each.name == name:
            return each
    for module in pkgutil.walk_packages(ipgen.passes.__path__, "ipgen.passes."):
        found = getattr(importlib.import_module(module.name), name, None)
        if callable(found):
            return found
    raise LookupError(f"there is no pass called {name}")


def takes_a_loop(rewrite):
    first = next(iter(inspect.signature(rewrite).parameters.values()), None)
    return first is not None and first.annotation in (Loop, "Loop")


def _splice(block, loop, replacement):
    result = []
    for node in block:
        if isinstance(node, Parallel):
            node.ahead = _splice(node.ahead, loop, replacement)
        if not isinstance(node, Op):
            node.body = _splice(node.body, loop, replacement)
        result += replacement if node is loop else [node]
    return result
