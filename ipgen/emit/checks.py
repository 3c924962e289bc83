"""What a host needs in order to say where a debug build has stopped."""

from pathlib import PurePath

from ipgen.interface.model import Interface, KernelInterface
from ipgen.interface.streams import pipe_ends
from ipgen.ir.attributes import Check


def portable_checks(kernel: KernelInterface) -> list[Check]:
    """Each file is named without its folder, so that a build is the same on every machine."""
    return [check._replace(file=PurePath(check.file).name) for check in kernel.checks]


def watched_kernels(interface: Interface, index: int) -> list[int]:
    """The kernels whose failed check may keep this one from ending: itself first, then any that it may wait for."""
    functions = [kernel.function for kernel in interface.kernels]
    waits = [(reader, value.writer) for value in interface.live for reader in value.readers if value.writer is not None]
    for ends in pipe_ends(functions).values():
        both = [functions.index(function) for function, _ in ends.values()]
        waits += [(both[0], both[-1]), (both[-1], both[0])]
    found = [index]
    for kernel in found:
        found += dict.fromkeys(other for waiter, other in waits if waiter == kernel and other not in found)
    return [kernel for kernel in found if interface.kernels[kernel].checks]
