"""Rewrites of one loop that keep a RAM's latency and its one write port from setting the II.

They pay only sometimes, so the scheduler tries each and keeps it if the loop is no slower.
"""

from ipgen.passes.memory.bypass.interlock import interlock_reads
from ipgen.passes.memory.bypass.reads import bypass_reads
from ipgen.passes.memory.bypass.writes import merge_writes

__all__ = ["bypass_reads", "interlock_reads", "merge_writes"]
