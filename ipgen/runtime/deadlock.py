"""Who is at the ends of each pipe, and the error that says who waits on what."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from ipgen.errors import SimulationError, Span
from ipgen.interface.model import Interface
from ipgen.ir.attributes import Channel
from ipgen.ir.nodes import Function, Loop, operations, walk
from ipgen.runtime.commands import Read


def pipe_users(interface: Interface) -> dict[Channel, set[int]]:
    """The kernels at the ends of each pipe, as indices into the interface's."""
    users: dict[Channel, set[int]] = defaultdict(set)
    for index, kernel in enumerate(interface.kernels):
        for op in operations(kernel.function.body):
            if isinstance(op.attr, Channel):
                users[op.attr].add(index)
    return users


def may_poll_for_ever(function: Function) -> bool:
    """However long a counted loop polls in vain, it ends."""
    return not all(node.counted for node in walk(function.body) if isinstance(node, Loop))


@dataclass(frozen=True)
class Blocked:
    """A kernel that waits on a pipe, or that only tries one again and again."""

    kernel: int
    span: Span
    channel: Channel
    reading: bool
    polling: bool = False


class Deadlock(SimulationError):
    """The host waits for something that cannot happen. With `full`, a pipe within the IP is among the causes."""

    full = False

    def advise(self, depths: Mapping[Channel, int] | None) -> None:
        """Add the depths that get through, which are None if they are not known."""
        if depths is None:
            advice = 'a deeper pipe may cure this; run it with check=True, or on device="cpu", to learn the depth'
        elif depths:
            each = " and ".join(f"{channel.name!r} depth={depth}" for channel, depth in depths.items())
            advice = f"these inputs get through if you give {each}"
        else:
            advice = "no depth was found that cures this; see that each pipe is read as often as it is written"
        self.args = (f"{self}\nhelp: {advice}",)


def deadlock(
    interface: Interface, blocked: Collection[Blocked], reads: Iterable[tuple[Read, int]], polls: Iterable[Span] = ()
) -> Deadlock:
    """`blocked` covers every running kernel. `reads` are the host's, each with how many beats have come."""
    names, users = [interface.label(kernel) for kernel in interface.kernels], pipe_users(interface)
    lines = ["deadlock: the host is waiting, and no kernel can go on"]
    for wait in blocked:
        verb, state, partner = ("read", "empty", "writer") if wait.reading else ("write", "full", "reader")
        how = "keeps trying" if wait.polling else "waits"
        line = f"{wait.span}: {names[wait.kernel]!r} {how} to {verb} the pipe {wait.channel.name!r}, which is {state}"
        if wait.channel not in interface.pipes:
            line += f"; its {partner} is the host"
        for absent in users[wait.channel] - {other.kernel for other in blocked}:
            line += f"; its {partner}, {names[absent]!r}, is not running"
        lines += [line, f"    {wait.span.text.strip()}"]
    for span in polls:
        lines += [f"{span}: this keeps reading a Register, which nothing changes", f"    {span.text.strip()}"]
    for read, arrived in reads:
        name, unit = read.port.channel.name, "beats" if read.port.pipe.lanes else "elements"
        if read.to_last:
            lines.append(f"the host waits for a packet from {name!r} to end, and has {arrived} {unit} without `last`")
        else:
            lines.append(f"the host has {arrived} of the {read.count} {unit} that it reads from {name!r}")
    error = Deadlock("\n".join(lines))
    error.full = any(not wait.reading and wait.channel in interface.pipes for wait in blocked)
    return error
