"""Several values side by side in one word, as a queue or a RAM holds them."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from ipgen.ir.builder import Builder
from ipgen.ir.nodes import Kind, Op
from ipgen.ir.types import Range


class Record:
    """The layout of values of these types, the first in the lowest bits."""

    def __init__(self, types: Iterable[Range]) -> None:
        self.types = list(types)
        *self._starts, self.width = accumulate((type.width for type in self.types), initial=0)

    def pack(self, b: Builder, values: Sequence[Op]) -> Op:
        fields = zip(values, self.types, self._starts, strict=True)
        return b.tree(Kind.OR, [b.shl(b.wrap(value, type.width), at) for value, type, at in fields] or [b.value(0)])

    def unpack(self, b: Builder, word: Op) -> list[Op]:
        fields = zip(self.types, self._starts, strict=True)
        return [b.assume(b.wrap(b.shr(word, at), type.width, type.signed), type) for type, at in fields]
