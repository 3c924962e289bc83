"""The source of a kernel and its helpers, coloured, with what the compiler found on each line."""

import ast
import contextlib
import functools
import keyword
import linecache
import textwrap
import tokenize
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ipgen.area import Area, Item
from ipgen.emit.phrases import nest_facts
from ipgen.errors import Span
from ipgen.ir.nodes import Function, operations
from ipgen.report import AccessReport, KernelReport, LoopReport, StorageReport

_Place = tuple[str, int]  # a file and a line
_Piece = tuple[str, str]  # a style, which may be empty, and text
_STYLES = {tokenize.COMMENT: "comment", tokenize.STRING: "string", tokenize.NUMBER: "literal"}


@dataclass
class Line:
    number: int
    anchor: str
    pieces: list[_Piece]
    loops: list[LoopReport] = field(default_factory=list)
    flattened_into: Span | None = None
    nests: list[tuple[str, str]] = field(default_factory=list)  # how the loop's iterations are reordered
    accesses: list[AccessReport] = field(default_factory=list)  # those that do not burst
    storage: list[StorageReport] = field(default_factory=list)
    critical: bool = False  # whether it is on a cycle that limits an II
    area: Area = field(default_factory=Area)  # with that of the functions which it calls
    room: int = 0  # how many lines its notes may stand beside; 0 if those of an earlier line stand there

    @property
    def has_notes(self) -> bool:
        return bool(self.loops or self.flattened_into or self.nests or self.accesses or self.storage)


@dataclass(frozen=True)
class Listing:
    file: str  # without its folder
    lines: list[Line]


class Listings:
    """One listing for the kernel, and then one for each function that is inlined into it."""

    def __init__(self, prefix: str, function: Function, report: KernelReport, items: Sequence[Item]) -> None:
        self.listings: list[Listing] = []
        self._prefix = prefix
        self._lines: dict[_Place, Line] = {}
        spans = [function.span, *(op.span for op in operations(function.body))]
        spans += [found.span for found in (*report.loops, *report.accesses, *report.storage, *report.stages)]
        spans += [found.span for found in report.approximations]
        for file, number in dict.fromkeys(_places(spans)):
            if (file, number) not in self._lines:
                self._list(file, number)
        self._annotate(report)
        for item in items:
            for place in set(_places([item.span])) & self._lines.keys():
                self._lines[place].area += item.area
        for listing in self.listings:
            _share_margin(listing.lines)

    def anchor(self, span: Span) -> str:
        """The id of a span's line. It is the kernel's if the source can no longer be read."""
        return self._line(span).anchor

    def by_area(self, shares: Callable[[Area], Mapping[str, float]]) -> list[tuple[str, Line]]:
        """The lines that take any, each after its file. Those that take most of some resource come first."""
        lines = [(listing.file, line) for listing in self.listings for line in listing.lines if line.area != Area()]
        return sorted(lines, key=lambda pair: -max(shares(pair[1].area).values()))

    def _line(self, span: Span) -> Line:
        return self._lines.get((span.file, span.line)) or Line(span.line, self._prefix, [])

    def _list(self, file: str, number: int) -> None:
        source = tuple(linecache.getlines(file))
        around = (extent for extent in _definitions(source) if number in extent)
        extent = min(around, key=len, default=range(number, number + 1))
        text = textwrap.dedent("".join(source[extent.start - 1 : extent.stop - 1]).expandtabs(4))
        coloured = _colour([line.rstrip() for line in text.removesuffix("\n").split("\n")])
        prefix = f"{self._prefix}-{len(self.listings)}"
        lines = [Line(number, f"{prefix}-{number}", pieces) for number, pieces in enumerate(coloured, extent.start)]
        self.listings.append(Listing(Path(file).name, lines))
        for line in lines:
            self._lines.setdefault((file, line.number), line)

    def _annotate(self, report: KernelReport) -> None:
        for loop in report.loops:
            self._line(loop.span).loops.append(loop)
            for inner in loop.flattened:
                self._line(inner).flattened_into = loop.span
            for step in loop.steps:
                if step.critical:
                    self._line(step.span).critical = True
        for span, word, details in nest_facts(report):
            self._line(span).nests.append((word, details))
        for access in report.accesses:
            if not access.burst:
                self._line(access.span).accesses.append(access)
        for storage in report.storage:
            self._line(storage.span).storage.append(storage)


def _places(spans: Iterable[Span | None]) -> Iterator[_Place]:
    for span in spans:
        while span is not None:
            yield span.file, span.line
            span = span.caller


@functools.lru_cache(maxsize=16)
def _definitions(source: tuple[str, ...]) -> list[range]:
    """The lines of each function. There are none if the file has been edited into something else since the build."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("".join(source))
    except SyntaxError:
        return []
    return [
        range(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))), (node.end_lineno or 0) + 1)
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
    ]


def _colour(lines: Sequence[str]) -> list[list[_Piece]]:
    """Python's tokenizer is loaded already, where a highlighting library would add to the time of every build."""
    pieces: list[list[_Piece]] = [[] for _ in lines]
    done = [0] * len(lines)
    with contextlib.suppress(tokenize.TokenError, SyntaxError):  # a lambda's lines need not be whole statements
        for token in tokenize.generate_tokens((f"{line}\n" for line in lines).__next__):
            if style := "keyword" if keyword.iskeyword(token.string) else _STYLES.get(token.type):
                first, last = token.start[0] - 1, token.end[0] - 1
                for row in range(first, last + 1):
                    start = token.start[1] if row == first else 0
                    end = token.end[1] if row == last else len(lines[row])
                    pieces[row] += [("", lines[row][done[row] : start]), (style, lines[row][start:end])]
                    done[row] = end
    return [[*row, ("", line[start:])] for row, line, start in zip(pieces, lines, done, strict=True)]


def _share_margin(lines: Sequence[Line]) -> None:
    owner = lines[0]
    for line in lines:
        if line.has_notes:
            owner = line
        owner.room += 1
