"""One line of IR text, and the literals in it: numbers, names, ranges, dtypes and source positions."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ipgen.errors import Error, Span
from ipgen.ir.syntax import WORD
from ipgen.ir.types import Range

_T = TypeVar("_T")

STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_COUNT = r"[0-9]{1,9}"
_NAME = rf"(?P<name>{WORD}|{STRING})(?:\.(?P<number>{_COUNT}))?"
_VALUE = rf"%(?:{_NAME}|(?P<anonymous>{_COUNT}))"
_INTEGER = r"-?(?:0x[0-9a-fA-F]+|[0-9]{1,4000})\b"
_BITS = r"([ui])([1-9][0-9]{0,6})\b"
_SPAN = rf"@(?:({STRING}):)?({_COUNT})(?::({_COUNT})(?:-({_COUNT}))?)?"
_DTYPE = r"(?:bool|object|u?int(?:8|16|32|64)|b?float16|float(?:32|64)|complex(?:64|128)|void\d+)\b"


class ParseError(Error):
    """Text that is not IR. Whether IR that parses is also valid is for the verifier to say."""


class Label(NamedTuple):
    """What the text calls a value or a symbol. The number tells apart those of one name."""

    name: str
    number: int | None
    text: str

    @property
    def key(self) -> tuple[str, int | None]:
        return self.name, self.number


class Line:
    """A cursor in one line. `span` is the line's own place, in the text."""

    def __init__(self, text: str, span: Span) -> None:
        self.text = text
        self.span = span
        self.indent = len(text) - len(text.lstrip())
        self._rest = text.strip()

    def error(self, problem: str) -> ParseError:
        return ParseError(f"{self.span}: error: {problem}\n    {self.text.strip()}")

    @property
    def ended(self) -> bool:
        return not self._rest or self._rest.startswith("#")

    def end(self) -> None:
        if not self.ended:
            raise self._expected("the end of the line")

    def sees(self, pattern: str) -> bool:
        return re.match(pattern, self._rest) is not None

    def match(self, pattern: str) -> re.Match[str] | None:
        if found := re.match(pattern, self._rest):
            self._rest = self._rest[found.end() :].lstrip()
        return found

    def need(self, pattern: str, what: str) -> re.Match[str]:
        if found := self.match(pattern):
            return found
        raise self._expected(what)

    def _expected(self, what: str) -> ParseError:
        found = "the end of the line" if self.ended else f"`{self._rest.split()[0]}`"
        return self.error(f"expected {what}, but found {found}")

    def take(self, token: str) -> bool:
        """Step over a keyword or a punctuation mark, if it comes next."""
        return self.match(rf"{token}\b" if token.isidentifier() else re.escape(token)) is not None

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self._expected(f"`{token}`")

    def items(self, brackets: str, item: Callable[[], _T]) -> list[_T]:
        opening, closing = brackets
        self.expect(opening)
        items: list[_T] = []
        while not self.take(closing):
            if items:
                self.need(",", f"`,` or `{closing}`")
            items.append(item())
        return items

    def word(self, what: str) -> str:
        return self.need(WORD, what)[0]

    def string(self) -> str:
        return _unquote(self.need(f"{STRING}|{WORD}", "a string")[0])

    def integer(self) -> int:
        text = self.need(_INTEGER, "an integer")[0]
        return int(text, 16 if "x" in text else 10)

    def symbol(self) -> Label:
        found = self.need(_NAME, "a name")
        return Label(_unquote(found["name"]), _number(found["number"]), found[0])

    def value(self) -> Label:
        found = self.need(_VALUE, "a value such as `%x`")
        return Label(_unquote(found["name"] or ""), _number(found["number"] or found["anonymous"]), found[0])

    def range(self) -> Range:
        if not self.sees(r"\["):
            sign, width = self.need(_BITS, "a type such as `u8`, `i32` or `[0, 9]`").groups()
            return Range.of_bits(int(width), signed=sign == "i")
        bounds = self.items("[]", self.integer)
        if len(bounds) != 2 or bounds[0] > bounds[1]:
            raise self.error("a range is `[least, greatest]`")
        return Range(*bounds)

    def position(self, default_file: str) -> Span:
        """A source position, with the calls that inlined it."""
        file, line, column, end_column = self.need(_SPAN, "a source position").groups()
        caller = self.position(default_file) if self.take("from") else None
        return Span(_unquote(file) if file else default_file, int(line), int(column or 0), _number(end_column), caller)

    def dtype(self) -> np.dtype:
        try:
            if self.sees(r"aligned\b|\{"):
                base = self._record()
            else:
                name = self.need(_DTYPE, "a dtype such as `int32`")[0]
                base = np.dtype(f"V{int(name[4:]) // 8}" if name.startswith("void") else name)
            return np.dtype((base, tuple(self.items("()", self.integer)))) if self.sees(r"\(") else base
        except (ValueError, OverflowError, TypeError) as error:
            raise self.error(f"NumPy refuses this dtype: {error}") from None

    def _record(self) -> np.dtype:
        aligned = self.take("aligned")
        layout: Any = {"names": [], "formats": []}
        self.expect("{")
        while not layout["names"] or self.take(","):
            layout["names"].append(self.string())
            self.expect(":")
            layout["formats"].append(self.dtype())
            if self.take("at"):
                layout.setdefault("offsets", []).append(self.integer())
        if self.take(";"):
            layout["itemsize"] = self.integer()
        self.expect("}")
        return np.dtype(layout, align=aligned)


def _unquote(text: str) -> str:
    return json.loads(text) if text.startswith('"') else text


def _number(digits: str | None) -> int | None:
    return None if digits is None else int(digits)
