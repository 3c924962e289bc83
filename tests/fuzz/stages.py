"""Loops in a row that load a block, work on it on chip and store it, so that those of different blocks may overlap."""

from tests.fuzz.model import indent
from tests.fuzz.sketch import Sketch


class StageKernel(Sketch):
    """Block `b` has `m` elements. `tiles` and `scalars` are what the stages so far have left for the later ones."""

    SIZES = ("q", "n", "m")
    DATA = ("x", "w", "y", "out", "log")
    INDICES = {"lengths": "m + 1", "shuffle": "m", "places": "n"}  # noqa: RUF012
    VOLUME = 300
    TWISTS = (
        *("alias", "carry", "collide", "earlier block", "exit", "guard", "in place", "kept tile", "kept tile"),
        *("partial", "partial", "pipe", "ragged", "through memory"),
    )

    def __init__(self, seed):
        super().__init__(seed)
        self.room = self.pick(6, 17, 17, 18, 20, 24, 32, 32, 66)
        self.most["m"] = self.room
        if self.chance(0.55):
            self.fixed["m"] = self.room
        self.tiles, self.scalars = [], ["c"]
        self.unread = []
        self.cached = False  # whether `lengths` is
        self.declared = []  # each tile's allocation
        self.outside = "kept tile" in self.twists or self.chance(0.25)

    def body(self):
        if not self.twists and self.chance(0.3):
            return self.ragged_rows()
        stages = [self.load() for _ in range(self.pick(1, 1, 1, 2))]
        kinds = (self.map, self.map, self.fold, self.fold, self.scan, self.scatter, self.all_pairs, self.turn)
        stages += [self.pick(*kinds)() for _ in range(self.pick(0, 1, 1, 1, 2, 2, 3))]
        if len(stages) > 2 and self.chance(0.2):  # an inner loop passes the tiles back and forth
            stages[-2:] = [self.loop("h2", "q", stages[-2] + stages[-1])]
        stages += [self.store() for _ in range(self.pick(1, 1, 1, 1, 2))]
        latest = self.scalars[-1]
        stop = self.pick(self.seldom(latest), self.seldom(f"{self.tiles[0]}[0]"), "b == 3")
        for extra in (
            self.twist("exit", f"if {stop}:\n    {self.pick('break', 'continue', f'return {latest}')}"),
            self.twist("pipe", "", f"outlet0.write({latest})", "c = inlet0.read()"),
            self.twist("collide", f"log[places[b]] += {latest}", f"log[0] = {self.tiles[-1]}[1]"),
        ):
            stages.insert(self.rng.randint(1, len(stages)), extra)
        stages.append(self.twist("carry", f"c = {latest} + {self.tiles[-1]}[0]", f"carried += {self.tiles[-1]}[1]"))

        block = [f"{name} = ZERO" for name in self.scalars[1:]] + [line for stage in stages for line in stage]
        lines = self.loop("b", "n", block if self.outside else self.declared + block)
        if self.chance(0.15):
            lines = self.loop("h", "q", [*self.pick([], ["c += w[h]"]), *lines])
        if not self.outside:
            return lines
        return [*self.declared, *lines, *self.pick([], [f"carried += {self.pick(*self.tiles)}[2]"])]

    def ragged_rows(self):
        """An access process may read the lengths too, while a stage overwrites them or the nest empties their cache."""
        self.cached = self.chance(0.5)
        length = "lengths[places[b]]" if self.cached else "lengths[b]"
        fold = self.loop("i", length, [f"total = {self.pick('max(total, x[b, i])', 'x[b, i] - total')}"])
        block = ["total = ZERO", *fold, *self.loop("i", "m", ["y[b, i] = total"])]
        if not self.cached:
            return self.loop("b", "n", [*block, f"lengths[b] = 1 if {self.often('total')} else 0"])
        return self.loop("h", "q", [*self.loop("b", "n", block), "x[0, 0] = y[0, 0]"])  # only `b` has stages

    def _arrays(self, shapes, launches):
        for name, annotation, specs in super()._arrays(shapes, launches):
            cached = self.cached and name == "lengths"
            yield name, f"Annotated[{annotation}, Cache(16)]" if cached else annotation, specs

    def new_tile(self):
        self.tiles.append(name := f"chip{len(self.declared)}")
        self.unread.append(name)
        start = self.pick(*[f"np.zeros({self.room}, KIND)"] * 3, f"np.full({self.room}, 3, KIND)")
        self.declared.append(f"{name} = {start}")
        return name

    def sweep(self, body):
        """A stage's loop over the block, or over some of it."""
        stop = self.pick("m", "lengths[b]", "min(b, m)") if "ragged" in self.twists else "m"
        if "partial" in self.twists and self.chance(0.5):
            body = [f"if {self.pick(self.often('x[b, i]'), '(i + b) % 3', 'i != b')}:", *indent(body)]
        leave = self.twist("exit", "", "", "", f"if {self.seldom('x[b, i]')}:\n    break")
        return self.guarded(self.loop("i", stop, [*body, *leave], unroll=0.06))

    def guarded(self, lines):
        if "guard" in self.twists and self.chance(0.5):
            return [f"if {self.pick('b & 1', 'b > 0', 'b % 3 != 2', self.often('w[b]'))}:", *indent(lines)]
        return lines

    def element(self):
        tile = self.unread.pop() if self.unread else self.pick(*self.tiles, self.tiles[-1])
        return f"{tile}[{self.pick('i', 'i', 'i', 'm - 1 - i', 'm - 1 - i', 'shuffle[i]', 'max(i - 1, 0)', 'i // 2')}]"

    def value(self):
        first, scalar = self.element(), self.pick(*self.scalars, self.scalars[-1])
        if self.unread or self.chance(0.25):
            first = f"({first} + {self.element()})"
        return self.pick(first, f"{first} * {scalar}", f"{scalar} - {first}")

    # Stages

    def load(self):
        tile = self.new_tile()
        if not self.twists and self.chance(0.15):
            return [f"{tile}[0:m] = x[b, 0:m]"]
        value = self.pick("x[b, i]", "x[b, i]", "x[b, i] * c", "x[b, i] + w[i]", "w[b * m + i]", "x[places[b], i]")
        [value] = self.twist("earlier block", "y[b, i]", "y[b, m - 1 - i]", "y[places[b], i]") or [value]
        [value] = self.twist("pipe", value, "inlet0.read()") or [value]
        assign = self.pick("=", "+=") if "kept tile" in self.twists else "="
        return self.sweep([f"{tile}[{self.pick('i', 'i', 'i', 'm - 1 - i')}] {assign} {value}"])

    def map(self):
        value = self.value()
        if "kept tile" in self.twists and self.chance(0.5):  # what the last block left, or what the next will find
            return self.sweep([f"{self.pick(*self.tiles)}[i] += {value}"])
        if "through memory" in self.twists:
            return self.sweep([f"log[i] = {value}"]) + self.sweep([f"{self.new_tile()}[i] = log[m - 1 - i]"])
        return self.sweep([f"{self.new_tile()}[i] = {value}"])

    def fold(self):
        value, total = self.value(), f"total{len(self.scalars)}"
        self.scalars.append(total)
        update = self.pick(self.step(total, f"({value})"), f"max({total}, {value})")
        after = self.pick([], [], [f"{total} = {total} * c + w[b]"], [f"out[b] = {total}"])
        return [*self.sweep([f"{total} = {update}", *self.twist("pipe", "", "", f"outlet0.write({total})")]), *after]

    def scan(self):
        tile = self.tiles[-1]
        return self.sweep([f"{tile}[i] = {self.step(f'{tile}[max(i - 1, 0)]', f'{tile}[i]')}"])

    def scatter(self):
        value = self.value()
        return self.sweep([f"{self.new_tile()}[shuffle[i]] {self.pick('=', '+=')} {value}"])

    def all_pairs(self):
        """A stage that is a nest of its own."""
        term = f"{self.element()} * {self.pick(*self.tiles)}[j]"
        inner = self.loop("j", "min(m, 3)", [f"s = {self.step('s', term)}"])
        return self.sweep(["s = ZERO", *inner, f"{self.new_tile()}[i] = s"])

    def turn(self):
        """Through a tile of two axes, which is written by rows and read by columns."""
        value, name, rows = self.value(), f"chip{len(self.declared)}", -(-self.room // 4)
        self.declared.append(f"{name} = np.zeros(({rows}, 4), KIND)")
        written = self.sweep([f"{name}[i // 4, i % 4] = {value}"])
        return written + self.sweep([f"{self.new_tile()}[i] = {name}[i % {rows}, i // {rows}]"])

    def store(self):
        if not self.twists and self.chance(0.15):
            return [f"y[b, 0:m] = {self.tiles[-1]}[0:m]"]
        target = self.pick("y[b, i]", "y[b, i]", "y[b, i]", "y[i, b]")
        [target] = self.twist("in place", "x[b, i]", "x[b + 1, i]", "x[b + 2, m - 1 - i]", "w[i]") or [target]
        [target] = self.twist("earlier block", "y[b + 1, i]", "y[b + 2, i]") or [target]
        [target] = self.twist("collide", target, "y[places[b], i]", "log[b + i]") or [target]
        line = f"{target} {self.pick('=', '=', '=', '+=')} {self.value()}"
        return self.sweep([line, *self.twist("pipe", "", f"outlet0.write({self.element()})")])
