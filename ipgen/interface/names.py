"""Turns users' names into identifiers that Verilog, C, Tcl and Python all accept."""

import itertools
import keyword
import re
import unicodedata
from collections.abc import Iterable
from importlib import resources

from ipgen.limits import MAX_NAME_LENGTH


def _words(file: str) -> frozenset[str]:
    return frozenset(resources.files("ipgen.interface").joinpath("keywords", file).read_text("ascii").split())


# Verilog is often read as SystemVerilog, and a C header as C++, so the lists cover those too.
VERILOG_KEYWORDS = _words("verilog.txt")
C_KEYWORDS = _words("c.txt")
KEYWORDS = VERILOG_KEYWORDS | C_KEYWORDS | frozenset(keyword.kwlist)


def identifier(text: str) -> str:
    """ASCII letters, digits and single inner underscores, starting with a letter. It may still be a keyword."""
    letters = (char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    spelt = "".join(f"u{ord(char):04x}" if char.isalnum() and not char.isascii() else char for char in letters)
    name = "_".join(re.findall(r"[A-Za-z0-9]+", spelt))
    return (name if name[:1].isalpha() else f"n{name}")[:MAX_NAME_LENGTH].rstrip("_")


class Namespace:
    """Hands out identifiers that differ in more than letter case, as C macros need."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in reserved}

    def claim(self, text: str) -> str:
        stem = identifier(text)
        candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        name = next(name for name in candidates if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return name
