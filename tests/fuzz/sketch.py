"""A nest that is written as plain text. Its arguments, their shapes and its launches follow from that text.

A family names the arrays that it may use and says how far each loop variable reaches. Each array then gets just the
extents that its subscripts need, which leaves no slack to hide a read past the end.
"""

import ast
import collections
import itertools
import math
import random

from tests.fuzz.memories import LOCATIONS, Memories
from tests.fuzz.model import LAUNCHES, indent, plus

KINDS = ("f32",) * 6 + ("i32",) * 4 + ("i16", "u8", "i64", "f64")
LONG = (8, 9, 15, 16, 17, 23, 31, 32, 33, 47, 64, 65, 70)  # trips round the sizes of tiles and of batches of threads
SHORT = (0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 6, 7)
PIPED_VOLUME = 120


class Sketch:
    """`body` gives the kernel's lines. It may use the sizes, the scalar `c`, and `carried`, which is returned."""

    SIZES: tuple[str, ...]  # the names of the trip counts
    DATA: tuple[str, ...]  # the arrays of `kind`
    INDICES: dict[str, str]  # the arrays of `i32`, each with what its elements are below
    ASCENDING = ()  # those of them that are mostly sorted
    VOLUME = 600  # the most iterations of one nest
    TWISTS: tuple[str, ...]  # the ways to stop just short of what an optimisation needs

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.memories = Memories(seed)
        self.kind = self.pick(*KINDS)
        self.twists = set(self.rng.sample(self.TWISTS, self.pick(0, 0, 0, 1, 1, 1, 1, 2)))
        self.reach = collections.defaultdict(list)  # a variable is from 0 to below the greatest of these
        self.fixed = {}  # the sizes that are constants
        self.most = {}  # the sizes that have a bound
        self.grid = ()  # for an ND-range kernel, the size of each dimension

    def body(self):
        raise NotImplementedError

    # Choices

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def twist(self, name, *choices):
        """The lines of one of `choices`, if the kernel has that twist."""
        assert name in self.TWISTS
        return self.pick(*choices).splitlines() if name in self.twists else []

    @property
    def is_float(self):
        return self.kind.startswith("f")

    def often(self, value):
        return f"{value} > 0" if self.is_float else f"{value} & 1"

    def seldom(self, value):
        return f"{value} > 30" if self.is_float else f"{value} & 15 == 3"

    def step(self, state, term):
        """A recurrence that takes several cycles, and whose result shows the order of its terms."""
        if self.is_float:
            forms = f"{state} + {term}", f"{state} - {term}", f"{state} * 0.5 + {term}"
            return self.pick(*forms, forms[0], f"{state} + 0.25 * ({term} - {state})")
        forms = f"{state} * 3 + {term}", f"{state} * (c | 1) + {term}", f"({state} >> 1) * {state} + {term}"
        return self.pick(*forms, f"{state} + {term}")

    def loop(self, variable, stop, body, *, start="0", unroll=0.0):
        """One of the spellings of a loop over `range(start, stop)`, or over part of it."""
        self.reach[variable].append(stop)
        span = f"range({stop})" if start == "0" else f"range({start}, {stop})"
        if self.chance(unroll):
            span = f"unroll({span}, {self.pick(2, 2, 3, 4)})"
        elif self.chance(0.06) and not any(line.strip() == "continue" for line in body):
            return [f"{variable} = {start}", f"while {variable} < {stop}:", *indent([*body, f"{variable} += 1"])]
        elif self.chance(0.15):
            span = self.pick(f"reversed({span})", f"range({start}, {stop}, 2)", f"range({start} + 1, {stop})")
        return [f"for {variable} in {span}:", *indent(body)]

    # The file

    def source(self):
        zero = f"{self.kind}(0)"
        tree = ast.parse("\n".join(self.body()).replace("ZERO", zero).replace("KIND", self.kind))
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        pipes = sorted(names & {"inlet0", "outlet0"})
        launches = self._draw_sizes([size for size in self.SIZES if size in names], bool(pipes))
        shapes = self._shapes(tree, launches)
        flat = [name for name, shape in shapes.items() if len(shape) == 2 and self.chance(0.15)]
        tree = _Flatten(flat).visit(tree)
        lengths = {size: [launch[size] for launch in launches] for size in self.SIZES if size in names}
        lengths |= {f"{name}_pitch": shapes[name][1] for name in flat}
        shapes |= {name: [list(map(math.prod, zip(*shapes[name], strict=True)))] for name in flat}

        prologue, scalars = self._bind(lengths, shapes)
        parameters = [*self._arrays(shapes, launches), *scalars]
        parameters.append(("c", self.kind, [f"Random({self.kind}, (), {self._seed()})" for _ in launches]))
        signature = ["item: Item"] * bool(self.grid) + [f"{name}: {annotation}" for name, annotation, _ in parameters]
        result = [] if self.grid else ["return carried"]
        calls = (
            [f"{name}={specs[k]}" for name, _, specs in parameters] + self._launch_options(launch)
            for k, launch in enumerate(launches)
        )
        return "\n".join(
            [
                *(f"{pipe} = Pipe({self.kind}, {self.pick(1, 2, 16)})" for pipe in pipes),
                f"@kernel(may_alias={'alias' in self.twists})",
                f"def fuzzed({', '.join(signature)}){f' -> {self.kind}' * bool(result)}:",
                *indent([*prologue, f"carried = {zero}", *ast.unparse(tree).splitlines(), *result]),
                f"LAUNCHES = [{', '.join(f'dict({call})' for call in map(', '.join, calls))}]",
            ]
        )

    def _seed(self):
        return self.rng.randrange(100)

    def _draw_sizes(self, used, piped):
        """The first launch has no empty loop. Each has at least one long loop, if the volume allows."""
        launches = []
        for number in range(LAUNCHES):
            sizes = dict.fromkeys(self.SIZES, 2) | self.fixed
            free = [size for size in used if size not in self.fixed]
            for size in free:
                sizes[size] = max(self.pick(*SHORT), 2 if number == 0 else int(size in self.grid))
            for size in self.rng.sample(free, len(free)):
                others = math.prod(max(sizes[other], 1) for other in used if other != size)
                fitting = [trips for trips in LONG if trips * others <= (PIPED_VOLUME if piped else self.VOLUME)]
                sizes[size] = self.pick(*fitting) if fitting and sizes[size] else sizes[size]
            launches.append({size: min(trips, self.most.get(size, trips)) for size, trips in sizes.items()})
        return launches

    def _shapes(self, tree, launches):
        """For each array that is used, each axis's extent in each launch."""
        shapes = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Subscript) and (name := getattr(node.value, "id", "")) in (
                *self.DATA,
                *self.INDICES,
            ):
                needs = [[self._extent(axis, sizes) for sizes in launches] for axis in _axes(node)]
                known = shapes.get(name, needs)
                shapes[name] = [list(map(max, old, new)) for old, new in zip(known, needs, strict=True)]
        return dict(sorted(shapes.items()))

    def _extent(self, subscript, sizes):
        """Subscripts are monotonic in each variable, so the greatest is at a corner."""
        if isinstance(subscript, ast.Slice):
            return self._greatest(subscript.upper, sizes)
        return max(self._greatest(subscript, sizes) + 1, 0)

    def _variables(self, expression):
        return {getattr(node, "id", "") for node in ast.walk(expression)} & self.reach.keys()

    def _end(self, name, sizes, within):
        """Two triangular nests may bound each variable by the other. Its outer loop then gives its range."""
        stops = (stop for stop in map(_parse, self.reach[name]) if within.isdisjoint(self._variables(stop)))
        return max(self._greatest(stop, sizes, within | {name}) for stop in stops) - 1

    def _greatest(self, expression, sizes, within=frozenset()):
        variables = sorted(self._variables(expression))
        ends = [self._end(name, sizes, within) for name in variables]
        tables = {name: _Table(self._below(name, sizes) - 1) for name in self.INDICES}
        code = ast.unparse(expression)
        corners = itertools.product(*((min(0, end), end) for end in ends))
        return max(eval(code, sizes | tables | dict(zip(variables, corner, strict=True))) for corner in corners)

    def _below(self, name, sizes):
        return max(eval(self.INDICES[name], dict(sizes)), 1)

    def _bind(self, lengths, shapes):
        """Each length comes from the grid, a constant, an earlier length, a shape, or else an argument of its own."""
        prologue, scalars, earlier = [], [], {}
        prologue += [f"{', '.join('_' * len(shape))} = {name}.shape" for name, shape in shapes.items() if shape[1:]]
        axes = {f"{name}.shape[{axis}]": each for name, shape in shapes.items() for axis, each in enumerate(shape)}
        for name, values in lengths.items():
            sources = _spellings(values, earlier if name.endswith("_pitch") else axes)
            if name in self.grid:
                prologue.append(f"{name} = item.global_size({self.grid.index(name)})")
            elif name in self.fixed:
                prologue.append(f"{name} = {self.fixed[name]}")
            elif sources and self.chance(0.8):
                prologue.append(f"{name} = {self.pick(*sources)}")
            else:
                kind = self.pick("i32", "i32", "u16")
                scalars.append((f"{name}_given", kind, [f"{kind}({value})" for value in values]))
                prologue.append(f"{name} = int({name}_given)")
            if name in self.most and name not in self.fixed:
                prologue += self.pick([], [f"assert {name} <= {self.most[name]}"])
            earlier[name] = values
        return prologue, scalars

    def _arrays(self, shapes, launches):
        """Each one's name, annotation, and text in each launch."""
        for name, shape in shapes.items():
            kind, specs = "i32" if name in self.INDICES else self.kind, []
            for extents, sizes in zip(zip(*shape, strict=True), launches, strict=True):
                more = ""
                if name in self.INDICES:
                    more = (
                        f", below={self._below(name, sizes)}, ascending={name in self.ASCENDING and self.chance(0.8)}"
                    )
                elif "alias" in self.twists and self.chance(0.8):
                    more = f", pool='shared', at={self.pick(0, 0, 1, 2, 3, extents[-1])}"
                specs.append(f"Random({kind}, {extents}, {self._seed()}{more})")
            location = 0 if "alias" in self.twists else self.rng.randrange(LOCATIONS)
            yield name, self.memories.array(kind, location), specs

    def _launch_options(self, sizes):
        options = [f"streams={self._seed()}"]
        if self.grid:
            extents = tuple(sizes[size] for size in self.grid)
            group = tuple(self.pick(*(k for k in range(1, 9) if extent % k == 0)) for extent in extents)
            options += [f"global_size={extents}", *self.pick([], [f"local_size={group}"])]
        return options


