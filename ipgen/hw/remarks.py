"""What the hardware tells the Verilog writer for the sake of a human reader. None of it changes any logic.

An elaboratable may have a `job`: one line on what it does, which goes above its Verilog module.
One that has `prints` gives messages that a macro can silence. Any others report errors.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from amaranth import Signal


class Section(NamedTuple):
    """A part of a module's text. Parts are printed in the order of their ranks, each under its heading.

    A heading has a line for each level, outermost first. Its text may be a user's, and the writer makes it safe.
    """

    rank: tuple[int, ...]
    heading: tuple[str, ...]


NO_SECTION = Section((), ())


@dataclass(frozen=True, slots=True)
class Remark:
    section: Section = NO_SECTION
    position: int = 0  # within the section
    unique: bool = False  # the name is clear without that of its module
    optional: bool = False  # if it is only another name for a wire, the writer may use that wire instead
    pin: bool = False  # it is a submodule's input, and outside that has the submodule's name in front
    real: bool = False  # a message that shows it takes its bits for a double's


def remarked(signal: Signal, remark: Remark) -> Signal:
    # Not in `attrs`, which Amaranth's own backend would print.
    vars(signal)["ipgen_remark"] = remark
    return signal


def remark_on(signal: object) -> Remark | None:
    return getattr(signal, "ipgen_remark", None)


def job_among(elaboratables: Iterable[object]) -> str:
    jobs = (getattr(elaboratable, "job", "") for elaboratable in elaboratables)
    return next((job for job in jobs if isinstance(job, str) and job), "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
