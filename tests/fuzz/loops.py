"""The generator's fourth layer: loops of every form, and nests of them."""

import numpy as np

from tests.fuzz.model import Array, Axis, Index, Value, constant, each, indent, plus, spell
from tests.fuzz.statements import Statements

MAX_ITERATIONS = 90  # of any statement in one launch, roughly


class Loops(Statements):
    def __init__(self, seed):
        super().__init__(seed)
        self.bound_styles = {"argument": 4, "length": 5, "constant": 2, "triangular": 2, "stored": 2}
        self.bound_styles |= {"least": 0.5, "wrapped": 0.7}

    def loop(self, scope):
        room = MAX_ITERATIONS // max(int(scope.iterations.max()), 1)
        nest = room >= 12 and scope.depth < 3 and self.chance(0.45 if scope.depth == 0 else 0.2)
        limit = 4 if nest else max(min(self.rng.choice([5, 8, 12, 20, 45]), room), 2)
        inner = scope.inner(exits=("break", "continue", *(word for word in scope.exits if word == "return")))
        forms = {self.for_range: 12, self.for_elements: 2, self.while_counting: 1.5, self.while_shifting: 0.5}
        head, tail = self.pick(forms)(scope, inner, limit)
        body = self.nest(inner) if nest else self.block(inner)
        otherwise = ["else:", *indent(self.assign(scope.inner()))] if self.chance(0.03) else []
        return [*head, *indent(body + tail), *otherwise]

    def wide_loops(self, scope):
        """Unrolled loops that fill an on-chip array and then reduce it, which takes banks and trees."""
        kind, factor, count = self.rng.choice(self.types), self.rng.choice([2, 4, 4, 8]), self.size(20)
        rows, slack = self.rng.choice([1, 1, 3]), self.rng.choice([4, 5, 12, 44])
        chip = Array(self.name("chip"), kind, [Axis(each(20 + slack))], on_chip=True)
        if rows > 1:
            chip.axes.insert(0, Axis(each(rows)))
        shape = tuple(int(axis.extent[0]) for axis in chip.axes)
        scope.arrays.append(chip)
        scope.variables.append(total := Value(self.name("v"), self.rng.choice(self.types)))
        lines = [f"{chip.name} = np.zeros({shape}, {spell(kind)})", f"{total.text} = {self.literal(total.type).text}"]
        for filling in (True, False):
            inner, name, first = scope.inner(exits=()), self.name("j"), self.rng.choice([0, 0, 1])
            self.enter(inner, name, each(first), count)
            at = [str(rows - 1)] * (rows > 1) + [plus(name, self.rng.choice([0, 0, 1, 3]))]
            if filling:
                body = [f"{self.element(chip, at).text} = {self.stored(self.place(inner), kind)}"]
            else:
                term = self.binary(self.rng.choice("+*"), self.element(chip, at), self.leaf(inner))
                body = self.reduce(inner, total, term)
            if self.chance(0.25):
                body = [f"if {self.condition(inner)}:", *indent(body)]
            lines += [f"for {name} in unroll(range({first}, {count.text}), {factor}):", *indent(body)]
        return lines

    def nest(self, scope):
        """Inner loops, at times with code between the levels."""
        lines = self.statement(scope) if self.chance(0.3) else []
        total = None
        if self.chance(0.4):
            scope.variables.append(total := Value(self.name("v"), self.rng.choice(self.types)))
            lines.append(f"{total.text} = {self.literal(total.type).text}")
        for _ in range(self.rng.choice([1, 1, 1, 2])):
            lines += self.loop(scope)
        if total:
            lines += self.store(scope, total)
        return lines + (self.statement(scope) if self.chance(0.2) else [])

    def sized_array(self, scope, limit):
        """An array and one of its axes, whose extent is now fixed and at most `limit`."""
        known = [
            (array, position)
            for array in self.visible(scope)
            for position, axis in enumerate(array.axes)
            if not array.own and 2 <= axis.extent.max() <= limit
        ]
        if known and self.chance(0.6):
            array, position = self.rng.choice(known)
        else:
            array, position = self.new_data(write=False), 0
            for axis in array.axes:
                axis.extent = self.lengths(limit if axis is array.axes[0] else 5)
        array.axes[position].limit = 0
        return array, position

    def bound(self, scope, limit):
        style = self.pick(self.bound_styles)
        if style == "wrapped":
            return self.wrapping_count(limit)
        if style == "length":
            array, position = self.sized_array(scope, limit)
            return Index(array.length(position), *[array.axes[position].extent] * 2)
        if style == "constant":
            return constant(self.rng.randint(1, limit))
        if style == "triangular" and (outer := [index for index in scope.indices if index.hi.max() <= limit]):
            return self.rng.choice(outer) + self.rng.randint(0, 2)
        if style == "stored":
            return self.stored_index(scope, 8 if limit >= 7 else 4)
        size = self.size(limit)
        if style == "least":
            cap = self.rng.randint(1, limit)
            return Index(f"min(int({size.text}), {cap})", *[np.minimum(size.lo, cap)] * 2)
        return size

    def enter(self, inner, name, lo, end, step=1):
        """Give `inner` a variable that stays from `lo` to below `end`."""
        inner.indices.append(Index(name, lo, end.hi - 1, end))
        inner.iterations = inner.iterations * np.maximum(-((lo - end.hi) // step), 0)

    def hinted(self, iterable, whole=False):
        style = self.pick({"no hint": 6, "unroll": 2, "pipeline": 0.3})
        if style == "unroll":
            return f"unroll({iterable})" if whole else f"unroll({iterable}, {self.rng.choice([2, 2, 3, 4, 4, 8])})"
        return f"pipeline({iterable})" if style == "pipeline" else iterable

    def for_range(self, scope, inner, limit):
        stop = self.bound(scope, limit)
        if self.chance(0.25):
            # A signed bound, because an unsigned one would wrap below 0.
            stop = Index(stop.text if stop.text.startswith("len") else f"int({stop.text})", stop.lo, stop.hi)
            stop += -self.rng.randint(1, 2)
        start = self.rng.choice([constant(0)] * 6 + [constant(1), constant(self.rng.randint(1, 4)), None])
        start = start or self.bound(scope, max(limit // 2, 2))
        step, name = constant(self.rng.choice([1] * 8 + [2, 3])), self.name("j")
        style = self.pick({"ascending": 10, "descending": 1.5, "reversed": 1, "run-time step": 0.5})
        if style == "run-time step":
            step = self.size(3, least=1)
        bounds = [start.text, stop.text, step.text]
        if style == "descending":
            bounds = [f"int({stop.text}) - 1", f"int({start.text}) - 1", f"-{step.text}"]
        elif step.text == "1":
            bounds = bounds[start.text == "0" : 2]
        iterable = f"range({', '.join(bounds)})"
        whole = (start.text + stop.text + step.text).isdigit() and stop.hi.max() <= 8
        self.enter(inner, name, start.lo, stop, step.lo)
        if start.text.isdigit() and (step.text == "1" or style == "ascending"):
            inner.indices[-1].first = int(start.text)
        head = [f"for {name} in {self.hinted(f'reversed({iterable})' if style == 'reversed' else iterable, whole)}:"]
        if self.chance(0.08):
            head.insert(0, f"{name} = -1")
            scope.readable.append(Value(name, int))
        if self.chance(0.05):
            head += indent(self.stop_at_end(inner, name))
        return head, []

    def stop_at_end(self, inner, name):
        """Leave the loop where an array ends, so that reading ahead to the loop's own end would be out of range."""
        array = self.new_data(write=False)
        if len(array.axes) > 1 or array.own:
            return ["pass"]
        array.axes[0].extent = self.lengths(6)
        return [f"if {name} >= len({array.name}):", "    break", *self.store(inner, self.element(array, [name]))]

    def for_elements(self, scope, inner, limit):
        arrays = [self.sized_array(scope, limit) for _ in range(self.rng.choice([1, 1, 2]))]
        if any(position or array.own for array, position in arrays):
            return self.for_range(scope, inner, limit)
        names = []
        for array, _ in arrays:
            names.append(name := self.name("x"))
            if len(array.axes) > 1 or isinstance(array.element, dict):
                inner.arrays.append(array.part(name, array.axes[1:]))
            else:
                inner.readable += [Value(name, array.element)] * 3
        sources = [f"reversed({array.name})" if self.chance(0.15) else array.name for array, _ in arrays]
        target, iterable = ", ".join(names), f"zip({', '.join(sources)})" if len(arrays) > 1 else sources[0]
        trips = np.min([array.axes[0].extent for array, _ in arrays], axis=0)
        if self.chance(0.6):
            name, first, extent = self.name("j"), self.rng.choice([0, 0, 0, 1]), arrays[0][0].axes[0].extent
            self.enter(inner, name, each(first), Index(arrays[0][0].length(0), extent, extent) + first)
            inner.indices[-1].hi = trips - 1 + first
            inner.indices[-1].first = first
            target, iterable = f"{name}, ({target})", f"enumerate({iterable}{', 1' * first})"
        else:
            inner.iterations = inner.iterations * trips
        return [f"for {target} in {self.hinted(iterable)}:"], []

    def while_counting(self, scope, inner, limit):
        stop, name, step = self.bound(scope, limit), self.name("j"), self.rng.choice([1, 1, 2])
        self.enter(inner, name, each(0), stop, step)
        inner.in_while = True
        inner.exits = tuple(word for word in inner.exits if word != "continue")
        first, test, advance = "0", f"{name} < {stop.text}", f"{name} += {step}"
        if self.chance(0.3):
            first, test, advance = plus(f"int({stop.text})", -1), f"{name} >= 0", f"{name} -= {step}"
        if self.chance(0.4):
            test += f" and {self.condition(inner)}"
        scope.readable.append(Value(name, int))
        head = [f"while {test}:"] if self.chance(0.8) else ["while True:", f"    if not ({test}):", "        break"]
        return [f"{name} = {first}", *head], [advance]

    def while_shifting(self, scope, inner, limit):
        """A loop that only its data ends."""
        name, kind = self.name("bits"), self.rng.choice([np.uint8, np.uint16])
        first = self.convert(self.expression(scope), kind)
        inner.readable.append(Value(name, kind))
        inner.in_while = True
        inner.iterations = inner.iterations * 4
        return [f"{name} = {first.text}", f"while {name}:", f"    {name} >>= {spell(kind)}({2 * kind().itemsize})"], []
