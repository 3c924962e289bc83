"""Sorts pipes into those that join kernels and those that leave the IP as stream ports."""

from collections.abc import Iterable, Sequence
from typing import Literal

from ipgen.board.model import Board
from ipgen.errors import CompileError
from ipgen.interface.model import Bus, StreamPort
from ipgen.interface.names import identifier
from ipgen.ir.attributes import Channel
from ipgen.ir.nodes import Function, Kind, Op, operations

_Direction = Literal["in", "out"]
_DIRECTION: dict[Kind, _Direction] = {
    Kind.RECEIVE: "in",
    Kind.TRY_RECEIVE: "in",
    Kind.SEND: "out",
    Kind.TRY_SEND: "out",
}
_VERB = {"in": "read", "out": "written"}
# Vendor tools keep all of an IP's interfaces in one namespace.
_OTHER_INTERFACES = (
    "ap_clk",
    "ap_rst_n",
    "ap_ctrl",
    "interrupt",
    "s_axi_control",
    "clock",
    "resetn",
    "kernel_irqs",
    "csr_ring_root_avs",
)


def connect_pipes(
    functions: Sequence[Function], memory_prefixes: Iterable[str], bus: Bus, board: Board | None
) -> tuple[tuple[StreamPort, ...], tuple[Channel, ...]]:
    """The stream ports and the inner pipes, each in the order of first use."""
    streams, pipes = [], []
    owners = {name.lower(): "another of the IP's interfaces" for name in (*_OTHER_INTERFACES, *memory_prefixes)}
    for channel, ends in pipe_ends(functions).items():
        if len(ends) == 2:
            pipes.append(channel)
            continue
        [(direction, (_, use))] = ends.items()
        if channel.block_words:
            remedy = "use both its ends in the IP; a stream port carries elements, or `lanes` of them"
            raise CompileError(f"the pipe of blocks {channel.name!r} is only {_VERB[direction]}", use.span, remedy)
        port = StreamPort(channel, direction, identifier(channel.name), bus)
        if (owner := owners.get(port.prefix.lower())) is not None:
            raise CompileError(
                f"the pipe {channel.name!r} becomes the stream port {port.prefix!r}, but {owner} has that name",
                use.span,
                'give the pipe a name of its own: Pipe(..., name="...")',
            )
        owners[port.prefix.lower()] = f"the pipe that is used at {use.span}"
        if board is not None:
            _check_against_board(port, use, board)
        streams.append(port)
    return tuple(streams), tuple(pipes)


def pipe_ends(functions: Sequence[Function]) -> dict[Channel, dict[_Direction, tuple[Function, Op]]]:
    """For each pipe, the kernel at each of its ends and that kernel's first use of it."""
    ends: dict[Channel, dict[_Direction, tuple[Function, Op]]] = {}
    for function in functions:
        for op in operations(function.body):
            if (direction := _DIRECTION.get(op.kind)) is None:
                continue
            owner, first = ends.setdefault(op.channel, {}).setdefault(direction, (function, op))
            if owner is not function:
                raise CompileError(
                    f"the pipe {op.channel.name!r} is {_VERB[direction]} by two kernels: "
                    f"{function.name!r} and {owner.name!r} ({first.span})",
                    op.span,
                    "a pipe has one writer and one reader; give each kernel a pipe of its own",
                )
    return ends


def _check_against_board(port: StreamPort, use: Op, board: Board) -> None:
    """A pipe that is named after one of the board's channels must fit it."""
    for channel in board.channels:
        if channel.name != port.channel.name:
            continue
        pipe = f"the pipe of that name ({use.span})"
        if channel.direction != port.direction:
            raise board.error(
                f"the type of the channel {channel.name!r} lets it only be {_VERB[channel.direction]}, "
                f"but {pipe} is {_VERB[port.direction]}",
                channel,
            )
        if channel.width != port.data_width:
            raise board.error(
                f"the channel {channel.name!r} has width={channel.width}, but {pipe} has {port.data_width} bits",
                channel,
            )
