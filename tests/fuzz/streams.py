"""What passes through the stream ports of a kernel's file: its pipes named `inlet...` and `outlet...`."""

from collections import deque

import numpy as np

import ipgen
from ipgen.lang.numbers.dtypes import element_from_bits, from_host, loaded, sized_type, stored
from tests.fuzz.inputs import Random, make_arguments

SUPPLY = 300  # elements that an inlet has for one launch


def pipes_in(names, stem=""):
    return {name: pipe for name, pipe in names.items() if isinstance(pipe, ipgen.Pipe) and name.startswith(stem)}


def beats_of(pipe, elements):
    """An array of `(value, first, last)`. Without packets, the markers are false."""
    return np.array(elements, [("value", pipe.dtype), ("first", np.bool_), ("last", np.bool_)])


def _nothing(pipe):
    return element_from_bits(0, pipe.dtype), False, False


def run_in_python(names, launch, run):
    """Gives the result of `run()`, and the beats that it took from each inlet and sent to each outlet."""
    supplies = {name: _supply(name, pipe, launch) for name, pipe in pipes_in(names, "inlet").items()}
    for name, beats in supplies.items():
        for value, first, last in beats:
            names[name].write(loaded(value, names[name].dtype), first=first, last=last)
    try:
        result = run()
    finally:
        left = {name: _emptied(pipe) for name, pipe in pipes_in(names, ("inlet", "outlet")).items()}
        for pipe in pipes_in(names).values():
            while pipe.try_read()[0]:
                pass
    taken = {name: beats[: SUPPLY - len(left[name])] for name, beats in supplies.items()}
    return result, taken, {name: left[name] for name in pipes_in(names, "outlet")}


def _supply(name, pipe, launch):
    beats = beats_of(pipe, [_nothing(pipe)] * SUPPLY)
    for field in beats.dtype.names if pipe.packets else ["value"]:
        spec = Random(beats.dtype[field], (SUPPLY,), launch.get("streams", 0), below=None if field == "value" else 2)
        [beats[field]] = make_arguments({name + field: spec}, [name + field])
    return beats


def _emptied(pipe):
    elements = []
    while (attempt := pipe.try_read())[0]:
        elements.append((stored(attempt[1], pipe.dtype), *(attempt[2:] if pipe.packets else (False, False))))
    return beats_of(pipe, elements)


def to_words(pipe, beats):
    """As the interpreter's channels hold them: the value's bits, then the markers."""
    bits = pipe._data_bits
    markers = (beats["first"] + 2 * beats["last"]).tolist()
    values = [int.from_bytes(beats["value"][at : at + 1].tobytes(), "little") % (1 << bits) for at in range(len(beats))]
    return deque(value | marks << bits for value, marks in zip(values, markers, strict=True))


def from_words(pipe, words):
    bits = pipe._data_bits
    return beats_of(pipe, [(element_from_bits(word, pipe.dtype), word >> bits & 1, word >> bits + 1) for word in words])


def write(queue, pipe, beats):
    if len(beats):
        markers = {"first": beats["first"], "last": beats["last"]} if pipe.packets else {}
        queue.write(pipe, beats["value"], **markers)


def as_stored(given, dtype):
    """What a queue gave, as an array holds it."""
    return from_host(given, sized) if (sized := sized_type(dtype)) else given


def read(queue, pipe, count):
    beats = beats_of(pipe, [_nothing(pipe)] * count)
    if count and pipe.packets:
        beats["value"], beats["first"], beats["last"] = queue.read(pipe, count)
    elif count:
        beats["value"] = as_stored(queue.read(pipe, count), pipe.dtype)
    return beats
