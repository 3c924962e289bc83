"""One checked launch on plain arrays."""

import functools
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from ipgen.activity import Traffic
from ipgen.errors import LaunchError
from ipgen.interface.model import MemoryPort
from ipgen.ip import IP
from ipgen.ir.attributes import Global
from ipgen.lang.numbers.overflows import Overflow
from ipgen.runtime import checks
from ipgen.runtime.arrays import Shape, as_bytes, relocate
from ipgen.runtime.queue import Queue


@dataclass(frozen=True)
class Run:
    """What the kernel returned, its cycles from start to done, and its traffic by buffer location."""

    value: Any
    cycles: int
    traffic: dict[int, Traffic]
    overflows: tuple[Overflow, ...] = ()  # of a checked run


def cosim(
    ip: IP,
    *args: Any,
    global_size: Shape | None = None,
    local_size: Shape | None = None,
    rtol: float | None = None,
    **queue_options: Any,
) -> Run:
    """Run the IP's one kernel in hardware and as Python, and compare. The arrays end with the hardware's results.

    Floats must agree to the bit, or within `rtol` if that is given. A kernel with `reassociate=True`, or with an
    operation whose last bits NumPy leaves to the machine, has a default `rtol` and a further allowance where terms
    cancel. `rtol=0` demands the same bits of any kernel.

    Raises:
        Mismatch: The two disagree.
        SimulationError: The Python function raised, or the hardware broke a rule or did not finish.
    """
    if rtol is not None and not (isinstance(rtol, numbers.Real) and rtol >= 0):
        raise LaunchError(f"rtol is a number from 0 up, not {rtol!r}")
    queue_options.setdefault("check", True)
    with Queue(ip, **queue_options) as queue:
        interface = ip._interface
        launchable = [pair for pair in zip(ip._kernels, interface.kernels, strict=True) if not pair[0].autorun]
        if len(launchable) != 1:
            raise LaunchError(
                f"cosim needs an IP with one kernel to launch, but {ip.name!r} has {len(launchable)}; use a Queue"
            )
        kernel, function = launchable[0][0], launchable[0][1].function

        arguments = checks.named_arguments(kernel, function, args)
        originals = {array: arguments[array.name] for array in function.parameters if isinstance(array, Global)}
        for parameter, array in originals.items():
            if not isinstance(array, np.ndarray):
                raise checks.refusal(function, parameter.name, f"must be a NumPy array, not {type(array).__name__}")
            checks.check_array(function, parameter, array)
        checks.check_overlap(function, originals, interface.port_of)
        for port in interface.memories:
            here = [parameter for parameter in originals if interface.port_of[parameter] == port]
            copies = relocate([originals[parameter] for parameter in here], functools.partial(_allocate, queue, port))
            arguments |= {parameter.name: copy for parameter, copy in zip(here, copies, strict=True)}

        event = queue._launch(kernel, arguments.values(), global_size, local_size, (), rtol)
        try:
            value = event.result()
        finally:
            for parameter, array in originals.items():
                if parameter.written:
                    as_bytes(array)[:] = as_bytes(arguments[parameter.name])
        return Run(value, event.cycles, queue.traffic, queue.overflows if queue_options["check"] else ())


def _allocate(queue: Queue, port: MemoryPort, size: int, alignment: int) -> np.ndarray:
    return queue._heap.allocate("shared", size, alignment, port=port).contents
