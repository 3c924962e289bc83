"""Nests that read what they have just written to global memory, or chase indices in it, with caches that evict."""

from tests.fuzz.model import indent
from tests.fuzz.sketch import Sketch


class CacheKernel(Sketch):
    SIZES = ("n", "m", "p")
    DATA = ("a", "b", "t", "u", "grid", "log")
    INDICES = {"keys": "m", "others": "m", "links": "m"}  # noqa: RUF012
    ASCENDING = ("others",)
    TWISTS = ("alias", "around", "exit", "guard", "pipe", "second read", "second write", "then stream")

    def __init__(self, seed):
        super().__init__(seed)
        if self.chance(0.15):
            self.twists.add("alias")
        self.reach |= {"at": ["m"], "to": ["m"]}

    def body(self):
        if not self.is_float and self.chance(0.2):
            return self.in_turn()
        shapes = (self.scatter, self.scatter, self.relax, self.wavefront, self.substitute, self.sort, self.chase)
        lines = self.pick(*shapes)() + self.pick(list, list, list, self.scatter, self.chase)()
        return lines + (self.loop("j", "m", ["u[j] = t[j]"]) if "then stream" in self.twists else [])

    def _arrays(self, shapes, launches):
        for name, annotation, specs in super()._arrays(shapes, launches):
            entries = self.pick(None, None, 2, 2, 4, 4, 8, 16, 64) if self.chance(0.97) else 0
            if entries is not None and (name in ("t", "grid", "links") or self.chance(0.4)):
                annotation = f"Annotated[{annotation}, Cache({entries})]"
            yield name, annotation, specs

    def update(self, element, term):
        cheap = f"{element} + {term}" if self.is_float else self.pick(f"{element} ^ {term}", f"{element} + 1")
        return self.pick(
            [f"{element} = {self.step(element, term)}"],
            [f"{element} = {cheap}"],
            [f"if {term} > {element}:", f"    {element} = {term}"],
            [f"carried = {self.step('carried', element)}", f"{element} = {term}"],
        )

    def twisted(self, lines, value, other):
        """`other` is another element of the array that `lines` update."""
        lines = [*lines, *self.twist("second read", f"carried = {self.step('carried', other)}")]
        extra = self.twist("second write", f"{other} = {value}", f"if {self.often(value)}:\n    {other} += c")
        lines = self.pick([*lines, *extra], [*extra, *lines])
        if "guard" in self.twists:
            lines = [f"if {self.often(self.pick(value, value, other))}:", *indent(lines)]
        lines += self.twist("pipe", f"outlet0.write({other})", f"{other} = inlet0.read()")
        return lines + self.twist("exit", *(f"if {self.seldom(x)}:\n    break" for x in (value, other)))

    def around(self, loop, element):
        before = self.twist("around", f"{element} = c", f"carried += {element}", f"{element} *= c", "")
        return [*before, *loop, *self.twist("around", f"{element} += carried", f"log[i] = {element}", "")]

    def scatter(self):
        key = self.pick("keys[i]", "keys[i]", "others[i]", "links[keys[i]]", "m - 1 - keys[i]")
        lines = self.twisted(self.update(f"t[{key}]", "a[i]"), "a[i]", self.pick("t[others[i]]", "t[0]"))
        loop = self.loop("i", "n", lines, unroll=0.15)
        return self.loop("k", "p", loop) if self.chance(0.4) else loop

    def relax(self):
        term = self.pick("grid[i, k] + grid[k, j]", "b[k, j]", "grid[k, j]", "grid[j, i]")
        lines = self.twisted(self.update("grid[i, j]", term), "a[j]", "grid[k, i]")
        outer, middle = self.rng.sample([("k", "p"), ("i", "n")], 2)
        return self.loop(*outer, self.loop(*middle, self.around(self.loop("j", "m", lines), "grid[i, k]")))

    def wavefront(self):
        near = [f"grid[i + {down}, j + {across}]" for down in range(3) for across in range(4)]
        first, second, *rest = self.rng.sample(near, self.pick(2, 3, 4, 5))
        value = self.pick(f"{first} + {second}", f"({first} if {self.often('a[j]')} else {second})")
        lines = self.twisted([f"grid[i + 1, j + 1] = {' + '.join([value, *rest])}"], "a[j]", "grid[i, j]")
        nest = self.loop("i", "n", self.around(self.loop("j", "m", lines), "grid[i + 1, 0]"))
        return self.loop("k", "p", nest) if self.chance(0.3) else nest

    def substitute(self):
        element, term = self.pick(("t[i]", "t[j]"), ("t[j]", "t[i]"), ("t[j]", "b[i, j]"), ("t[i + j]", "t[j + 1]"))
        lines = self.twisted(self.update(element, term), "a[j]", "t[j + 1]")
        return self.loop("i", "n", self.around(self.loop("j", self.pick("i", "m"), lines, unroll=0.1), "t[i]"))

    def sort(self):
        insert = ["x = t[i]", "at = i", "while at > 0 and t[at - 1] > x:", "    t[at] = t[at - 1]", "    at -= 1"]
        swap = ["if t[j] > t[j + 1]:", "    t[j], t[j + 1] = t[j + 1], t[j]"]
        split = ["if t[i] < c:", "    t[i], t[at] = t[at], t[i]", "    at += 1"]
        return self.pick(
            self.loop("i", "m", [*insert, "t[at] = x"]),
            self.loop("i", "n", self.loop("j", "m", swap)),
            ["at = 0", *self.loop("i", "m", split)],
        )

    def in_turn(self):
        """An unrolled loop keeps the cache from the whole nest. At one slow pace, all its loops may be flattened."""
        ii = 12 if "alias" in self.twists else 24
        self.reach |= {"i": ["n"], "j": ["n"], "spot": ["4"], "place": ["4"]}

        def hop(array, at, more="", target=None):
            step = f"{at} = ({at}{more} + (2 if {self.often(f'{array}[{at}]')} else 1)) & 3"
            return [f"for i in pipeline(range(n), ii={ii}):", *indent([step, f"{array}[{target or at}] = KIND({at})"])]

        stream = [f"for j in unroll(pipeline(range(n), ii={ii}), 2):", "    carried += t[j]"]
        if "alias" in self.twists:  # two caches of one memory
            loops = [*hop("t", "place"), *stream, *hop("u", "spot", " + i32(i) // i32(n)")]
        else:
            loops = [*stream, *hop("t", "spot", target="links[keys[i]]")]
        return ["spot = place = 0", *self.loop("k", "p", loops)]

    def chase(self):
        step = self.pick(["at = links[at]"], ["to = links[at]", "links[at] = keys[i]", "at = to"])
        step += self.pick([], ["at = links[at]"], [f"if {self.often('t[at]')}:", "    at = keys[i]"])
        use = self.pick(["carried += t[at]"], self.update("t[at]", "a[i]"))
        # Every index that the data can give must be in the arrays, even if `m` is 0.
        reach = ["if m < 0:", "    links[keys[0]] = t[keys[0]] > 0"]
        return [*reach, "at = 0", *self.loop("i", "n", self.twisted([*step, *use], "a[i]", "t[keys[i]]"))]
