"""Shadow variables: a function of a variable that only holds or takes a new value is carried beside that variable.

This is partial redundancy elimination by phi translation. It takes the function off the loop's critical cycle.

    if a[j] > a[best]: best = j          ->    if a[j] > top: best, top = j, a[j]
    if abs(x) > abs(best): best = x      ->    if abs(x) > key: best, key = x, abs(x)

`web.py` follows a variable through its choices and loops, and builds the shadow. `loads.py` and `keys.py` choose what
to shadow.
"""

from ipgen.passes.loops.shadows.keys import carry_keys
from ipgen.passes.loops.shadows.loads import carry_loads

__all__ = ["carry_keys", "carry_loads"]