class _Table:
    """An array of indices that all have their greatest value."""

    def __init__(self, greatest):
        self.greatest = greatest

    def __getitem__(self, _):
        return self.greatest


class _Flatten(ast.NodeTransformer):
    """`a[i, j]` becomes `a[i * a_pitch + j]`."""

    def __init__(self, names):
        self.names = names

    def visit_Subscript(self, node):
        self.generic_visit(node)
        if (name := getattr(node.value, "id", "")) in self.names:
            row, column = _axes(node)

            def flat(column):
                return _parse(f"({ast.unparse(row)}) * {name}_pitch + ({ast.unparse(column)})")

            sliced = isinstance(column, ast.Slice)
            node.slice = ast.Slice(flat(column.lower), flat(column.upper)) if sliced else flat(column)
        return node


def _parse(text):
    return ast.parse(text, mode="eval").body


def _axes(subscript):
    return subscript.slice.elts if isinstance(subscript.slice, ast.Tuple) else [subscript.slice]


def _spellings(values, known):
    """The expressions that are one of `known` and a constant, and that have these values in the launches."""
    gaps = {
        text: {value - other for value, other in zip(values, others, strict=True)} for text, others in known.items()
    }
    return [plus(text, gap.pop()) for text, gap in gaps.items() if len(gap) == 1]
