"""Keeps the rings of the bench's stream ends filled and emptied."""

import numpy as np

from ipgen.interface.model import StreamPort
from ipgen.limits import MAX_UNREAD_ELEMENTS
from ipgen.runtime.commands import Read
from ipgen.runtime.rtl.bench import RING_SLOTS
from ipgen.runtime.rtl.stream_words import from_words, to_words, word_bytes
from ipgen.runtime.store import Store

_NEVER = (1 << 64) - 1


class Ring:
    """`held` has the beats that are on the host's side: still to send, or received and not yet read."""

    def __init__(self, port: StreamPort, store: Store) -> None:
        self.port = port
        self.held = bytearray()
        self.wanted = 0  # beats that the host is waiting to read
        self.wants_last = False
        slot_bytes = -(-word_bytes(port) // 4) * 4
        self._offset, contents = store.reserve(RING_SLOTS * slot_bytes)
        self._beat = port.pipe._beat
        self._slots = contents.reshape(RING_SLOTS, slot_bytes)[:, : word_bytes(port)]
        self._passed = 0  # beats that the host has put in the ring, or taken from it
        self._ends = 0  # packets that have ended among those that it has taken from the ring

    @property
    def beats_held(self) -> int:
        return len(self.held) // self._beat.itemsize

    def ask(self, read: Read) -> None:
        self.wanted += read.count
        self.wants_last = read.to_last

    def answer(self, read: Read) -> np.ndarray | None:
        """The beats of a read, once they have all come."""
        count = read.count
        if count > self.beats_held:
            return None
        if read.to_last:
            last = np.frombuffer(self.held, self._beat)["last"].copy()
            if not last.any():
                return None
            count = int(last.argmax()) + 1
        self.wanted, self.wants_last = self.wanted - read.count, False
        return self._take(count)

    def service(self, count: int) -> dict[str, int]:
        """Catch up with an end that has moved `count` beats, and return its new settings."""
        if self.port.direction == "in":
            if len(beats := self._take(min(self.beats_held, count + RING_SLOTS - self._passed))):
                self._slots[self._positions(len(beats))] = to_words(self.port, beats)
            return {"ring": self._offset, "limit": self._passed}
        if count > self._passed:
            beats = from_words(self.port, self._slots[self._positions(count - self._passed)])
            self.held += beats.tobytes()
            self._ends += np.count_nonzero(beats["last"]) if self.port.packets else 0
        missing = self.wanted - self.beats_held
        return {
            "ring": self._offset,
            "limit": count + min(RING_SLOTS, max(missing + MAX_UNREAD_ELEMENTS, 0)),
            "awaited": count + missing if missing > 0 and not self.wants_last else _NEVER,
            "awaited_ends": int(self._ends) + 1 if self.wants_last else _NEVER,
        }

    def _take(self, count: int) -> np.ndarray:
        size = count * self._beat.itemsize
        beats = np.frombuffer(self.held[:size], self._beat)
        del self.held[:size]
        return beats

    def _positions(self, count: int) -> np.ndarray:
        """The slots of the next `count` beats, which pass now."""
        self._passed += count
        return np.arange(self._passed - count, self._passed) % RING_SLOTS
