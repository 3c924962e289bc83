"""Beats as a stream's pins carry them. A word is the data, and then the other pins in order."""

import numpy as np

from ipgen.interface.model import StreamPort
from ipgen.interface.pins import Pin, carried_fields, stream_pins

_JUNK = 0xA5  # in null bytes, where a real source may leave anything


def payload_pins(port: StreamPort) -> list[Pin]:
    return [pin for pin in stream_pins(port) if pin.role not in ("tvalid", "tready", "valid", "ready")]


def word_bytes(port: StreamPort) -> int:
    return -(-sum(pin.width for pin in payload_pins(port)) // 8)


def to_words(port: StreamPort, beats: np.ndarray) -> np.ndarray:
    """A row of bytes for each beat."""
    data, width = beats["values"], port.pipe._data_bytes
    used = beats["count"].astype(int) * port.element_bytes if port.counted else np.full(len(beats), width)
    keep = np.arange(width) < used[:, None]
    bits = [np.unpackbits(np.where(keep, data, _JUNK), axis=1, count=port.data_width, bitorder="little")]
    for pin in payload_pins(port)[1:]:
        if pin.role == "tkeep":
            bits.append(keep.astype(np.uint8))
        elif pin.role == "empty":
            bits.append(_bits(width - used, pin.width))
        else:
            bits += [_bits(beats[name], port.fields[name].bits) for name in carried_fields(port)[pin.role]]
    return np.packbits(np.hstack(bits), axis=1, bitorder="little")


def from_words(port: StreamPort, words: np.ndarray) -> np.ndarray:
    beats, width = np.zeros(len(words), port.pipe._beat), port.pipe._data_bytes
    data, bits = np.hsplit(np.unpackbits(words, axis=1, bitorder="little"), [port.data_width])
    beats["values"], used = np.packbits(data, axis=1, bitorder="little"), width
    for pin in payload_pins(port)[1:]:
        own, bits = np.hsplit(bits, [pin.width])
        if pin.role == "tkeep":
            used = own.sum(axis=1)
        elif pin.role == "empty":
            used = width - _number(own, signed=False)
        for name in carried_fields(port).get(pin.role, ()):
            part, own = np.hsplit(own, [port.fields[name].bits])
            beats[name] = _number(part, signed=port.fields[name].dtype.kind == "i")
    if port.counted:
        beats["count"] = used // port.element_bytes
    return beats


def _bits(numbers: np.ndarray, width: int) -> np.ndarray:
    return (numbers.astype(np.int64)[:, None] >> np.arange(width) & 1).astype(np.uint8)


def _number(bits: np.ndarray, *, signed: bool) -> np.ndarray:
    number = np.bitwise_or.reduce(bits.astype(np.int64) << np.arange(bits.shape[1]), axis=1)
    spare = 64 - bits.shape[1]
    return number << spare >> spare if signed else number
