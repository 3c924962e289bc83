"""Gives a board's DRAM or PCIe link to the bench's `ipgen_timing`, and reads back what it cost."""

import math
from collections.abc import Callable, Sequence

from ipgen.activity import Cost
from ipgen.board.timing import Dram, Pcie, Timing

_TICKS = 1 << 16  # in a cycle of the IP
_BRIDGE_BURSTS = 4  # that wait at a PCIe bridge, each way

# By the name of its counter in the model.
_CAUSES = {
    Dram: {
        "row_misses": "row misses",
        "bank_changes": "changes of bank",
        "turnarounds": "turnarounds",
        "refreshes": "refreshes",
    },
    Pcie: {"packets": "packet headers", "tag_waits": "waits for a tag"},
}


def timing_settings(timing: Timing, word_bytes: int, clock_mhz: float) -> dict[str, int]:
    if isinstance(timing, Dram):
        own = _dram(timing, clock_mhz)
        port = {"queue_bursts": timing.queue_bursts, "cut_through": timing.word_time(word_bytes, clock_mhz) >= 1}
    else:
        own = _pcie(timing, word_bytes, clock_mhz)
        port = {"queue_bursts": _BRIDGE_BURSTS}
    return {"enabled": 1, "ticks": _TICKS} | port | {f"{timing.tag}.{name}": value for name, value in own.items()}


def _dram(dram: Dram, clock_mhz: float) -> dict[str, int]:
    cycles = {
        name: dram.cycles(getattr(dram, name), clock_mhz) for name in ("t_rp", "t_rcd", "t_ras", "t_rfc", "t_refi")
    }
    cycles |= {
        "period": 1,
        "word_time": dram.word_cycles,
        "read_to_write": dram.read_to_write,
        "write_to_read": dram.write_to_read,
        "write_recovery": dram.cwl + dram.cycles(dram.t_wr, clock_mhz),
    }
    period = max(round(dram.period(clock_mhz) * _TICKS), 1)
    shape = {name: getattr(dram, name) for name in ("banks", "row_bytes", "queue_words", "serial")}
    return shape | {name: count * period for name, count in cycles.items()}


def _pcie(link: Pcie, word_bytes: int, clock_mhz: float) -> dict[str, int]:
    sizes = {"word_time": word_bytes, "header_time": link.header_bytes}
    shape = {name: getattr(link, name) for name in ("payload_bytes", "request_bytes", "tags")}
    return shape | {name: round(link.time_for(size, clock_mhz) * _TICKS) for name, size in sizes.items()}


def costs(timing: Timing, read: Callable[[Sequence[str]], list[int]]) -> tuple[Cost, ...]:
    """`read` takes paths from the memory that holds the model."""
    found = []
    for counter, cause in _CAUSES[type(timing)].items():
        path = f"timing.{timing.tag}.{counter}"
        count, ticks = read([path, f"{path}_time"])
        if count or counter != "bank_changes":  # only a serial controller has those
            found.append(Cost(cause, count, round(ticks / _TICKS)))
    return tuple(found)


def longest_wait(timing: Timing, word_bytes: int, words: int, latency: int, clock_mhz: float) -> int:
    """A bound on the cycles for so many words, beyond one `latency`, even if each is a burst in a row of its own."""
    if isinstance(timing, Pcie):
        word = timing.time_for(word_bytes + 2 * timing.header_bytes, clock_mhz) + latency / timing.tags
        return math.ceil(words * word)
    period = timing.period(clock_mhz)
    closing = (timing.cycles(timing.t_ras + timing.t_wr, clock_mhz) + timing.cwl) * period
    refresh = timing.cycles(timing.t_rp + timing.t_rfc, clock_mhz) * period
    word = timing.word_time(word_bytes, clock_mhz) + 2 * timing.switch_time(clock_mhz) + closing
    return math.ceil(2 * words * word + refresh)  # refreshes may take half of the time
