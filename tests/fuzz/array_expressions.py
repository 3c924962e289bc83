"""Whole-array expressions of a given shape.

A length is the text that the kernel would compute it by. Two are equal if they are at every one of some sample points.
So no length is broadcast unless the source shows that it is 1.
"""

import functools
import random

import numpy as np

from tests.fuzz.model import spell

TYPES = [np.int8, np.uint8, np.int16, np.int16, np.uint16, np.int32, np.int32, np.int64, np.float32]
SLICES = [
    ":",
    "::-1",
    "1:",
    ":-1",
    "2:",
    ":-2",
    "1:-1",
    "::2",
    "1::2",
    "::-2",
    "-2::-1",
    ":0:-1",
    ":3",
    "-2:",
    "3:0:-1",
]
SLICES += ["k:", ":k", ":+(-k)", "k::-1"]


class NoFit(Exception):
    """The arrays at hand do not allow this choice."""


class ArrayExpressions:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.lengths = "fixed"  # or "bounded" or "free", for the arguments
        self.points = []  # values for the names that lengths are made of
        self.names = {}  # as Python has them in one launch, which gives each expression's type
        self.shapes = {}  # of the arrays in scope
        self.counters = {}  # of the loops round this point, with their ends
        self.numbers = []
        self.focus = None  # an array to prefer, so that reads meet stores
        self.values = functools.cache(self._values)

    def pick(self, *choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def _values(self, text):
        code = compile(text, "", "eval")
        return tuple(eval(code, {"np": np}, point) for point in self.points)

    def never_empty(self, *lengths):
        return all(min(self.values(length)) > 0 for length in lengths)

    def dtype(self, text):
        return np.asarray(eval(text, self.names)).dtype

    def sliced(self, length, key):
        """The length that a slice leaves."""
        left = f"len(range({length})[{key}])"
        cuts = [f"max({length} - {cut}, 0)" for cut in (1, 2, "k", *self.counters)]
        ends = [f"min({length}, {end})" for end in (2, 3, "k", "k + 1", *self.counters)]
        halves = [f"(({length} + 1) // 2)", f"({length} // 2)"]
        for text in (length, "1", "2", "3", *cuts, *ends, *halves):
            if self.values(text) == self.values(left):
                return text
        raise NoFit

    def slices(self):
        return [*SLICES, *(key for name in self.counters for key in (f":{name}", f"{name}:") * 3)]

    def slice_to(self, length, wanted):
        have, want = self.values(length), self.values(wanted)
        if have == want:
            return self.pick(":", ":", ":", "::-1")
        keys = [key for key in self.slices() if self.values(f"len(range({length})[{key}])") == want]
        if keys:
            return self.pick(*keys)
        if all(x >= y for x, y in zip(have, want, strict=True)):
            return self.pick(f":{wanted}", f"{length} - {wanted}:")
        raise NoFit

    def index(self, length):
        own = [name for name, end in self.counters.items() if self.values(end) == self.values(length)]
        if own:
            return self.pick(*own)
        if not self.never_empty(length):
            raise NoFit
        return self.pick("0", "-1", f"k % {length}")

    def variable(self):
        if self.focus in self.shapes and self.chance(0.5):
            return self.focus
        return self.pick(*self.shapes, *list(self.shapes)[-2:] * 2)

    def any_part(self, text, shape):
        """Some view of an array, and its shape."""
        keys, lengths = [], []
        for length in shape:
            if len(shape) > 1 and (lengths or not keys) and self.chance(0.2):
                keys.append(self.index(length))
            else:
                keys.append(self.pick(":", self.pick(*self.slices())))
                lengths.append(self.sliced(length, keys[-1]))
        text = f"{text}[{', '.join(keys)}]"
        if len(lengths) > 1 and self.chance(0.2):
            return f"{text}.T", tuple(lengths[::-1])
        if len(lengths) > 1 and self.chance(0.05):
            return text + self.pick(".ravel()", ".reshape(-1)"), (f"({' * '.join(lengths)})",)
        return text, tuple(lengths)

    def any_shape(self):
        shape = self.shapes[self.variable()]
        return shape if self.chance(0.6) else self.any_part("", shape)[1]

    def any_length(self):
        return self.pick(*self.any_shape())

    def part(self, text, own, shape):
        if len(own) < len(shape):
            raise NoFit
        if len(own) > 1 and self.chance(0.25):
            text, own = f"{text}.T", own[::-1]
        kept = dict(zip(sorted(self.rng.sample(range(len(own)), len(shape))), shape, strict=True))
        keys = [self.slice_to(each, kept[at]) if at in kept else self.index(each) for at, each in enumerate(own)]
        return text if set(keys) == {":"} else f"{text}[{', '.join(keys)}]"

    def leaf(self, shape):
        for _ in range(8):
            try:
                return self.part(name := self.variable(), self.shapes[name], shape)
            except NoFit:
                continue
        if len(shape) == 1:
            return f"np.arange({shape[0]})"
        return f"np.add.outer({self.leaf(shape[:1])}, {self.leaf(shape[1:])})"

    def array(self, shape, depth):
        forms = [self.arithmetic] * 7 + [self.unary, self.unary, self.chosen, self.subscripted, self.subscripted]
        forms += [self.reduced, self.reduced, self.scanned, self.product, self.gathered, self.joined, self.moved]
        forms += [self.moved, self.reshaped, self.created, self.ordered, self.routine, self.routine]
        while depth > 0 and self.chance(0.85):
            try:
                return self.pick(*forms)(shape, depth - 1)
            except NoFit:
                continue
        return self.leaf(shape)

    def integers(self, shape, depth):
        """Floats would make the order of a sum matter, and the sign of an extreme that is zero."""
        text = self.array(shape, depth)
        return text if self.dtype(text).kind in "iu" else f"({text} > 1).astype({spell(self.pick(*TYPES[:6]))})"

    def mask(self, shape, depth):
        return f"({self.array(shape, depth)} {self.pick('>', '<', '!=', '>=')} {self.pick('0', '2', 'k')})"

    def indices(self, shape, length, depth):
        if not self.never_empty(length):
            raise NoFit
        return f"({self.integers(shape, depth)}.astype(i32) % {length}{self.pick('', '', f' - {length}')})"

    def number(self, depth):
        if depth <= 0 or self.chance(0.5):
            return self.pick("1", "2", "3", "k", *self.counters, *self.numbers * 2)
        shape = self.any_shape()
        x, mask = self.integers(shape, depth - 1), self.mask(shape, 0)
        forms = [f"{x}.sum()", f"{x}[{mask}].sum()", f"np.count_nonzero({x})", f"{mask}.any()", f"np.vdot({x}, {x})"]
        if self.never_empty(*shape):
            forms += [f"{x}.max()", f"{x}.argmin()", *[f"{x}[{', '.join(map(self.index, shape))}]"] * 2]
        return self.pick(*forms)

    def operand(self, shape, depth):
        """Anything that broadcasts to the shape."""
        if self.chance(0.3):
            return self.number(depth)
        if len(shape) > 1 and self.chance(0.4):
            return self.pick(self.array(shape[1:], depth), f"{self.array(shape[:-1], depth)}[..., None]")
        return self.array(shape, depth)

    def arithmetic(self, shape, depth):
        x, y = self.rng.sample([self.array(shape, depth), self.operand(shape, depth)], 2)
        forms = [f"({x} {symbol} {y})" for symbol in "+++--*<"]
        if "f" not in (self.dtype(x).kind, self.dtype(y).kind):
            forms += [f"({x} ^ {y})", f"np.maximum({x}, {y})"]
        return self.pick(*forms)

    def unary(self, shape, depth):
        x, kind = self.array(shape, depth), spell(self.pick(*TYPES))
        forms = [f"(-{x})", f"abs({x})", f"{x}.copy()", f"{x}.copy()", f"np.array({x})", f"np.asarray({x})"]
        if (dtype := self.dtype(x)).kind in "iu":
            forms += [f"{x}.astype({kind})", f"({x} >> 1)", f"np.clip({x}, 1, 5)", f"{x}.view(u{8 * dtype.itemsize})"]
        return self.pick(*forms, f"doubled({x})")

    def chosen(self, shape, depth):
        x, y = self.array(shape, depth), self.array(shape, 0)
        if self.dtype(x) == self.dtype(y) and self.chance(0.5):
            return f"({x} if k > 1 else {y})"
        return f"np.where({self.mask(shape, depth)}, {x}, {self.operand(shape, 0)})"

    def subscripted(self, shape, depth):
        own = self.any_shape()
        key = self.part("", own, shape)
        return self.array(own, depth) + key

    def reduced(self, shape, depth):
        if len(shape) > 2:
            raise NoFit
        axis, length = self.rng.randrange(len(shape) + 1), self.any_length()
        names = ["sum", "sum", "prod", "any", "all"] + ["max", "min", "argmax"] * self.never_empty(length)
        if len(shape) == 2 and self.chance(0.6):
            axis = self.pick(0, 1)
            x = self.integers(shape, depth)
            name = self.pick("sum", "max" if self.never_empty(shape[axis]) else "sum")
            return f"({self.pick(x, self.leaf(shape))} - {x}.{name}(axis={axis}, keepdims=True))"
        x = self.integers((*shape[:axis], length, *shape[axis:]), depth)
        if self.never_empty(length) and self.chance(0.1):
            return f"{x}.astype(i8).mean(axis={axis})"
        return f"{x}.{self.pick(*names)}(axis={axis})"

    def scanned(self, shape, depth):
        axis, x = self.rng.randrange(len(shape)), self.integers(shape, depth)
        return self.pick(f"{x}.cumsum(axis={axis})", f"np.maximum.accumulate({x}, axis={axis})")

    def product(self, shape, depth):
        if len(shape) > 2:
            raise NoFit
        if len(shape) == 2 and self.chance(0.3):
            return f"np.outer({self.array(shape[:1], depth)}, {self.array(shape[1:], 0)})"
        if len(shape) == 1 and self.never_empty(f"{shape[0]} - 2") and self.chance(0.2):
            x, taps = self.integers(shape, depth), self.integers(("3",), 0)
            return f"np.{self.pick('convolve', 'correlate')}({x}, {taps}, 'same')"
        inner, cut = self.any_length(), 1 if len(shape) == 2 else self.pick(0, 1)
        x, y = self.integers((*shape[:cut], inner), depth), self.integers((inner, *shape[cut:]), depth)
        if self.chance(0.15):
            x, y = (f"{each}.astype(i8).astype(f32)" for each in (x, y))
            return f"({x} @ {y} + 1)"
        left, right = "i" * cut, "k" * (len(shape) - cut)
        return self.pick(f"({x} @ {y})", f"np.dot({x}, {y})", f"np.einsum('{left}j,j{right}', {x}, {y})")

    def gathered(self, shape, depth):
        length, axis = self.any_length(), self.rng.randrange(len(shape))
        if self.chance(0.4):
            at = self.indices(shape, length, 0)
            return f"{self.array((length,), depth)}[{at}]"
        at = self.indices(shape[axis : axis + 1], length, depth)
        return f"{self.array((*shape[:axis], length, *shape[axis + 1 :]), depth)}[{':, ' * axis}{at}]"

    def joined(self, shape, depth):
        axis, cut = self.rng.randrange(len(shape)), self.pick("k", "2")
        lengths = self.sliced(shape[axis], f":{cut}"), self.sliced(shape[axis], f"{cut}:")
        x, y = (self.array((*shape[:axis], each, *shape[axis + 1 :]), depth) for each in self.rng.sample(lengths, 2))
        return f"np.concatenate(({x}, {y}), axis={axis})"

    def moved(self, shape, depth):
        axis, x = self.rng.randrange(len(shape)), self.array(shape, depth)
        skip, length = ":, " * axis, shape[axis]
        widths = [(1, 1) if at == axis else (0, 0) for at in range(len(shape))]
        mode = self.pick("constant", *["edge", "wrap", "reflect", "symmetric"] * self.never_empty(*shape))
        forms = [f"np.roll({x}, {self.pick(1, -1, 2, 'k', '-k')}, {self.pick(axis, axis, None)})", f"np.flip({x})"]
        forms += [f"np.repeat({x}, 2, {axis})[{skip}{self.pick(f':{length}', '1::2')}]"]
        forms += [f"np.pad({x}, {widths}, {mode!r})[{skip}{self.pick('2:', ':-2')}]"]
        forms += [f"np.diff(np.pad({x}, {widths}), axis={axis})[{skip}1:]"]
        forms += [f"np.stack(({x}, {self.leaf(shape)}), {axis})[{skip}k % 2]"]
        forms += [f"np.diff({x}, axis={axis}, prepend=k)", f"np.fft.fftshift({x})"]
        forms += [f"np.split(np.repeat({x}, 2, {axis}), 2, {axis})[1]"]
        if len(shape) == 1:
            forms += [f"np.kron({x}, [1, -2])[{self.pick(f':{length}', '1::2')}]"]
            forms += [f"np.tile({x}, 2)[{self.pick('::2', '1::2')}]", f"np.diag({self.array(shape * 2, depth)})"]
        if len(shape) == 2:
            forms += [
                f"np.triu({x}, k - 1)",
                self.pick("{}.T", "{}.mT", "np.rot90({})").format(self.array(shape[::-1], depth)),
            ]
        return self.pick(*forms)

    def ordered(self, shape, depth):
        """A sort needs a constant length."""
        axis = self.rng.randrange(len(shape))
        if len(shape) < 3 and self.chance(0.5):
            x = self.integers((*shape[:axis], self.pick("1", "2", "3"), *shape[axis:]), depth)
            if self.lengths != "fixed":
                x = f"np.stack([{', '.join(self.integers(shape, each) for each in (depth, 0, 0))}], {axis})"
            return self.pick(f"np.median({x}, {axis})", f"np.sort({x}, {axis})[{':, ' * axis}-1]")
        if self.lengths != "fixed":
            raise NoFit
        x = self.integers(shape, depth)
        order = f"np.argsort({x}, {axis}, 'stable')"
        return self.pick(f"np.sort({x}, {axis})", order, f"np.take_along_axis({self.leaf(shape)}, {order}, {axis})")

    def routine(self, shape, depth):
        axis, x, y = self.rng.randrange(len(shape)), self.array(shape, depth), self.leaf(shape)
        skip, length, mask = ":, " * axis, shape[axis], self.mask(shape, 0)
        bits = f"axis={axis}, bitorder={self.pick('big', 'little')!r}"
        forms = [f"np.select([{mask}, {y} > 3], [{x}, {y}], k)", f"np.isclose({x}, {y}, atol=2)", f"np.nan_to_num({x})"]
        forms += [f"np.digitize({x}, [-1, 2, 2, 5])", f"np.searchsorted([0, 3], {x})", f"np.isin({y}, [1, 2])"]
        forms += [f"np.polyval(np.int8([2, -1, 3]), {x})", f"np.interp({x}, [-4, 0, 8], [1, 3, 0])"]
        forms += [f"np.unpackbits(np.packbits({x} > 1, {bits}), {axis})[{skip}:{length}]"]
        if len(shape) < 3:
            forms += [f"np.cross(np.stack(({x}, {y}, {y}), -1), [1, 2, -1])[..., 0]"]
            forms += [f"np.average(np.stack(({mask}, {y} > 0), {axis}), {axis}, [1, 3])"]
        if self.never_empty(f"{length} - 1"):
            forms += [f"np.gradient({self.integers(shape, depth)}, axis={axis})"]
        return self.pick(*forms)

    def reshaped(self, shape, depth):
        if len(shape) == 1:
            return f"{self.array(self.pick((*shape, '1'), ('1', *shape)), depth)}.{self.pick('ravel', 'flatten')}()"
        return f"{self.array(shape[::-1], depth)}.reshape({', '.join(shape)})"

    def created(self, shape, depth):
        lengths, kind = f"({', '.join(shape)},)", spell(self.pick(*TYPES))
        forms = [f"np.zeros({lengths}, {kind})", f"np.full({lengths}, k, {kind})", f"np.ones_like({self.leaf(shape)})"]
        return self.pick(*forms, f"np.broadcast_to({self.array(shape[-1:], depth)}, {lengths})")
