"""`concurrently`: the stages of one launch."""

import contextvars
import functools
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import greenlet

from ipgen.errors import SimulationError

Stage = Callable[[], object]

run_stages: ContextVar[Callable[[Sequence[Stage]], object]] = ContextVar("run_stages")  # the "cpu" device sets it
_turns: ContextVar["_Turns | None"] = ContextVar("turns", default=None)


def concurrently(*stages: Stage) -> tuple[Any, ...]:
    """Run these callables side by side, joined by pipes, and return their results. On a CPU they take turns."""
    results: list[Any] = [None] * len(stages)

    def run(position: int) -> None:
        results[position] = stages[position]()

    run_stages.get(_take_turns)([functools.partial(run, position) for position in range(len(stages))])
    return tuple(results)


def wait_until(ready: Callable[[], bool]) -> bool:
    """Outside any queue: let the other stages run until `ready`. False if none of them can bring that about."""
    turns = _turns.get()
    while not ready():
        if turns is None or not turns.give_way():
            return False
    if turns:
        turns.idle = 0
    return True


def pass_turn() -> None:
    """Outside any queue: a stage that has polled in vain lets the others run."""
    if turns := _turns.get():
        turns.idle = 0
        turns.give_way()


class _Turns:
    """Every stage runs until it must wait, and then the next does."""

    def __init__(self) -> None:
        self.waiting: deque[greenlet.greenlet] = deque()
        self.idle = 0  # turns in a row in which nothing has happened

    def give_way(self) -> bool:
        self.idle += 1
        if self.idle > 2 * len(self.waiting) + 1:
            return False
        self.waiting.append(greenlet.getcurrent())
        self.waiting.popleft().switch()
        return True


def _take_turns(stages: Sequence[Stage]) -> None:
    turns = _turns.get() or _Turns()
    token = _turns.set(turns)
    running = [greenlet.greenlet(lambda *_, stage=stage: stage()) for stage in stages]
    for each in running:
        each.gr_context = contextvars.copy_context()
    turns.waiting += running
    try:
        # A stage that ends comes back here, which takes this one's turn early.
        while alive := sum(not each.dead for each in running):
            if not turns.give_way():
                raise SimulationError("deadlock: every stage waits for a pipe")
            if greenlet.getcurrent() in turns.waiting:
                turns.waiting.remove(greenlet.getcurrent())
            if sum(not each.dead for each in running) < alive:
                turns.idle = 0
    finally:
        _turns.reset(token)
