"""Affine nests in every loop order, which may be interchanged, tiled, or unrolled on an outer loop."""

from tests.fuzz.model import indent, plus
from tests.fuzz.sketch import Sketch

_SIZE_OF = {"i": "n", "j": "m", "k": "p"}


class ReorderingKernel(Sketch):
    SIZES = ("n", "m", "p")
    DATA = ("a", "b", "out", "cube", "turned", "v", "sums", "log")
    INDICES = {"places": "n"}  # noqa: RUF012
    TWISTS = ("alias", "between", "carry", "collide", "exit", "guard", "in place", "pipe", "shift", "triangle")

    def __init__(self, seed):
        super().__init__(seed)
        self.unrolled = self.pick(None, None, None, 0, 0, 1, 1, 2)  # the depth of the loop that has lanes
        for size in self.SIZES:
            if self.chance(0.08) and not self.fixed:
                self.fixed[size] = self.pick(3, 8, 17, 20)
        self.reach |= {variable: [size] for variable, size in _SIZE_OF.items()}
        self.source_array = "out" if "in place" in self.twists else "a"

    def body(self):
        shapes = (self.transpose, self.product, self.dot_products, self.column_walk)
        lines = self.pick(*shapes, *shapes, self.permute_axes, self.wavefront)()
        return lines + self.pick(*[list] * 6, self.transpose)()

    def shuffled(self, variables):
        return self.rng.sample(variables, len(variables))

    def at(self, *variables):
        """Subscripts. The twist moves them, which gives the dependences of an in-place nest every direction."""
        if "shift" not in self.twists and not ("in place" in self.twists and self.chance(0.5)):
            return ", ".join(variables)
        moved = (
            (plus(name, self.pick(0, 1, 1, 2)), f"{_SIZE_OF[name]} - 1 - {name}", f"2 * {name}") for name in variables
        )
        return ", ".join(self.rng.choices(forms, (8, 1, 1))[0] for forms in moved)

    def nest(self, variables, body, outer=()):
        """Loops over `variables`, the first outermost, which stand inside those over `outer`."""
        order = [*outer, *variables]
        for depth in reversed(range(len(outer), len(order))):
            variable, start, stop = order[depth], "0", _SIZE_OF[order[depth]]
            if depth and "triangle" in self.twists and self.chance(0.7):
                edge = self.pick(*order[:depth])
                start, stop = self.pick((edge, stop), (f"{edge} + 1", stop), ("0", f"min({edge} + 1, {stop})"))
            body = self.loop(variable, stop, body, start=start, unroll=depth == self.unrolled)
            if depth and self.chance(0.6):
                edge = order[depth - 1]
                extra = self.twist("between", f"log[{edge}] = carried", f"v[{edge}] += c", f"c = out[{edge}, 0]")
                body = self.pick([*extra, *body], [*body, *extra])
        return body

    def twisted(self, lines, value, variables):
        """The innermost body `lines`, with its twists. They may use `value`."""
        first, second = self.rng.sample(variables, 2)
        tests = self.often(value), f"{first} != {second}", f"{first} <= {second}", f"({first} + {second}) & 1"
        if "guard" in self.twists:
            lines = [f"if {self.pick(*tests)}:", *indent(lines)]
        stop = self.pick(self.seldom(value), f"{first} + {second} == 11")
        places = f"{first} + {second}", first, "0", f"places[{first}]"
        return [
            *lines,
            *self.twist("carry", f"carried = {self.step('carried', value)}", f"carried = {value}", f"c = {value}"),
            *self.twist("collide", f"log[{self.pick(*places)}] = {value}", f"log[{first} + {second}] += {value}"),
            *self.twist("exit", f"if {stop}:\n    {self.pick('break', 'break', f'return {value}')}"),
            *self.twist("pipe", f"outlet0.write({value})", f"log[{first}] = inlet0.read()"),
        ]

    def transpose(self):
        element, target = f"{self.source_array}[{self.at('i', 'j')}]", f"out[{self.at('j', 'i')}]"
        value = self.pick(*[element] * 3, f"{element} * c", f"{element} + b[j, i]", f"{element} - b[i, j]", "KIND(i)")
        forms = [[f"{target} = {value}"]] * 4 + [[f"{target} += {value}"], [f"{target} = {value}", "b[i, j] = c"]]
        forms += [[f"{target}, {element} = {element}, {target}"]] * (1 + 2 * ("in place" in self.twists))
        return self.nest(self.shuffled("ij"), self.twisted(self.pick(*forms), element, "ij"))

    def permute_axes(self):
        element = f"cube[{self.at(*'ijk')}]"
        target = f"{'cube' if 'in place' in self.twists else 'turned'}[{self.at(*self.shuffled('ijk'))}]"
        return self.nest(self.shuffled("ijk"), self.twisted([f"{target} = {element}"], element, "ijk"))

    def factors(self):
        left = f"{self.source_array}[{self.at(*self.pick('ik', 'ik', 'ki'))}]"
        right = f"{self.pick('b', 'b', 'b', 'a')}[{self.at(*self.pick('kj', 'kj', 'jk'))}]"
        return left, f"{left} * {right}"

    def product(self):
        (left, term), target = self.factors(), f"out[{self.at('i', 'j')}]"
        update = self.pick(f"{target} += {term}", f"{target} = {self.step(target, term)}")
        first, *rest = self.shuffled("ijk")
        inner = self.nest(rest, self.twisted([update], left, "ijk"), [first])
        if first != "k" and self.chance(0.3):
            other = "j" if first == "i" else "i"
            inner = self.nest([other], [f"{target} {self.pick('= 0', '*= c')}"], [first]) + inner
        return self.nest([first], inner)

    def dot_products(self):
        (left, term), target, outer = self.factors(), f"out[{self.at('i', 'j')}]", self.shuffled("ij")
        total = self.pick("s", "s", "s", target)
        inner = self.nest("k", self.twisted([f"{total} = {self.step(total, term)}"], left, "ijk"), outer)
        end = [f"{target} = {self.pick('s', 's', f's * c + {target}')}"] if total == "s" else []
        return self.nest(outer, [f"{total} = {self.pick('ZERO', 'ZERO', 'v[j]')}", *inner, *end])

    def column_walk(self):
        element = f"{self.source_array}[{self.at('i', 'j')}]"
        term = self.pick(element, element, f"{element} * v[i]", f"{element} * v[j]")
        if self.chance(0.35):
            update = f"sums[j] = {self.step('sums[j]', term)}"
            return self.nest(self.shuffled("ij"), self.twisted([update], element, "ij"))
        body = [f"s = {self.step('s', term)}", *self.pick([], [], [f"out[{self.at('i', 'j')}] = s"])]
        second_walk = self.pick([], [], [], self.nest("i", [f"out[i, j] = {element} - s"], "j"))
        return self.nest(
            "j", ["s = ZERO", *self.nest("i", self.twisted(body, "s", "ij"), "j"), "sums[j] = s", *second_walk]
        )

    def wavefront(self):
        """Each element takes from two neighbours, which may lie on any side."""
        first, second = (f"out[{plus('i', self.pick(0, 1, 2))}, {plus('j', self.pick(0, 1, 2))}]" for _ in range(2))
        update = f"out[i + 1, j + 1] = {self.step(first, self.pick(second, 'a[i, j]'))}"
        return self.nest(self.shuffled("ij"), self.twisted([update], first, "ij"))
