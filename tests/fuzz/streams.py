"""What passes through the stream ports of a kernel's file: its pipes named `inlet...` and `outlet...`."""

from collections import deque

import numpy as np

import ipgen
from tests.fuzz.inputs import Random, make_arguments

SUPPLY = 300  # elements that an inlet has for one launch


def pipes_in(names, stem=""):
    return {name: pipe for name, pipe in names.items() if isinstance(pipe, ipgen.Pipe) and name.startswith(stem)}


def beats_of(pipe, elements):
    """An array of `(value, first, last)`. Without packets, the markers are false."""
    return np.array(elements, [("value", pipe.dtype), ("first", np.bool_), ("last", np.bool_)])


def run_in_python(names, launch, run):
    """Gives the result of `run()`, and the beats that it took from each inlet and sent to each outlet."""
    supplies = {name: _supply(name, pipe, launch) for name, pipe in pipes_in(names, "inlet").items()}
    for name, beats in supplies.items():
        for value, first, last in beats:
            names[name].write(value, first=first, last=last)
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
    beats = beats_of(pipe, [(0, 0, 0)] * SUPPLY)
    for field in beats.dtype.names if pipe.packets else ["value"]:
        spec = Random(beats.dtype[field], (SUPPLY,), launch.get("streams", 0), below=None if field == "value" else 2)
        [beats[field]] = make_arguments({name + field: spec}, [name + field])
    return beats


def _emptied(pipe):
    elements = []
    while (attempt := pipe.try_read())[0]:
        elements.append(attempt[1:] if pipe.packets else (attempt[1], False, False))
    return beats_of(pipe, elements)


def to_words(beats):
    """As the interpreter's channels hold them: the value's bytes, then the markers."""
    bits = 8 * beats.dtype["value"].itemsize
    markers = (beats["first"] + 2 * beats["last"]).tolist()
    values = beats["value"].view(f"u{bits // 8}").tolist()
    return deque(value | marks << bits for value, marks in zip(values, markers, strict=True))


def from_words(pipe, words):
    bits = 8 * pipe.dtype.itemsize
    beats = beats_of(pipe, [(0, word >> bits & 1, word >> bits + 1) for word in words])
    beats["value"] = np.array([word % (1 << bits) for word in words], f"u{bits // 8}").view(pipe.dtype)
    return beats


def write(queue, pipe, beats):
    if len(beats):
        markers = {"first": beats["first"], "last": beats["last"]} if pipe.packets else {}
        queue.write(pipe, beats["value"], **markers)


def read(queue, pipe, count):
    beats = beats_of(pipe, [(0, 0, 0)] * count)
    if count and pipe.packets:
        beats["value"], beats["first"], beats["last"] = queue.read(pipe, count)
    elif count:
        beats["value"] = queue.read(pipe, count)
    return beats
