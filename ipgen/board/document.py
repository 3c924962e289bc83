"""An XML file as elements that know their line, and so can say what is wrong with them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from ipgen.errors import BoardError
from ipgen.limits import MAX_BOARD_SPEC_BYTES, MAX_BOARD_SPEC_DEPTH

_NUMBER = re.compile(r"\+?(?:0x(?P<hex>[0-9a-f]{1,64})|(?P<decimal>[0-9]{1,64}))", re.IGNORECASE | re.ASCII)
_REAL = re.compile(r"[0-9]{1,32}(\.[0-9]{0,32})?(e[-+]?[0-9]{1,3})?", re.IGNORECASE | re.ASCII)
_NEAR_MISS = 0.8  # how like a known name an unknown one must be to count as a slip of the keyboard


@dataclass
class Element:
    path: Path
    line: int
    tag: str
    attributes: dict[str, str]
    children: list[Element] = field(default_factory=list)

    def fail(self, message: str) -> NoReturn:
        raise BoardError(f"{self.path}:{self.line}: error: {message}")

    def reject(self, attribute: str, reason: str) -> NoReturn:
        self.fail(f"{attribute}={self.attributes[attribute][:80]!r} of <{self.tag}> {reason}")

    def all(self, tag: str) -> list[Element]:
        """The children of one tag. Others are ignored, unless they look like a misspelling of it."""
        for child in self.children:
            if child.tag != tag and _resembles(child.tag, tag):
                child.fail(f"unknown element <{child.tag}>; did you mean <{tag}>?")
        return [child for child in self.children if child.tag == tag]

    def allow_only(self, known: Collection[str]) -> None:
        for name in self.attributes:
            if name not in known:
                close = difflib.get_close_matches(name.lower(), known, n=1)
                remedy = f"did you mean {close[0]!r}?" if close else f"it may have {', '.join(known)}"
                self.fail(f"<{self.tag}> has an unknown attribute {name[:80]!r}; {remedy}")

    def text(self, attribute: str, default: str | None = None) -> str:
        """An attribute, which is required unless it has a default."""
        if attribute in self.attributes:
            return self.attributes[attribute].strip()
        for name in self.attributes:
            if _resembles(name, attribute):
                self.fail(f"<{self.tag}> has an unknown attribute {name!r}; did you mean {attribute!r}?")
        if default is None:
            self.fail(f"<{self.tag}> needs the attribute {attribute!r}")
        return default

    def number(self, attribute: str, lowest: int, highest: int, default: int | None = None) -> int:
        match = _NUMBER.fullmatch(self.text(attribute, None if default is None else str(default)))
        if match is None:
            self.reject(attribute, "is not a whole number, in decimal or in hexadecimal after 0x")
        value = int(match["hex"], 16) if match["hex"] else int(match["decimal"])
        if not lowest <= value <= highest:
            self.reject(attribute, f"must be from {lowest} to {highest}")
        return value

    def real(self, attribute: str, lowest: float, highest: float) -> float:
        if _REAL.fullmatch(text := self.text(attribute)) is None:
            self.reject(attribute, "is not a decimal number, such as 13.75")
        if not lowest <= float(text) <= highest:
            self.reject(attribute, f"must be from {lowest} to {highest}")
        return float(text)

    def words(self, attribute: str, known: Collection[str], default: str | None = None) -> set[str]:
        """A comma-separated list, in any letter case."""
        words = {word.strip() for word in self.text(attribute, default).lower().split(",")}
        if not words <= set(known):
            self.reject(attribute, f"may hold only {', '.join(known)}")
        return words

    def word(self, attribute: str, known: Collection[str], default: str | None = None) -> str:
        word = self.text(attribute, default).lower()
        if word not in known:
            self.reject(attribute, f"must be one of {', '.join(known)}")
        return word

    def flag(self, attribute: str) -> bool:
        """An attribute that is off unless it is given."""
        return self.word(attribute, ("0", "1", "false", "true"), "0") in ("1", "true")


def _resembles(name: str, known: str) -> bool:
    return bool(difflib.get_close_matches(name.lower(), [known], cutoff=_NEAR_MISS))


def parse(path: Path) -> Element:
    """The root element. Nothing but the file itself is read, and no entity is expanded."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BOARD_SPEC_BYTES + 1)
    except OSError as error:
        raise BoardError(f"{path}: error: cannot read the board spec: {error.strerror}") from None
    if len(data) > MAX_BOARD_SPEC_BYTES:
        raise BoardError(f"{path}: error: a board spec may have at most {MAX_BOARD_SPEC_BYTES:,} bytes")

    parser = expat.ParserCreate()
    open_elements = [Element(path, 1, "", {})]

    def fail(message: str) -> NoReturn:
        raise BoardError(f"{path}:{parser.CurrentLineNumber}: error: {message}") from None

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > MAX_BOARD_SPEC_DEPTH:
            fail(f"elements may nest at most {MAX_BOARD_SPEC_DEPTH} deep")
        element = Element(path, parser.CurrentLineNumber, tag, attributes)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    # Entities, and the default attributes of a DTD, let a small file stand for a huge one.
    parser.EntityDeclHandler = lambda name, *_: fail(f"a board spec may not declare entities, such as {name!r}")
    parser.AttlistDeclHandler = lambda *_: fail("a board spec may not declare attribute lists")
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        if len(open_elements) > 1:
            inside = open_elements[-1]
            fail(f"malformed XML: {expat.ErrorString(error.code)}, inside the <{inside.tag}> of line {inside.line}")
        fail(f"malformed XML: {expat.ErrorString(error.code)}" if data.strip() else "the file is empty")
    except (LookupError, ValueError) as error:
        fail(f"unsupported encoding ({error}); save the file as UTF-8")
    return open_elements[0].children[0]
