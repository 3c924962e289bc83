"""Lets the pipe operations on a recurrence share a stage, in which they act in turn (`hw/core/pipeline.py`).

Each of them but the last then acts *early*, while its stage still waits for the rest. Everything else in the stage acts
only as that moves on, so whatever must come before an early operation needs a stage of its own.
"""

from dataclasses import replace

from ipgen.ir.nodes import Kind, Op
from ipgen.schedule.graph import Edge, Graph, Task, Why
from ipgen.schedule.modulo import recurrence_numbers

_ON_PIPES = frozenset({Kind.SEND, Kind.RECEIVE})
_NOT_DONE_BY_WAITING = frozenset({Kind.GET, Kind.SET, Kind.WRITE})  # as a read of memory or a DRAIN is


def with_pipes_in_turn(graph: Graph) -> Graph:
    cycle_of = recurrence_numbers(graph)

    def on_a_cycle(edge: Edge) -> bool:
        return edge.source in cycle_of and cycle_of[edge.source] == cycle_of.get(edge.sink)

    closable = {edge for edge in graph.edges if edge.why is Why.PIPES and on_a_cycle(edge)}
    early = {_port(edge.source) for edge in closable if _kind(edge.source) in _ON_PIPES}

    def adjusted(edge: Edge) -> Edge:
        source, acts_early = _kind(edge.source), _port(edge.sink) in early
        if edge in closable:
            # An UPDATE cannot wait with the read after it, since the item may be sent only once the update is seen.
            hides_a_write = source is Kind.UPDATE and _kind(edge.sink) is Kind.RECEIVE
            shares = source in _ON_PIPES or not (acts_early or hides_a_write)
            return replace(edge, latency=edge.latency - 1) if shares else edge
        if acts_early and edge.why is Why.ORDER and not edge.distance and source in _NOT_DONE_BY_WAITING:
            return replace(edge, latency=max(edge.latency, 1))
        return edge

    return replace(graph, edges=list(map(adjusted, graph.edges)))


def _kind(task: Task) -> Kind | None:
    return task.kind if isinstance(task, Op) else None


def _port(task: Task) -> object:
    """The users of one end of a pipe may share a stage too, if their guards exclude each other."""
    return (task.kind, task.attr) if isinstance(task, Op) and task.kind in _ON_PIPES else None
