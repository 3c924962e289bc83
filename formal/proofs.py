"""What is proved, and the faults that each kind of proof must find."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from formal import caches, control, designs, live, memory, stores
from formal.harness import Harness
from ipgen import IP
from ipgen.interface.model import MemoryPort
from ipgen.interface.tuning import Tuning


@dataclass(frozen=True)
class Proof:
    build: Callable[[Harness], None]
    depth: int  # cycles from reset; for an induction, the cycles that its step assumes
    inductive: bool = False  # then it holds for ever


@dataclass(frozen=True)
class Equivalence:
    """The IP's Verilog does what Amaranth's own backend makes of it."""

    build: Callable[[], IP]


@dataclass(frozen=True)
class Fault:
    """An edit of a source file, which `proof` must refute."""

    proof: str
    file: str
    right: str
    wrong: str


def bounded(depth: int, build: Callable[..., None], /, **parameters: Any) -> Proof:
    return Proof(partial(build, **parameters), depth)


def inductive(build: Callable[..., None], steps: int = 6, /, **parameters: Any) -> Proof:
    return Proof(partial(build, **parameters), steps, inductive=True)


# Sizes are small so that queues fill, and counters wrap, within the depth that a solver can reach.
_AXI = MemoryPort(0, "device", "axi4", "m", 32, 13, max_burst=2, latency=1, reads=True, writes=True, base=0, size=8192)
_AVALON = replace(_AXI, bus="avalon")
_SHELL = replace(_AVALON, contiguous_writes=True, write_ack=True)
_FULL_SIZE = {"data_width": 64, "address_width": 64, "size": 1 << 64, "max_burst": 16}
_WIDE = replace(_AXI, data_width=1024, address_width=15, max_burst=64)  # its longest burst would be 8 KiB
_CRAMPED = replace(_AVALON, max_burst=1, latency=-14)  # no memory is so quick, but the buffer then holds four words
_GROUPS = Tuning(group_words=4)
_TURNS = Tuning(group_words=2, turn_cycles=2, one_way=True)
_SHORT_TURNS = replace(_TURNS, turn_cycles=1)

PROOFS: dict[str, Proof | Equivalence] = {
    **{f"fifo-{depth}": bounded(14, memory.queue, depth=depth) for depth in (1, 2, 4, 8, 33)},
    "fifo-leisurely": bounded(14, memory.queue, depth=2, leisurely=True),
    "fifo-headless": bounded(14, memory.queue, depth=33, headless=True),
    "adapter-axi4": inductive(memory.adapter, port=replace(_AXI, **_FULL_SIZE)),
    "adapter-avalon": inductive(memory.adapter, port=replace(_AVALON, **_FULL_SIZE)),
    "adapter-write-ack": inductive(memory.adapter, port=replace(_SHELL, **_FULL_SIZE)),
    "read-arbiter": bounded(10, memory.arbiters, port=_AXI, readers=2),
    "write-arbiter": bounded(24, memory.arbiters, port=_AXI, writers=2),
    "write-ack": bounded(16, memory.arbiters, port=replace(_AVALON, write_ack=True, latency=-16), writers=2),
    "avalon-turns": bounded(14, memory.arbiters, port=_AVALON, readers=1, writers=1),
    "avalon-skid": bounded(14, memory.arbiters, port=_AVALON, readers=1, writers=1, skid=True),
    "avalon-allowance": bounded(
        14, memory.arbiters, port=replace(_AVALON, waitrequest_allowance=2), readers=1, writers=1
    ),
    "split-reads": bounded(11, memory.arbiters, port=replace(_AXI, tuning=_GROUPS), readers=2),
    "split-writes": bounded(12, memory.arbiters, port=replace(_AXI, tuning=_GROUPS, latency=-12), writers=2),
    "split-posted": bounded(14, memory.arbiters, port=replace(_AVALON, tuning=_GROUPS), writers=1),
    "long-turns": bounded(12, memory.arbiters, port=replace(_AXI, tuning=_TURNS), readers=1, writers=2),
    "long-turns-avalon": bounded(10, memory.arbiters, port=replace(_AVALON, tuning=_TURNS), readers=2, writers=1),
    "turns-are-fair": bounded(20, memory.direction_turns, port=replace(_AXI, tuning=_TURNS)),
    "turns-are-fair-avalon": bounded(20, memory.direction_turns, port=replace(_AVALON, tuning=_SHORT_TURNS)),
    "reader": bounded(14, memory.reader, port=_AXI, size=3, alignment=1, stride=3, abandoned=True),
    "reader-descending": bounded(16, memory.reader, port=_AVALON, size=4, alignment=4, stride=-4),
    "reader-full": bounded(17, memory.reader, port=_CRAMPED, size=4, alignment=4, stride=4, queued=True),
    "reader-paced": bounded(15, memory.reader, port=replace(_AXI, max_burst=4), size=4, alignment=4, stride=4),
    "reader-4k": bounded(15, memory.reader, port=_WIDE, size=128, alignment=128, stride=128),
    "gatherer": bounded(16, memory.gatherer, port=_AXI, size=3, alignment=1),
    "writer": bounded(16, memory.writer, port=_AXI, size=3, alignment=1, pipelined=True),
    "writer-descending": bounded(16, memory.writer, port=_AVALON, size=4, alignment=4, pipelined=True, descending=True),
    "writer-small": bounded(22, memory.writer, port=_AXI, size=8, alignment=4),
    "writer-shell": bounded(15, memory.writer, port=_SHELL, size=4, alignment=4, grain=1, pipelined=True),
    "forward-credits": bounded(19, memory.forward_credits, port=replace(_AVALON, max_burst=4)),
    "interlock": bounded(14, caches.interlock, stages=5, latency=1),
    "interlock-late": bounded(14, caches.interlock, stages=4, latency=2),
    "cache-table": bounded(14, caches.table),
    "cache-log": bounded(12, caches.log),
    "cache-pipelined": bounded(16, caches.port, memory=replace(_AXI, max_burst=1), pipelined=True),
    "cache-blocking": bounded(18, caches.port, memory=replace(_AXI, max_burst=1), pipelined=False),
    "cache-landing": bounded(18, caches.landing, memory=replace(_AVALON, write_ack=True)),
    "coalescer": bounded(14, caches.coalescer, memory=_AXI),
    "coalescer-descending": bounded(14, caches.coalescer, memory=_AVALON, descending=True),
    "registers-axi4": inductive(control.axi_registers),
    "registers-avalon": inductive(control.avalon_registers),
    **{f"done-{bus}": bounded(20, control.done_bit, kind=bus) for bus in ("axi4", "avalon")},
    "live-axi4": inductive(live.axi_rules, 22),
    "live-avalon": inductive(live.avalon_rules, 15),
    **{f"whole-reads-{bus}": inductive(live.whole_reads, 9, kind=bus) for bus in ("axi4", "avalon")},
    **{f"whole-writes-{bus}": inductive(live.whole_writes, 9, kind=bus) for bus in ("axi4", "avalon")},
    "whole-reads-ram": inductive(live.whole_reads, 9, kind="axi4", ram=True),
    "whole-writes-ram": inductive(live.whole_writes, 9, kind="axi4", ram=True),
    "whole-reads-pins": bounded(16, live.whole_reads, kind="axi4", invariants=False),
    "store-flip-flops": inductive(stores.register, depth=5, initial=(9, 3, 12), writers=2),
    "store-ram": inductive(stores.register, 12, depth=5, initial=(9, 3, 12), writers=2, ram=True),
    "store-ram-shared": inductive(stores.register, 9, depth=4, initial=(6,), writers=0, ram=True),
    **{f"ping-pong-{depth}": bounded(14, stores.ping_pong, depth=depth) for depth in (0, 1, 2)},
    "verilog-small": Equivalence(designs.small),
    "verilog-ram-rom": Equivalence(designs.ram_and_rom),
    "verilog-floats": Equivalence(designs.floats),
    "verilog-gather-pipes": Equivalence(designs.gather_and_pipes),
}


def in_writer(file: str, right: str, wrong: str, proof: str = "verilog-small") -> Fault:
    return Fault(proof, f"emit/verilog/{file}", right, wrong)


def in_live_bus(proof: str, right: str, wrong: str) -> Fault:
    return Fault(proof, "hw/control/live.py", right, wrong)


def in_store(proof: str, right: str, wrong: str) -> Fault:
    return Fault(proof, "hw/register_store.py", right, wrong)


def in_ping_pong(proof: str, right: str, wrong: str) -> Fault:
    return Fault(proof, "hw/ping_pong.py", right, wrong)


FAULTS = {
    "valid-drops-under-stall": Fault("adapter-axi4", "hw/bus/axi.py", "valid.eq(load | stalled)", "valid.eq(load)"),
    "allowance-exceeded": Fault("avalon-allowance", "hw/bus/avalon.py", "used < allowance - 1", "used < allowance"),
    "bursts-interleaved": Fault("write-arbiter", "hw/memory/arbiter.py", "~offered & beat.first", "~offered"),
    "read-inside-burst": Fault("avalon-skid", "hw/bus/avalon.py", "~beats.valid & ~in_burst", "~beats.valid"),
    "piece-too-long": Fault("split-reads", "hw/memory/splitter.py", "left - length - 1", "left - length"),
    "answered-at-first-piece": Fault("split-writes", "hw/memory/splitter.py", " & endings.o.payload", ""),
    "turn-never-up": Fault("turns-are-fair", "hw/memory/turns.py", "~writing & ~time_up", "~writing"),
    "turn-up-unused": Fault("turns-are-fair-avalon", "hw/memory/turns.py", " | ~begun)", ")"),
    "turn-ends-in-burst": Fault("turns-are-fair", "hw/memory/turns.py", "~(in_burst | ", "~("),
    "page-crossed": Fault("reader-4k", "interface/model.py", "PAGE_BYTES = 4096", "PAGE_BYTES = 8192"),
    "run-overshot": Fault(
        "reader-paced", "hw/memory/paced_bursts.py", ".any(), overdue, level)", ".all(), overdue, level)"
    ),
    "buffer-overflows": Fault("reader-full", "hw/memory/reader.py", "wanted & ~spare[-1]", "wanted"),
    "credits-ignored": Fault("forward-credits", "hw/memory/reader.py", "wanted & ~spare[-1]", "wanted"),
    "last-burst-lost": Fault("forward-credits", "hw/memory/credited_writer.py", " | flushing & block_begun", ""),
    "idle-before-response": Fault("writer-small", "hw/memory/writer.py", " | self.unanswered", ""),
    "gap-in-enables": Fault("writer-shell", "hw/memory/writer.py", "if self._splits:", "if False:"),
    "partial-word-in-burst": Fault("writer-shell", "hw/memory/writer.py", "if self._bursts_whole_words:", "if False:"),
    "ack-not-awaited": Fault("writer-shell", "hw/bus/avalon.py", 'self._pin("writeack")', "writing & ~stalled"),
    "match-left-behind": Fault("interlock", "hw/core/interlocks.py", "arrives | here & ~stage.advance", "arrives"),
    "epoch-returns": Fault(
        "cache-table", "hw/memory/cache/table.py", "updates.valid | self.invalidate", "updates.valid"
    ),
    "chain-not-followed": Fault("cache-log", "hw/memory/cache/log.py", "(link_place < rest)", "(link_place < 0)"),
    "older-store-wins": Fault("cache-log", "hw/memory/cache/log.py", "found & ~last.updated", "found"),
    "stamp-too-new": Fault(
        "cache-pipelined", "hw/memory/cache/port.py", "~result.hit, self.feed.stamp", "~result.hit, self.feed.head"
    ),
    "fill-beside-store": Fault("cache-blocking", "hw/memory/cache/port.py", "eq(~self.feed.store.valid)", "eq(1)"),
    "landed-when-sent": Fault("cache-landing", "hw/memory/cache/stores.py", "landed.eq(marked),", "landed.eq(sent),"),
    "burst-skips-a-word": Fault("coalescer", "hw/memory/coalescer.py", "length + follows", "length + 1"),
    "response-dropped": Fault("registers-axi4", "hw/control/axi.py", "write | bus.bvalid & ~bus.bready", "write"),
    "done-lost": Fault("done-avalon", "hw/control/avalon.py", "done.eq(call.done)", "done.eq(0)"),
    "response-overwritten": Fault("live-axi4", "hw/control/axi.py", "eq(bus.arvalid & ~bus.rvalid)", "eq(bus.arvalid)"),
    "read-never-taken": Fault("live-avalon", "hw/control/avalon.py", "~(live.written | live.fetched)", "~live.written"),
    "access-made-twice": in_live_bus("live-avalon", "& ~step.any() &", "& ~step[:5].any() &"),
    "read-tears": in_live_bus("whole-reads-pins", "first | ~has_copy | (copied != element)", "1"),
    "copy-of-another": in_live_bus("whole-reads-pins", " | (copied != element)", ""),
    "answer-before-copy": in_live_bus("whole-reads-avalon", "step[3] & reads & known", "step[4] & reads & known"),
    "wrong-word-read": in_live_bus("whole-reads-axi4", "word_select(part, bits)", "word_select(0, bits)"),
    "read-before-fill": in_live_bus("whole-reads-ram", " & Cat(store.ready for store in stores).all()", ""),
    "stale-copy": in_live_bus("whole-reads-pins", "first | ~has_copy", "~has_copy"),
    "write-tears": in_live_bus(
        "whole-writes-axi4", "self._touches(value, value.dtype.itemsize - 1)", "self._chosen[value]"
    ),
    "strobes-ignored": in_live_bus("whole-writes-avalon", " & self._strobes[lane]", ""),
    "write-before-fill": in_live_bus("whole-writes-ram", " & Cat(store.ready for store in stores).all()", ""),
    "host-write-lost": in_store("store-flip-flops", "[*self._writes, self.host]", "[self.host, *self._writes]"),
    "port-not-yielded": in_store("store-ram", "writable = ~self.host.enable", "writable = Const(1)"),
    "last-word-unfilled": in_store("store-ram-shared", "index == register.depth - 1", "index == register.depth - 2"),
    "block-freed-early": in_ping_pong("ping-pong-0", "free + release - push", "free + pop - push"),
    "buffers-out-of-order": in_ping_pong("ping-pong-1", 'init=count - 1, name="reading"', 'init=1, name="reading"'),
    "writer-in-read-buffer": in_ping_pong("ping-pong-2", "Cat(given.addr, filling)", "Cat(given.addr, filling[0])"),
    "shift-loses-sign": in_writer("expressions.py", ") >>> {", ") >> {"),
    "parentheses-dropped": in_writer("expressions.py", 'else f"({text})"', "else text"),
    "sign-not-extended": in_writer("graph.py", "x.width) if signed else", "x.width) if False else"),
    "reset-dropped": in_writer("elaborate.py", "if stores and self.reset", "if False and self.reset"),
    "initial-value-lost": in_writer("printer.py", "literal(wire.init, ", "literal(0, "),
    "wrong-clock-edge": in_writer("printer.py", "@(posedge ", "@(negedge "),
    "table-loses-sign": in_writer("printer.py", "word & ones", "abs(word) & ones"),
    "write-enable-ignored": in_writer("printer.py", "if ({self.expression(enable)}) ", ""),
    "read-enable-ignored": in_writer("printer.py", "if ({self.expression(read.enable)}) begin", "begin"),
    "operator-miswired": in_writer(
        "elaborate.py", "{port: self.lower(value) for", "{port: self.lower(~value) for", "verilog-floats"
    ),
}

# What CI runs, slowest first: every equivalence, and some proofs and faults of each kind.
QUICK = (
    "verilog-floats",
    "verilog-ram-rom",
    "verilog-gather-pipes",
    "write-arbiter",
    "write-ack",
    "live-avalon",
    "whole-reads-axi4",
    "whole-writes-axi4",
    "avalon-allowance",
    "avalon-skid",
    "read-arbiter",
    "turns-are-fair-avalon",
    "done-axi4",
    "done-avalon",
    "verilog-small",
    "registers-axi4",
    "registers-avalon",
    "adapter-axi4",
    "adapter-avalon",
    "adapter-write-ack",
    "cache-table",
    "interlock",
    "store-ram",
    "ping-pong-0",
    "fifo-2",
    "fifo-4",
    *(name for name, fault in FAULTS.items() if fault.proof == "verilog-small"),
    "valid-drops-under-stall",
    "done-lost",
    "match-left-behind",
    "epoch-returns",
    "write-tears",
    "block-freed-early",
)
