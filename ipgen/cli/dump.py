"""`--dump-ir`: a file for each kernel and each step of the compiler.

A dump's first line has a checksum of its name and its text. That tells it from every file that is the user's, a copied
or an edited dump included, so only dumps are ever replaced or removed.
"""

import os
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ipgen.emit.output import write_files
from ipgen.errors import Error
from ipgen.ir.nodes import Function, Loop, Op
from ipgen.ir.printer import format_function
from ipgen.schedule import KernelPlan

_LONGEST_STEM = 48  # characters, so that a name of any script fits a file system's 255 bytes


@dataclass
class _Attempt:
    """One way through the compiler. With an operator limit, or for speed, a kernel may take several."""

    source: Function
    latest: Function
    steps: list[tuple[str, str]] = field(default_factory=list)  # the name of each, and its IR


class Dump:
    """Starts by removing the files of earlier dumps. Each step is written at once, in case the next one fails."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._attempts: list[_Attempt] = []
        self._stems: dict[Function, str] = {}
        self._namesakes: Counter[str] = Counter()
        write_files(folder, {})
        self._remove("*")

    def step(self, step: str, function: Function) -> None:
        """A listener for the pass manager. A new attempt at a kernel replaces the files of the one before."""
        if step == "frontend":
            self._attempts.append(_Attempt(function, function))
            self._remove(f"{self._stem(function)}.*")
        attempt, text = self._attempts[-1], format_function(function)
        self._write(self._stem(attempt.source), len(attempt.steps), step, text)
        attempt.steps.append((step, text))
        attempt.latest = function

    def keep(self, plans: Sequence[KernelPlan]) -> None:
        """Leave only the steps that led to these plans, and add their schedules.

        The last attempt may not be the one that is kept, nor the kernels be planned in their own order.
        """
        self._remove("*")
        self._stems.clear()
        self._namesakes.clear()
        attempts = {attempt.latest: attempt for attempt in self._attempts}
        for plan in plans:
            attempt = attempts[plan.function]
            schedule = format_function(plan.function, notes=_schedule_notes(plan))
            for number, (step, text) in enumerate([*attempt.steps, ("schedule", schedule)]):
                self._write(self._stem(attempt.source), number, step, text)

    def _stem(self, kernel: Function) -> str:
        if kernel not in self._stems:
            stem = re.sub(r"\W", "_", kernel.name)[:_LONGEST_STEM]
            self._namesakes[stem.casefold()] += 1
            count = self._namesakes[stem.casefold()]
            self._stems[kernel] = stem if count == 1 else f"{stem}-{count}"
        return self._stems[kernel]

    def _write(self, stem: str, number: int, step: str, text: str) -> None:
        name = f"{stem}.{number:02}.{step}.ir"
        if os.path.lexists(self.folder / name):
            raise Error(f"{self.folder / name}: error: the dump would replace this file; move it, or dump elsewhere")
        content = text.encode()
        write_files(self.folder, {name: _header(name, content) + content})

    def _remove(self, pattern: str) -> None:
        try:
            for path in filter(_is_dump, list(self.folder.glob(f"{pattern}.ir"))):
                path.unlink()
        except OSError as error:
            raise Error(f"{self.folder}: error: cannot remove an earlier dump: {error}") from None


def _header(name: str, content: bytes) -> bytes:
    return b"# ipgen --dump-ir %08x\n" % zlib.crc32(os.fsencode(name) + content)


def _is_dump(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.readline() == _header(path.name, file.read())


def _schedule_notes(plan: KernelPlan) -> dict[Op | Loop, str]:
    notes: dict[Op | Loop, str] = {}
    for schedule in plan.schedules.values():
        if schedule.graph.loop:
            notes[schedule.graph.loop] = f"II {schedule.ii}, depth {schedule.depth}"
        for task, stage in schedule.stages.items():
            if isinstance(task, Op):
                ready = schedule.result_stage(task)
                notes[task] = f"stage {stage}" if ready == stage else f"stage {stage}, result in {ready}"
    return notes
