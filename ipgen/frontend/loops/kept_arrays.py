"""Arrays that are made in one iteration of a rolled loop and used in the next.

Each line that makes an array has one storage, which the next iteration overwrites. So an array that a carried variable
still refers to at the end of the body is copied to a second storage.

    row = np.zeros(8); ...; previous = row      ->      row = np.zeros(8); ...; previous[:] = row
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from ipgen.errors import CompileError
from ipgen.frontend.arrays import bulk
from ipgen.frontend.branches.unions import pick
from ipgen.frontend.loops.carries import leaves, values_in
from ipgen.frontend.ranges.slots import Place, variable_name
from ipgen.frontend.tracing.tables import flat_view
from ipgen.frontend.tracing.trace import Trace, Value
from ipgen.frontend.tracing.values import Base, Union, View, options_of, rebuilt
from ipgen.frontend.types.numbers import element_key
from ipgen.ir.nodes import Op


def keep_if_carried(
    t: Trace, fresh: Base, carried: frozenset[str], escaping: frozenset[str], copies: dict[Hashable, Base]
) -> None:
    """`copies` has the second storages that earlier traces of this loop made."""
    if _holders(t, fresh, carried):
        _keep(t, fresh, carried | escaping, copies, ())


def check_sizes_settle(t: Trace, copies: dict[Hashable, Base], most: int) -> None:
    """An array that grows, as by `np.append`, needs a larger second storage in each trace of its loop."""
    for name, count in Counter(base.name for base in copies.values()).items():
        if count > most:
            remedy = "make it at its full size before the loop, and store into it; or append to a list"
            raise t.error(f"the array `{name}` grows in each iteration of this loop", remedy)


def _keep(t: Trace, fresh: Base, live: frozenset[str], copies: dict[Hashable, Base], waiting: tuple[Base, ...]) -> None:
    """What the copy would overwrite moves on first if a variable still needs it, as after `old, new = new, f()`."""
    holders = _holders(t, fresh, live)
    place = next(iter(holders))
    kept = copies.setdefault(
        (place, element_key(fresh.dtype), fresh.size),
        replace(fresh, name=variable_name(place), storage=None, fields={}),
    )
    if kept in (fresh, *waiting):
        raise CompileError(
            "arrays made here in different iterations are in use at once",
            fresh.span,
            "make each array before the loop, and copy into it: `old[:] = new`",
        )
    if (earlier := _holders(t, kept, live)) and len(earlier | holders) > 1:
        _keep(t, kept, live, copies, (*waiting, fresh))
    needed = holders[place] if len(holders) == 1 else t.value(1)
    with t.setting(entered=needed):
        bulk.assign(t, flat_view(t, kept, [kept.size]), flat_view(t, fresh, [fresh.size]))
    t.allocated.append(kept)
    t.state.variables.update({name: _moved(t, value, fresh, kept) for name, value in t.state.variables.items()})


def _holders(t: Trace, base: Base, carried: frozenset[str]) -> dict[Place, Op]:
    """The carried variables that may refer to `base`, and when each does."""
    holders: dict[Place, Op] = {}
    for name, value in values_in(t, t.state, carried).items():
        for place, leaf in leaves((name,), value):
            for option in options_of(t, leaf):
                if isinstance(option.value, View) and option.value.base.root is base:
                    holders[place] = t.or_(holders.get(place, 0), option.when)
    return holders


def _moved(t: Trace, value: Value, old: Base, new: Base) -> Value:
    """`value`, with each view of `old` turned into the same view of `new`."""
    if isinstance(value, tuple | list):
        parts = [_moved(t, part, old, new) for part in value]
        unchanged = all(x is y for x, y in zip(parts, value, strict=True))
        return value if unchanged else rebuilt(value, parts)
    if isinstance(value, Union) and any(isinstance(option.value, View | tuple) for option in value.options):
        return pick(t, [(option.when, _moved(t, option.value, old, new)) for option in value.options])
    if isinstance(value, View) and value.base.root is old:
        return replace(value, base=_counterpart(value.base, new))
    return value


def _counterpart(base: Base, root: Base) -> Base:
    """The same field of another array."""
    if base.owner is None:
        return root
    name = next(name for name, part in base.owner.fields.items() if part is base)
    return _counterpart(base.owner, root).fields[name]
