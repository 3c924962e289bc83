"""Inner loops that wait for themselves, inside outer iterations or work-items that may be interleaved as threads."""

from tests.fuzz.model import indent
from tests.fuzz.sketch import Sketch

_WITHOUT_RACES = {"guard", "inner exit", "skip", "triangle"}  # the twists that work-items may have


class ThreadKernel(Sketch):
    """A thread is `i`, or `h` and `i`. It works on `s`, and owns `out[OWN]` and the row `y[OWN, :]`."""

    SIZES = ("q", "n", "m", "p")
    DATA = ("x", "w", "v", "keys", "y", "out", "log")
    INDICES = {"starts": "3 * n", "columns": "m", "links": "m", "lengths": "m + 1", "places": "n"}  # noqa: RUF012
    ASCENDING = ("starts",)
    VOLUME = 300  # the interpreter runs one thread at a time, and so a whole round of slots for each iteration
    TWISTS = (
        *sorted(_WITHOUT_RACES),
        *("alias", "append", "carry", "collide", "earlier result", "earlier row", "exit", "in place", "last value"),
        *("pipe", "reduce", "shared table"),
    )

    def __init__(self, seed):
        super().__init__(seed)
        self.deep = self.chance(0.3)
        if self.chance(0.15):
            self.grid = ("q", "n") if self.deep else ("n",)
            self.twists &= _WITHOUT_RACES
        if self.chance(0.12):
            self.fixed["m"] = self.pick(3, 17, 20)
        if not self.grid and self.chance(0.08):
            self.fixed["n"] = self.pick(5, 17, 24)
        self.distance = self.pick(1, 1, 2, 3, 9) if self.twists & {"earlier result", "earlier row"} else 0
        self.reach["count"].append("q * n + 1")

    def body(self):
        lines = self.thread()
        if self.grid:
            self.reach |= {"h": ["q"], "i": ["n"]}
            ids = ("h", "i") if self.deep else ("i",)
            lines = [*(f"{name} = item.global_id({d})" for d, name in enumerate(ids)), *lines]
        else:
            lines = self.loop("i", "n", lines, unroll=0.12)
            if self.deep:
                around = self.pick([], [], ["carried += keys[h]"], ["c = keys[h]"])
                lines = self.loop("h", "q", self.pick([*around, *lines], [*lines, *around]))
        start = [*self.twist("append", "count = 0"), *self.twist("shared table", "chip = np.zeros(8, KIND)")]
        end = [*self.twist("append", "carried += KIND(count & 63)"), *self.twist("shared table", "carried += chip[1]")]
        text, plane = "\n".join([*start, *lines, *end]), "h, " * self.deep
        own = f"i + {self.distance}" if self.distance else "i"
        return text.replace("OWN", plane + own).replace("ROW", plane + "i").splitlines()

    def thread(self):
        lines = self.before()
        for number in range(self.pick(1, 1, 1, 1, 2, 2, 3)):
            lines += self.pick([], ["s = s * c"], ["out[OWN] = s"], ["u = s"]) if number else []
            loop = self.pick(
                *[self.fold] * 3, self.filter, self.filter, self.sparse_row, self.sparse_row, *self.rarer
            )()
            guarded = "guard" in self.twists and self.chance(0.7)
            lines += [f"if {self.pick(self.often('u'), 'i % 3 != 1', 'i > 1')}:", *indent(loop)] if guarded else loop
        return lines + self.after()

    @property
    def rarer(self):
        return self.chase, self.search, self.escape, self.in_memory, self.two_deep, self.private_table, self.arg_best

    def before(self):
        return [
            f"u = {self.pick('keys[i]', 'keys[i]', 'keys[i] * c', 'KIND(i)', 'c')}",
            *self.twist("skip", f"if {self.pick(self.often('u'), 'i == 2')}:\n    {self.skip}"),
            f"s = {self.pick('ZERO', 'ZERO', 'u', 'out[OWN]', 'c')}",
            *self.twist("carry", "s += carried", "u = carried", "if i & 3 == 3:\n    s = carried"),
            *self.twist("earlier result", "s += out[ROW]", "u = out[ROW]"),
            *self.twist("pipe", "", "s += inlet0.read()", "outlet0.write(u)"),
        ]

    @property
    def skip(self):
        return "return" if self.grid else "continue"

    def after(self):
        result = self.pick("s", "s", "s + u", "s * c", "s / c" if self.is_float else "s // (c | 1)")
        store = f"out[OWN] = {result}"
        leave = f"if {self.pick(self.seldom('s'), self.seldom('u'), 'i == 9')}:\n    {self.pick('break', 'return s')}"
        ends = [
            self.pick([store], [store], [store], ["out[OWN] += s"], [f"if {self.often('s')}:", f"    {store}"]),
            self.twist("append", f"if {self.often('s')}:\n    log[count] = s\n    count += 1"),
            self.twist("carry", "carried = s"),
            self.twist("collide", "log[places[i]] = s", "log[0] = s", "log[places[i]] += s", "log[i // 2] = s"),
            self.twist("exit", leave),
            self.twist("in place", "keys[i + 1] = s", "w[0] = s", "w[i] = s", "x[ROW, 0] = s", "v[places[i]] = s"),
            self.twist("last value", "carried = s", f"if {self.often('s')}:\n    carried = s"),
            self.twist("pipe", "outlet0.write(s)", "outlet0.write(s + inlet0.read())"),
            self.twist("reduce", f"carried = {self.step('carried', 's')}", "carried = max(carried, s)"),
            self.twist("shared table", "chip[i & 7] = s", "chip[1] += s"),
        ]
        self.rng.shuffle(ends)
        return [line for end in ends for line in end]

    # Inner loops

    def term(self):
        return self.pick("x[ROW, j]", "x[ROW, j] * w[j]", "x[ROW, j] * w[j]", "w[j] * u", "v[columns[j]]")

    def extras(self, at):
        """The twists that stand inside an inner loop, whose step is `at`."""
        stop = self.pick(self.seldom("s"), f"{at} == 3", f"{at} > i")
        return [
            *self.twist("collide", "", "", f"log[{at}] = s", f"log[{at}] += s"),
            *self.twist("earlier row", f"s += y[ROW, {at}]\ny[OWN, {at} + {self.pick(0, 0, 1)}] = s"),
            *self.twist("earlier row", "", "", f"s += y[ROW, {at} + 2]"),
            *self.twist("exit", "", "", f"if {self.seldom('s')}:\n    return s"),
            *self.twist("in place", "", "", f"w[{at}] = s", f"x[ROW, {at} + 1] = s"),
            *self.twist("inner exit", f"if {stop}:\n    break"),
            *self.twist("pipe", "", "", "s += inlet0.read()", "outlet0.write(s)"),
            *self.twist("reduce", "", "", f"carried = {self.step('carried', 's')}"),
            *self.twist("shared table", "", f"s += chip[{at} & 7]", f"chip[{at} & 7] += s"),
        ]

    def along_row(self, body):
        start, stop = self.pick(*[("0", "m")] * 4, ("0", "lengths[i]"))
        if "triangle" in self.twists:
            start, stop = self.pick(("0", "min(i, m)"), ("i", "m"), ("0", "i"), ("0", "i + 1"), ("i + 1", "n"))
            self.most["n"] = 23
        skip = self.twist("skip", "", f"if {self.often('w[j]')}:\n    continue")
        return self.loop("j", stop, [*skip, *body, *self.extras("j")], start=start, unroll=0.05)

    def fold(self):
        update = [f"s = {self.step('s', self.term())}"]
        both = [*update, f"u = {self.step('u', 's')}"]
        return self.along_row(self.pick(update, update, update, both, [f"if {self.often('w[j]')}:", *indent(update)]))

    def filter(self):
        first_order = [f"s = {self.step('s', self.term())}"]
        second_order = [f"s, u = {self.step('s', self.term())} - u, s"]
        store = self.pick(["y[OWN, j] = s"], ["y[OWN, j] = s"], [f"if {self.often('s')}:", "    y[OWN, j] = s"])
        return self.along_row([*self.pick(first_order, second_order), *store])

    def in_memory(self):
        return [*self.along_row([f"out[OWN] = {self.step('out[OWN]', self.term())}"]), "s += out[OWN]"]

    def arg_best(self):
        keep = [f"if (t := {self.term()}) * c > s:", "    s, best = t * c, j"]
        return ["best = 0", *self.along_row(keep), "u += KIND(best)", "s += u"]

    def two_deep(self):
        inner = self.loop("k", "p", [f"t = {self.step('t', self.pick('v[k] * w[j]', 'x[ROW, j + k]'))}"])
        return self.along_row([f"t = {self.pick('ZERO', 's')}", *inner, f"s = {self.step('s', 't')}"])

    def private_table(self):
        size = self.pick(4, 32, 128)
        update = f"chip_own[columns[j] & {size - 1}] += {self.term()}"
        return [f"chip_own = np.zeros({size}, KIND)", *self.along_row([update]), "s += chip_own[0] - chip_own[i & 3]"]

    def sparse_row(self):
        term = self.pick("w[e] * v[columns[e]]", "w[e] * v[columns[e]]", "w[e]")
        self.most["n"] = min(self.most.get("n", 33), 33)  # rows that are not in order are long
        return self.loop("e", "starts[i + 1]", [f"s = {self.step('s', term)}", *self.extras("e")], start="starts[i]")

    def counted_while(self, test, body):
        """The count bounds a loop that the data alone might never end."""
        most = self.pick("5", "9", "lengths[i]")
        self.reach["steps"].append(f"{most} + 1")
        body = [*body, "steps += 1", *self.extras("steps")]
        bottom_tested = ["while True:", *indent([*body, f"if steps >= {most} or not ({test}):", "    break"])]
        self.reach["steps"].append("2")
        top_tested = [f"while steps < {most} and {test}:", *indent(body)]
        return ["steps = 0", *self.pick(top_tested, top_tested, bottom_tested), "s += KIND(steps)"]

    def chase(self):
        self.reach["node"].append("max(m, 1)")
        hop = [f"s = {self.step('s', 'v[node]')}", "node = links[node]"]
        return [
            "node = columns[i]",
            *self.pick(self.counted_while, lambda _, hop: self.along_row(hop))("node != 0", hop),
        ]

    def escape(self):
        if self.is_float:
            return self.counted_while("s * s < 900", [self.pick("s = s * s * 0.125 + u", "s, u = s * u + c, s - u")])
        return self.counted_while("s & 7 != 1", [self.pick("s = s * 3 + 1 if s & 1 else s >> 1", "s = s * s + u")])

    def search(self):
        self.reach["middle"].append("m")
        halve = [
            "middle = (low + high) // 2",
            "if v[middle] < u:",
            "    low = middle + 1",
            "else:",
            "    high = middle",
        ]
        return ["low, high = 0, m", "while low < high:", *indent([*halve, *self.extras("middle")]), "s += KIND(low)"]
