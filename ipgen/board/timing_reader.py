"""Reads <dram> and <pcie>. They are ipgen's own elements, so nothing in them is passed over."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from ipgen.board.document import Element
from ipgen.board.timing import Dram, Pcie, Timing
from ipgen.limits import MAX_DRAM_BANKS, MAX_LATENCY


def _power_of_two(element: Element, attribute: str, lowest: int, highest: int) -> int:
    value = element.number(attribute, lowest, highest)
    if value & value - 1:
        element.reject(attribute, "must be a power of two")
    return value


def _within(read: Callable[..., Any], lowest: float, highest: float) -> Callable[[Element, str], Any]:
    return partial(read, lowest=lowest, highest=highest)


_KINDS = {kind.tag: kind for kind in (Dram, Pcie)}
_ATTRIBUTES: dict[str, Callable[[Element, str], Any]] = {
    "banks": _within(_power_of_two, 1, MAX_DRAM_BANKS),
    "row_bytes": _within(_power_of_two, 128, 1 << 20),
    **dict.fromkeys(("t_rp", "t_rcd", "t_ras", "t_wr", "t_rfc"), _within(Element.real, 0, 10_000)),
    "t_refi": _within(Element.real, 100, 10**9),
    **dict.fromkeys(("read_to_write", "write_to_read", "cwl"), _within(Element.number, 0, 1024)),
    "mhz": _within(Element.real, 1, 10_000),
    "word_cycles": _within(Element.number, 1, 256),
    **dict.fromkeys(("queue_words", "queue_bursts"), _within(Element.number, 1, 4096)),
    "write_latency": _within(Element.number, 1, MAX_LATENCY),
    "megabytes_per_second": _within(Element.real, 10, 10**6),
    **dict.fromkeys(("payload_bytes", "request_bytes"), _within(_power_of_two, 128, 4096)),
    "tags": _within(Element.number, 1, 1 << 14),
    "header_bytes": _within(Element.number, 0, 1024),
    **dict.fromkeys(("serial", "calibrated"), Element.flag),
}


def read_timing(memory: Element) -> Timing | None:
    """Of a <global_mem>."""
    for stray in (child for bank in memory.all("interface") for child in bank.children if child.tag in _KINDS):
        stray.fail(f"<{stray.tag}> belongs in <global_mem>, beside the <interface>")
    found = sorted((element for tag in _KINDS for element in memory.all(tag)), key=lambda element: element.line)
    if not found:
        return None
    element, kind = found[0], _KINDS[found[0].tag]
    for other in found[1:]:
        other.fail(
            f"a memory has one <dram> or one <pcie>, and this one has the <{element.tag}> of line {element.line}"
        )
    fields = dataclasses.fields(kind)
    element.allow_only([field.name for field in fields])
    for field in fields:
        if field.default is dataclasses.MISSING and field.name not in element.attributes:
            element.fail(f"<{element.tag}> needs the attribute {field.name!r}")
    timing = kind(**{name: _ATTRIBUTES[name](element, name) for name in element.attributes})
    if isinstance(timing, Dram) and timing.t_refi < 2 * (timing.t_rp + timing.t_rfc):
        element.reject("t_refi", "must be at least twice t_rp + t_rfc; all three are in nanoseconds")
    return timing
