"""A host that sets and gets registers at random while kernels run. The queue's own check is the judge."""

import random

import numpy as np

from tests.fuzz.inputs import Random, make_arguments

ROUNDS = 12


def random_elements(rng, dtype, count):
    return make_arguments({"x": Random(dtype, (count,), rng.randrange(1000))}, ["x"])[0]


def meddle(queue, interface, rng, accesses):
    values = [value for value in interface.live if value.register]
    for value in rng.choices(values, k=accesses) if values else ():
        at = tuple(rng.randrange(rng.choice([min(extent, 4)] * 3 + [extent])) for extent in value.shape)
        is_output = interface.control == "wires" and not value.shape and value.writer is not None
        if is_output or rng.random() < 0.4:
            queue.get(value.register.declared, at=at)
        else:
            queue.set(value.register.declared, random_elements(rng, value.dtype, 1)[0], at=at)


def stream(queue, interface, inlet, outlet, seed):
    """Keeps elements flowing through kernels that give one for each that they take."""
    rng, owed = random.Random(seed), 0
    for _ in range(ROUNDS):
        count = rng.choice([1, 5, 40, 80])
        queue.write(inlet, np.array([rng.getrandbits(32) for _ in range(count)], np.uint32))
        meddle(queue, interface, rng, rng.randint(0, 8))
        taken = rng.choice([owed + count, rng.randint(0, owed + count)])
        queue.read(outlet, taken)
        owed += count - taken
    queue.read(outlet, owed)
    for value in interface.live:
        if value.register:
            queue.get(value.register.declared)
