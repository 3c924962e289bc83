"""The general generator with 16-bit floats among its types, and the functions of floats that are exact."""

import numpy as np

from ipgen import math
from tests.fuzz.kernels import TaskKernel
from tests.fuzz.model import SMALL_FLOATS, Value, is_float, spell

_OF_ONE = ["np.round({})", "np.rint({})", "np.trunc({})", "np.sign({})", "np.frexp({})[0]", "np.frexp({})[1]"]
_OF_ONE += ["np.round({}, 1)", "np.round({}, -1)", "np.square({})", "np.isinf({})", "np.isfinite({})", "np.fabs({})"]
_OF_TWO = ["np.minimum({}, {})", "np.maximum({}, {})", "np.fmin({}, {})", "np.fmax({}, {})"]
_REMAINDERS = ["({} % {})", "({} // {})", "np.fmod({}, {})"]
_MATHS_OF_TWO = ("atan2", "hypot", "pow")


class FloatKernel(TaskKernel):
    def __init__(self, seed):
        super().__init__(seed)
        kinds = self.pick({(kind,): 3 for kind in SMALL_FLOATS} | {(np.float32,): 2, (np.float64,): 0.5})
        kinds += tuple(self.rng.sample([*SMALL_FLOATS, np.float32], self.rng.choice([0, 0, 1])))
        self.types = [self.types[0], *kinds * 3]
        self.floats = True
        self.allowed |= {float, np.float32, np.float64, *SMALL_FLOATS}
        self.costly = 1  # how many more remainders and maths functions the kernel may have

    def expression(self, scope, depth=None):
        if depth == 0 or self.chance(0.65):
            return super().expression(scope, depth)
        forms = {self.of_one: 5, self.of_two: 2, self.clip: 1.5, self.signs: 1.5, self.scaled: 1.5, self.where: 1.5}
        return self.pick(forms | {self.remainder: self.costly, self.maths: self.costly})(scope, (depth or 1) - 1)

    def real(self, scope, depth):
        value = self.operand(scope, depth)
        return value if is_float(value.type) and value.type is not float else self.convert(value, self.float_type())

    def partner(self, scope, depth):
        return self.literal(self.rng.choice([int, float])) if self.chance(0.3) else self.real(scope, depth)

    def of_one(self, scope, depth):
        return self.apply(self.rng.choice(_OF_ONE), self.real(scope, depth))

    def of_two(self, scope, depth):
        return self.apply(self.rng.choice(_OF_TWO), self.real(scope, depth), self.partner(scope, depth))

    def clip(self, scope, depth):
        return self.apply("np.clip({}, {}, {})", self.real(scope, depth), *(self.partner(scope, 0) for _ in range(2)))

    def signs(self, scope, depth):
        """A NaN's sign is unspecified."""
        if (head := "def not_nan(x, other):") not in self.definitions:
            self.definitions += [head, "    return x if x == x else other"]
        value = self.real(scope, depth)
        signed = Value(f"not_nan({value.text}, {spell(value.type)}(-1))", value.type)
        if self.chance(0.3):
            return self.apply("np.signbit({})", signed)
        return self.apply("np.copysign({}, {})", self.real(scope, depth), signed)

    def scaled(self, scope, depth):
        count = self.convert(self.integer(scope, 0), self.rng.choice([np.int8, np.int8, np.int32]))
        return self.apply("np.ldexp({}, {})", self.real(scope, depth), count)

    def where(self, scope, depth):
        condition, a, b = self.condition(scope, 0), self.real(scope, depth), self.real(scope, depth)
        chosen = self.apply("(+np.where(True, {}, {}))", a, b)
        return Value(chosen.text.replace("np.where(True,", f"np.where({condition},", 1), chosen.type)

    def remainder(self, scope, depth):
        self.costly = 0
        return self.apply(self.rng.choice(_REMAINDERS), self.real(scope, depth), self.partner(scope, depth))

    def maths(self, scope, depth):
        self.costly, name = 0, self.rng.choice(math.__all__)
        first = self.real(scope, depth)
        others = [self.convert(self.real(scope, depth), first.type).text] * (name in _MATHS_OF_TWO)
        return Value(f"ipgen.math.{name}({', '.join([first.text, *others])})", first.type)
