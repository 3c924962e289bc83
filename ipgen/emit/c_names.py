"""Users' names and text as C and C++ take them."""

import itertools
import re
from collections.abc import Iterable

from ipgen.interface.names import C_KEYWORDS, Namespace

_RESERVED = C_KEYWORDS | {"EOF", "I", "complex", "errno", "i386", "stderr", "stdin", "stdout"}
_MACRO_OR_TYPE = re.compile(r"[A-Z0-9]+(_[A-Z0-9]+)+|\w+_t")


class Symbols:
    """The names that a header declares. One that is taken gets a number."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def claim(self, stem: str) -> str:
        candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        return name


def member_names(texts: Iterable[str]) -> list[str]:
    """A name that may be a keyword, a type or a macro gets a trailing underscore."""
    names = map(Namespace().claim, texts)
    return [name + "_" * bool(name in _RESERVED or _MACRO_OR_TYPE.fullmatch(name)) for name in names]


def string_literal(text: str) -> str:
    """UTF-8 in octal escapes, which leave no trigraph and take no digit that follows."""
    data = text.encode(errors="replace")
    return '"' + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in data) + '"'
