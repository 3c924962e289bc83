"""Release and acquire fences, where a pipe tells one kernel that another has put data in a memory that they share.

    rows[y, :] = ...; ready.write(y)    ->    rows[y, :] = ...; fence rows; ready.write(y)
    y = ready.read(); use(rows[y])      ->    y = ready.read(); fence rows; use(rows[y])

The stages of a kernel are ordered in the same way. Between kernels, any two arguments behind one port may be the
same array at launch, so that is all that the pass goes by.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations, product

from ipgen.analysis.affine import Affine, Nest
from ipgen.analysis.dependence import may_overlap
from ipgen.analysis.graphs import reachable
from ipgen.analysis.uses import count_uses
from ipgen.ir.attributes import Channel, Global
from ipgen.ir.nodes import Function, Kind, Loop, Op, loops_in, operations, walk
from ipgen.ir.rewriter import Rewriter
from ipgen.ir.stages import Path, by_stage, has_stages, is_fork

_SENDS = (Kind.SEND, Kind.TRY_SEND)
_RECEIVES = (Kind.RECEIVE, Kind.TRY_RECEIVE)


def order_handoffs(
    functions: Sequence[Function], port_of: Mapping[Global, object], hosted: Collection[Global]
) -> list[Function]:
    """The kernels of one IP, with their fences. `hosted` has the arrays that the host uses in place."""
    if not any(isinstance(op.attr, Channel) for function in functions for op in operations(function.body)):
        return list(functions)
    processes = [process for function in functions for process in _processes(function)]
    wholes = [_as_one_process(function) for function in functions if _has_successive_stages(function)]
    for sender, receiver in permutations(processes + wholes, 2):
        if sender.takes_turns_with(receiver):
            continue
        relays = [whole for whole in wholes if not (whole.function is sender.function is receiver.function)]
        channels = _channels_between(sender, receiver, processes + relays)
        sends = [op for op in sender.sends if op.attr in channels]
        receives = [op for op in receiver.receives if op.attr in channels]
        for before, after in product(sender.accesses_before(sends), receiver.accesses_after(receives)):
            if sender.function is receiver.function:
                may_meet = may_overlap(before.array, after.array, sender.function.may_alias)
            else:
                may_meet = port_of[before.array] is port_of[after.array]
            if may_meet:
                _order(sender, sends, before, receiver, receives, after)
            if may_meet and Kind.STORE in (before.kind, after.kind):
                for process in processes:
                    if process not in (sender, receiver):
                        process.relay(channels, streams=before.kind is Kind.LOAD)
    for process in processes:
        _order_with_host(process, processes + wholes, hosted)
    return [_fenced(function, [each for each in processes if each.function is function]) for function in functions]


def _processes(function: Function) -> list["_Process"]:
    paths = dict(by_stage(function.body))
    nests = Affine(function.body).nests
    return [_Process(function, path, paths, nests) for path in dict.fromkeys(paths.values())]


def _has_successive_stages(function: Function) -> bool:
    """Whether a stage may run after another has ended, and so hand over what that one did."""
    in_loops = any(has_stages(loop.body) for loop in loops_in(function.body))
    return in_loops or sum(map(is_fork, walk(function.body))) > 1


def _as_one_process(function: Function) -> "_Process":
    """What other kernels must allow for. It needs no fence itself, since memory is settled between two calls."""
    return _Process(function, (), dict.fromkeys(operations(function.body), ()), Affine(function.body).nests)


def _fenced(function: Function, processes: list["_Process"]) -> Function:
    fences = {op: arrays for process in processes for op, arrays in process.fences.items()}
    made = _Fencer(function, fences).function(function) if fences else function
    hands_over, relays = any(each.hands_over for each in processes), any(each.relays for each in processes)
    return replace(made, hands_over=hands_over, relays=relays) if hands_over or relays else made


class _Process:
    """A kernel or one of its stages: its pipe operations and accesses, and the fences that it needs.

    A stage and the code round it take turns, with all memory settled between. So each may hand over what the other did.
    """

    def __init__(
        self, function: Function, path: Path, paths: Mapping[Op, Path], nests: Mapping[Op | Loop, Nest]
    ) -> None:
        self.function, self.path = function, path
        ops = [op for op, own in paths.items() if _is_within(own, path) or _is_within(path, own)]
        self.sends = [op for op in ops if op.kind in _SENDS and paths[op] == path]
        self.receives = [op for op in ops if op.kind in _RECEIVES and paths[op] == path]
        self.outputs = {op.channel for op in ops if op.kind in _SENDS and _is_within(path, paths[op])}
        self.inputs = {op.channel for op in ops if op.kind in _RECEIVES and _is_within(path, paths[op])}
        self.fences: dict[Op, list[Global]] = defaultdict(list)  # by the pipe operation that they stand beside
        self.hands_over = self.relays = False
        self._per_item = function.grid is not None  # then all of it stands in a loop over the work-items
        self._accesses = [op for op in ops if op.kind in (Kind.LOAD, Kind.STORE)]
        self._own_arrays = {op.array for op in self._accesses if paths[op] == path}
        self._position = {op: position for position, op in enumerate(ops)}
        self._nests = nests

    def takes_turns_with(self, other: "_Process") -> bool:
        nested = _is_within(self.path, other.path) or _is_within(other.path, self.path)
        return self.function is other.function and nested

    def may_precede(self, first: Op, second: Op) -> bool:
        if self._position[first] < self._position[second] or self._per_item:
            return True
        outermost = self._nests[first][:1]
        return bool(outermost) and outermost == self._nests[second][:1]

    def accesses_before(self, sends: list[Op]) -> list[Op]:
        return _distinct(op for op in self._accesses if any(self.may_precede(op, send) for send in sends))

    def accesses_after(self, receives: list[Op]) -> list[Op]:
        return _distinct(op for op in self._accesses if any(self.may_precede(receive, op) for receive in receives))

    def fence(self, pipe_ops: Iterable[Op], array: Global) -> None:
        for op in pipe_ops:
            if array in self._own_arrays and array not in self.fences[op]:
                self.fences[op].append(array)

    def relay(self, channels: Collection[Channel], *, streams: bool) -> None:
        """Notes whether a token that one iteration takes from these pipes may be passed on by the next.

        Any chain from a load to a store may work in place. With `streams`, an item counts as passed on by its own
        iteration if that uses it and then writes one of the pipes, so that such chains keep their speed.
        """
        sends = [op for op in self.sends if op.attr in channels]
        for receive in (op for op in self.receives if op.attr in channels):
            in_loop = [send for send in sends if self.may_precede(receive, send) and self.may_precede(send, receive)]
            earlier = [self._position[send] < self._position[receive] for send in in_loop]
            if any(earlier) and not (streams and not all(earlier) and count_uses(self.function.body)[receive]):
                self.relays = True

    def between_bursts(self, pipe_ops: list[Op], access: Op) -> list[Op]:
        """Those outside the loops that stream the array, where a fence costs a round trip a block, not an element."""
        alike = [op for op in self._accesses if (op.kind, op.array) == (access.kind, access.array)]
        streaming = {self._nests[op] for op in alike if self._nests[op] and self._nests[op][-1].innermost}
        return [op for op in pipe_ops if self._nests[op] not in streaming and not self._per_item]

    def outside_loops(self, pipe_ops: list[Op]) -> list[Op]:
        return [op for op in pipe_ops if not self._nests[op] and not self._per_item]


_Channels = Mapping[_Process, set[Channel]]


def _is_within(inner: Path, outer: Path) -> bool:
    return inner[: len(outer)] == outer


def _distinct(accesses: Iterable[Op]) -> list[Op]:
    """One read and one write of each array."""
    return list({(op.kind, op.array): op for op in accesses}.values())


def _channels_between(sender: _Process, receiver: _Process, processes: Sequence[_Process]) -> set[Channel]:
    """The pipes on any way from one process to the other, through others too."""
    outputs = {process: process.outputs for process in processes}
    inputs = {process: process.inputs for process in processes}
    downstream = _reachable(sender.outputs, leaving=outputs, entering=inputs)
    upstream = _reachable(receiver.inputs, leaving=inputs, entering=outputs)
    return downstream & upstream


def _reachable(starts: set[Channel], leaving: _Channels, entering: _Channels) -> set[Channel]:
    def onward(channel: Channel) -> Iterable[Channel]:
        return (each for process in entering if channel in entering[process] for each in leaving[process])

    return reachable(starts, onward)


def _order(sender: _Process, sends: list[Op], before: Op, receiver: _Process, receives: list[Op], after: Op) -> None:
    """Keeps the sender's access `before` ahead of the receiver's access `after`. Two reads need no order."""
    if before.kind is Kind.STORE and after.kind is Kind.LOAD:
        sender.fence(sends, before.array)
        receiver.fence(receives, after.array)
    elif after.kind is Kind.STORE:
        # To keep a write after a pipe read, and a read before a pipe write, takes no more than the schedule.
        sender.hands_over = True
        receiver.hands_over = True
        if before.kind is Kind.STORE:
            sender.fence(sender.between_bursts(sends, before), before.array)


def _order_with_host(process: _Process, processes: Sequence[_Process], hosted: Collection[Global]) -> None:
    """A pipe with no other end in the IP leads to the host, as do those that other processes join to one.

    Their fences stand only where they cost little.
    """
    received = {op.channel for other in processes for op in other.receives}
    sent = {op.channel for other in processes for op in other.sends}
    inputs = {other: other.inputs for other in processes if other.function is not process.function}
    outputs = {other: other.outputs for other in inputs}
    for other in processes:  # the code round its own kernel's stages runs only while memory is settled
        if other.function is process.function and not other.takes_turns_with(process):
            inputs[other], outputs[other] = {op.channel for op in other.receives}, {op.channel for op in other.sends}
    to_host = _reachable(sent - received, leaving=inputs, entering=outputs)
    from_host = _reachable(received - sent, leaving=outputs, entering=inputs)
    sends = [op for op in process.sends if op.attr in to_host]
    receives = [op for op in process.receives if op.attr in from_host]
    releases = [(sends, access) for access in process.accesses_before(sends) if access.kind is Kind.STORE]
    acquires = [(receives, access) for access in process.accesses_after(receives) if access.kind is Kind.LOAD]
    for pipe_ops, access in releases + acquires:
        cheap = process.between_bursts(pipe_ops, access) if access.array in hosted else process.outside_loops(pipe_ops)
        process.fence(cheap, access.array)
        for other in inputs if cheap else ():
            other.relay(to_host if access.kind is Kind.STORE else from_host, streams=True)


class _Fencer(Rewriter):
    def __init__(self, function: Function, fences: Mapping[Op, list[Global]]) -> None:
        super().__init__(function.span)
        self.fences = fences

    def op(self, op: Op) -> Op:
        if op.kind in _SENDS:
            self._fence(op)
        new = self.copy(op)
        if op.kind in _RECEIVES:
            self._fence(op)
        return new

    def _fence(self, op: Op) -> None:
        for array in self.fences.get(op, ()):
            self.b.effect(Kind.FENCE, self[op.guard], attr=array)
