"""The errors that users see, and the source positions that they point at."""

from __future__ import annotations

import inspect
import linecache
from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    """A stretch of one source line. Columns count characters from 0; `caller` is the call that inlined it."""

    file: str
    line: int
    column: int = 0
    end_column: int | None = None
    caller: Span | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).rstrip()

    def excerpt(self) -> str:
        """The line, and a row of carets under the stretch."""
        text = self.text
        indent = len(text) - len(text.lstrip())
        start = max(self.column, indent)
        end = len(text) if self.end_column is None else min(self.end_column, len(text))
        return f"    {text[indent:]}\n    {' ' * (start - indent)}{'^' * max(end - start, 1)}"


def caller_span() -> Span | None:
    """The line outside ipgen that has called into it."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "ipgen":
        frame = frame.f_back
    return frame and Span(frame.f_code.co_filename, frame.f_lineno)


def diagnostic(severity: str, message: str, span: Span | None, help: str | None = None) -> str:
    """A message as compilers print them: position, source, call chain and remedy."""
    lines = [message if span is None else f"{span}: {severity}: {message}"]
    while span is not None:
        if span.text:
            lines.append(span.excerpt())
        if (span := span.caller) is not None:
            lines.append(f"{span}: note: called from here")
    if help:
        lines.append(f"help: {help}")
    return "\n".join(lines)


class Error(Exception):
    """The base of every error that ipgen raises for a user's mistake."""


class CompileError(Error):
    """A kernel or a build option that ipgen cannot turn into hardware with the same result."""

    def __init__(self, message: str, span: Span | None = None, help: str | None = None) -> None:
        super().__init__(diagnostic("error", message, span, help))
        self.span = span


class NumberError(CompileError, ValueError):
    """A sized type that cannot exist, or a value that one cannot hold."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message, caller_span(), help)
        self.message, self.help = message, help


def reason(error: Exception) -> str:
    """The text of an error that is told as part of another."""
    return error.message if isinstance(error, NumberError) else str(error)


class BoardError(Error):
    """A board spec that is malformed, or that lacks a memory that a kernel asks for."""


class LaunchError(Error):
    """A host program's mistake, found before anything runs."""


class SimulationError(Error):
    """A deadlock, an access out of range, a bus error, a protocol violation or a failed simulator."""


class DeviceError(SimulationError):
    """Real hardware that cannot be reached, is not the IP, or does not finish within the time-out."""


class Mismatch(Error):
    """The hardware and the Python function disagree."""


class CompileWarning(UserWarning):
    """A kernel that compiles exactly, but probably not to what its author meant."""


class DeviceWarning(UserWarning):
    """Something that a queue does in a simulation, and cannot do on real hardware."""
