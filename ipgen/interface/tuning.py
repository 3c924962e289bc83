"""How a port moves its words, to suit the DRAM or the PCIe link behind it. None of this shows in its pins."""

import math
from dataclasses import dataclass

from ipgen.board.timing import Dram, Pcie, Timing

_SHORTEST_GROUP = 16  # words, if the bus has such bursts
_LONGEST_GROUP = 128  # words. A unit's buffer then has 512, which is as deep as a block RAM is at its widest
_TOLERATED_LOSS = 0.1  # of a DRAM's time, to changes of row and direction
_BUSIEST_PORT = 0.5  # cycles a word: one word each way in every cycle


@dataclass(frozen=True)
class Tuning:
    group_words: int  # that a stream moves at once: one burst, or several in a row if the bus's are shorter
    turn_cycles: int = 0  # for which a unit that has more to ask may keep the port from the others
    one_way: bool = False  # reads and writes take such turns too
    words_in_flight: int | None = None  # the most that the memory reads at once


def tuning_for(timing: Timing, word_bytes: int, max_burst: int, clock_mhz: float) -> Tuning:
    usual = min(max_burst, _SHORTEST_GROUP)
    if isinstance(timing, Pcie):
        return _for_pcie(timing, word_bytes, usual, max_burst)
    return _for_dram(timing, word_bytes, usual, clock_mhz)


def _for_dram(dram: Dram, word_bytes: int, usual: int, clock_mhz: float) -> Tuning:
    """The shortest group that pays for the switch before it, or hides that in the time that the DRAM has to spare."""
    word, switch = dram.word_time(word_bytes, clock_mhz), dram.switch_time(clock_mhz)
    spare = (1 + _TOLERATED_LOSS) * max(word, _BUSIEST_PORT) - word
    words = usual
    while words * spare < switch and words < min(_LONGEST_GROUP, dram.row_bytes // word_bytes):
        words *= 2
    # A DRAM that outruns one direction of the port can serve both at once, and turns would hold it back.
    return Tuning(words, turn_cycles=2 * math.ceil(words * max(word, 1)), one_way=word >= 1)


def _for_pcie(link: Pcie, word_bytes: int, usual: int, max_burst: int) -> Tuning:
    """A bridge never joins bursts, so one burst should fill a packet, and no more need be in flight than has tags."""
    words = min(max(usual, max(link.payload_bytes, link.request_bytes) // word_bytes), max_burst)
    return Tuning(words, words_in_flight=link.tags * min(words, link.request_bytes // word_bytes))
