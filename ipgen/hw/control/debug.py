"""The words by which a debug build shows how a launch went."""

from collections.abc import Mapping, Sequence

from amaranth import Cat, Elaboratable, Module, Mux, Signal, Value

from ipgen.hw.control.window import any_of
from ipgen.interface.live import DebugRole

_COUNTER_BITS = 48  # ten days at 300 MHz


class Word:
    """A value that the host can only read."""

    def __init__(self, name: str, width: int) -> None:
        self.value = Signal(width, name=name)
        self.host_reads = Signal(name=f"{name}_host_reads")
        self.host_word = self.value


class Monitor(Elaboratable):
    """`failures` has the pulses of the checks, by number.

    Each counter adds up the cycles in which any of its signals is high. A `start` clears them all.
    """

    job = "Counts a kernel's cycles and stalls, and keeps the number of the first check that fails"

    def __init__(
        self,
        name: str,
        start: Value,
        failures: Sequence[tuple[int, Value]],
        counted: Mapping[DebugRole, Sequence[Value]],
    ) -> None:
        self._start, self._failures, self._counted = start, failures, counted
        self.words: dict[DebugRole, Word] = {role: Word(f"{name}_{role}", _COUNTER_BITS) for role in counted}
        self.words["fault"] = Word(f"{name}_fault", max((number for number, _ in failures), default=1).bit_length())

    def elaborate(self, platform: object) -> Module:
        m, fault = Module(), self.words["fault"].value
        # Stages may fail in the same cycle, so one number is picked, and they are not merged.
        choices = [(pulse, Mux(pulse, number, 0)) for number, pulse in self._failures]
        while len(choices) > 1:
            pairs = (choices[at : at + 2] for at in range(0, len(choices), 2))
            choices = [(any_of(each[0] for each in pair), Mux(*pair[0], pair[-1][1])) for pair in pairs]
        with m.If(self._start | ~fault.any()):
            m.d.sync += fault.eq(choices[0][1] if choices else 0)
        for role, signals in self._counted.items():
            counter, counts = self.words[role].value, Signal(name=f"counts_{role}")
            m.d.sync += [counts.eq(Cat(signals).any()), counter.eq(Mux(self._start, 0, counter + counts))]
        return m
