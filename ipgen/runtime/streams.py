"""The host's ends of stream ports. The host deals in elements, and a device in beats: arrays of the pipe's `_beat`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ipgen.errors import LaunchError, reason
from ipgen.interface.model import Interface, StreamPort
from ipgen.ir.rounding import ceil_div
from ipgen.lang.numbers.dtypes import dtype_name, from_host, sized_type, typed
from ipgen.lang.pipe import MARKERS, SIDEBANDS, Pipe
from ipgen.runtime.commands import Read


def find_port(interface: Interface, pipe: Pipe, direction: str) -> StreamPort:
    for port in interface.streams:
        if port.channel.pipe is pipe:
            if port.direction != direction:
                kernels, host = ("read", "write") if port.direction == "in" else ("write", "read")
                raise LaunchError(
                    f"the kernels {kernels} the pipe {port.channel.name!r}, so the host can only {host} it"
                )
            return port
    for channel in interface.pipes:
        if channel.pipe is pipe:
            raise LaunchError(f"the pipe {channel.name!r} has both its ends in the IP, so the host cannot reach it")
    raise LaunchError(f"no kernel of {interface.name!r} uses {pipe!r}")


def columns_of(port: StreamPort, beats: np.ndarray) -> dict[str, np.ndarray]:
    """What the pins carry: the "values", with a row for each beat if there are lanes, and the fields."""
    values = _typed(port, beats)
    fields = {name: beats[name] for name in port.fields if not (name == "first" and port.implies_first)}
    return {"values": values.reshape(-1, port.pipe.lanes) if port.pipe.lanes else values} | fields


def _typed(port: StreamPort, rows: np.ndarray) -> np.ndarray:
    return port.pipe._elements(rows["values"].tobytes())


class _End:
    def __init__(self, port: StreamPort) -> None:
        self.port = port
        self._name = port.channel.name
        self._lanes = port.pipe.lanes or 1
        self._fields = [name for name in port.fields if name != "count"]
        self._element = np.dtype(
            [("values", np.uint8, (port.element_bytes,)), *(port.fields[name][:2] for name in self._fields)]
        )
        self._unfinished: set[tuple[int, ...]] = set()  # the routes on which a packet is under way

    def _implied_first(self, beats: np.ndarray) -> tuple[np.ndarray, set[tuple[int, ...]]]:
        """Which beats start a packet, going by `last` alone, and the routes that are unfinished after them."""
        first, unfinished, limit = [], set(self._unfinished), self.port.max_open_packets
        for last, *names in beats[["last", *(field.name for field in self.port.route)]].tolist():
            first.append((route := tuple(names)) not in unfinished)
            (unfinished.discard if last else unfinished.add)(route)
            if limit and len(unfinished) > limit:
                raise LaunchError(f"the pipe {self._name!r} can follow only {limit} interleaved packets at once")
        return np.array(first, bool), unfinished


class Writer(_End):
    def beats(self, values: Any, given: dict[str, Any]) -> np.ndarray:
        """By default, the values are one packet. Each of `given` is one value, or one for each element."""
        elements = self._elements(values, {name: value for name, value in given.items() if value is not None})
        beats = self._gathered(elements) if self.port.pipe.lanes else elements
        if self.port.implies_first:
            first, unfinished = self._implied_first(beats)
            if given.get("first") is not None and (first != beats["first"]).any():
                raise LaunchError(
                    f"the pipe {self._name!r} has no pin for `first`, which follows from `last`; leave it out"
                )
            beats["first"], self._unfinished = first, unfinished
        return beats

    def _elements(self, values: Any, given: dict[str, Any]) -> np.ndarray:
        name, dtype = self._name, self.port.dtype
        if isinstance(values, bytes | bytearray):
            values = np.frombuffer(values, np.uint8)
        is_values = sized_type(dtype) and not (isinstance(values, np.ndarray) and values.dtype.kind in "iu")
        if isinstance(values, np.ndarray | np.generic) and values.dtype != dtype.base and not is_values:
            raise LaunchError(f"the pipe {name!r} carries {dtype.base}, not {values.dtype}")
        for field in given.keys() - self._fields:
            if field in MARKERS:
                raise LaunchError(f"the pipe {name!r} has no markers; make it with packets=True")
            raise LaunchError(f"the pipe {name!r} has no {field}; make it with a type for that, such as {field}=u8")
        try:
            data = self.port.pipe._rows(_converted(values, dtype.base))
            elements = np.zeros(len(data), self._element)
            elements["values"] = data
            if self.port.packets:
                elements["first"][:1] = elements["last"][-1:] = True
            for field, value in given.items():
                elements[field] = (
                    np.ravel(value)
                    if field in MARKERS
                    else _converted(np.ravel(value).tolist(), self.port.fields[field].dtype)
                )
        except (TypeError, ValueError, OverflowError) as error:
            what = "values, markers or sidebands" if given.keys() - MARKERS else "values or markers"
            raise LaunchError(
                f"these {what} do not suit the pipe {name!r}, of {dtype_name(dtype)}: {reason(error)}"
            ) from None
        return elements

    def _gathered(self, elements: np.ndarray) -> np.ndarray:
        """A beat ends when its lanes are full, or with its packet."""
        lanes, packets, position = self._lanes, self.port.packets, np.arange(len(elements))
        after_last = np.where(np.roll(elements["last"], 1), position, 0) if packets else 0 * position
        lane = (position - np.maximum.accumulate(after_last)) % lanes
        if len(elements) and lane[-1] != lanes - 1 and not (packets and elements["last"][-1]):
            rule = "only a packet's last beat may be short" if packets else "without packets, every beat is whole"
            raise LaunchError(f"the pipe {self._name!r} has {lanes} lanes, and {lane[-1] + 1} are left over; {rule}")
        starts, beat = np.flatnonzero(lane == 0), np.cumsum(lane == 0) - 1
        data = np.zeros((len(starts), lanes, self.port.element_bytes), np.uint8)
        data[beat, lane] = elements["values"]
        beats = np.zeros(len(starts), self.port.pipe._beat)
        beats["values"] = data.reshape(beats["values"].shape)
        if packets:
            beats["count"] = np.diff(starts, append=len(elements))
            if elements["first"][lane > 0].any():
                raise LaunchError(f"a packet of the pipe {self._name!r} starts inside a beat; end the one before it")
        for name in self._fields:
            column = elements[name]
            beats[name] = np.bitwise_or.reduceat(column, starts)
            agrees = column == beats[name][beat]
            if not (agrees if name in ("dest", "id") else agrees | (column == 0)).all():
                raise LaunchError(f"a beat of the pipe {self._name!r} has one {name}, but its elements differ in it")
        return beats


def _converted(values: Any, dtype: np.dtype) -> np.ndarray:
    if sized := sized_type(dtype):
        return from_host(values, sized).reshape(-1)
    if not isinstance(values, np.ndarray) and not dtype.names:
        untyped = list(np.asarray(values, object).flat)
        if any(value is None or isinstance(value, str | bytes) for value in untyped):
            raise TypeError("they are not numbers")
        if dtype.kind in "biu" and any(isinstance(value, float | np.floating) for value in untyped):
            raise TypeError("they are not whole numbers")
        if dtype.kind in "iu":  # NumPy checks the range of Python's integers, but wraps its own
            values = [int(value) if isinstance(value, np.integer) else value for value in untyped]
    return np.ascontiguousarray(values, dtype).reshape(-1)


class Reader(_End):
    """`perform` waits for a read, and returns its beats."""

    def __init__(self, port: StreamPort, perform: Callable[[Read], np.ndarray]) -> None:
        super().__init__(port)
        self._perform = perform
        self._held = np.zeros(0, self._element)  # the rest of a beat, or parts of interleaved packets

    def read(self, count: int) -> Any:
        while (missing := count - len(self._held)) > 0:
            self._fetch(Read(self.port, ceil_div(missing, self._lanes)))
        taken, self._held = self._held[:count], self._held[count:]
        return self._result(taken, self._fields)

    def read_packet(self) -> Any:
        if not self.port.packets:
            raise LaunchError(f"the pipe {self._name!r} has no packets; make it with packets=True")
        if not self._held["last"].any():
            self._fetch(Read(self.port, 1, to_last=True))
        held = self._held
        end = int(np.argmax(held["last"]))
        chosen = np.arange(len(held)) <= end
        for field in self.port.route:
            chosen &= held[field.name] == held[field.name][end]
        self._held = held[~chosen]
        return self._result(held[chosen], [name for name in self._fields if name in SIDEBANDS])

    def _result(self, elements: np.ndarray, fields: list[str]) -> Any:
        values = _typed(self.port, elements)
        if (sized := sized_type(self.port.dtype)) and sized.bits > 64:
            values = np.array(typed(values, self.port.dtype))
        return (values, *(elements[name].copy() for name in fields)) if fields else values

    def _fetch(self, read: Read) -> None:
        beats = self._perform(read)
        if self.port.implies_first:
            beats = beats.copy()
            beats["first"], self._unfinished = self._implied_first(beats)
        counts = beats["count"].astype(int) if self.port.counted else np.full(len(beats), self._lanes)
        beat, lane = np.nonzero(np.arange(self._lanes) < counts[:, None])
        elements = np.zeros(len(beat), self._element)
        elements["values"] = beats["values"].reshape(len(beats), self._lanes, -1)[beat, lane]
        for name in self._fields:
            elements[name] = beats[name][beat]
        if self.port.packets:
            elements["first"] &= lane == 0
            elements["last"] &= lane == counts[beat] - 1
        self._held = np.concatenate([self._held, elements])
