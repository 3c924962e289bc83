"""The hardware of a `Cache`: reads that start early and do not block, and are brought up to date before they are used.

             request                                                     reply
                |                                                          ^
    stores -> table -> hit: its value, miss: a read of memory -> queue -> search of the log <- stores
                ^                                                          |
                +-------------------------- fill --------------------------+

`table.py` saves trips to memory, and `log.py` keeps the order of reads and writes. Each `port.py` has its own copy of
both. `stores.py` writes through to memory and feeds those copies, and `unit.py` joins the parts.
"""

from ipgen.hw.memory.cache.port import CachePortUnit, port_unit
from ipgen.hw.memory.cache.stores import LoggedWriteUnit
from ipgen.hw.memory.cache.unit import CacheUnit

__all__ = ["CachePortUnit", "CacheUnit", "LoggedWriteUnit", "port_unit"]
