"""The parts of a kernel's Verilog modules: one for each source line, and then those of the control logic."""

import linecache
from collections.abc import Iterable

from ipgen.errors import Span
from ipgen.hw.remarks import Section
from ipgen.ir.nodes import Function, walk

ARGUMENTS = Section((0,), ("The arguments",))
STATE = Section((0, 1), ("What lasts from one launch to the next",))
_SOURCE = 1
FLOW_CONTROL = Section((2,), ("Flow control: a stage is valid while it holds work, and advances unless it stalls",))
SEQUENCE = Section((2,), ("The order of the pipelines",))
PORTS = Section((3,), ("The ports of memories and pipes. Each takes the operands of whichever stage uses it",))
RESULT = Section((3,), ("The result",))
_STAGES = 4


def into_stage(stage: int) -> Section:
    return Section((_STAGES, stage), (f"Into stage {stage}",))


class Sources:
    """The functions' source files as they are now. The Verilog may be written later, after the files were edited."""

    def __init__(self, functions: Iterable[Function] = ()) -> None:
        self._files: dict[str, list[str]] = {}
        self._sections: dict[int, tuple[Span, Section]] = {}  # holds each span, so that its id stays its own
        for function in functions:
            self._lines(function.span.file)
            for node in walk(function.body):
                span = node.span
                while span is not None:
                    self._lines(span.file)
                    span = span.caller

    def section(self, span: Span) -> Section:
        """It quotes the span's line under those of the calls that lead to it. It names no file, as files move."""
        if id(span) not in self._sections:
            outer = Section((_SOURCE,), ()) if span.caller is None else self.section(span.caller)
            text = "".join(self._lines(span.file)[span.line - 1 : span.line]).strip()
            quote = f"line {span.line}: {text}"
            self._sections[id(span)] = span, Section((*outer.rank, span.line), (*outer.heading, quote))
        return self._sections[id(span)][1]

    def _lines(self, file: str) -> list[str]:
        if file not in self._files:
            self._files[file] = linecache.getlines(file)
        return self._files[file]
