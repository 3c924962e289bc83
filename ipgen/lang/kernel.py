"""The `@kernel` decorator."""

import functools
from collections.abc import Callable
from typing import Any, overload


class Kernel:
    """A Python function that ipgen can build. `__wrapped__` is the function itself."""

    __wrapped__: Callable[..., Any]
    __name__: str

    def __init__(
        self, function: Callable[..., Any], *, may_alias: bool, reassociate: bool, autorun: bool, max_group_size: int
    ) -> None:
        functools.update_wrapper(self, function)
        self.may_alias = may_alias
        self.reassociate = reassociate
        self.autorun = autorun
        self.max_group_size = max_group_size


@overload
def kernel(function: Callable[..., Any], /) -> Kernel: ...
@overload
def kernel(
    *, may_alias: bool = False, reassociate: bool = False, autorun: bool = False, max_group_size: int = 256
) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    may_alias: bool = False,
    reassociate: bool = False,
    autorun: bool = False,
    max_group_size: int = 256,
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Mark a function as a kernel."""
    wrap = functools.partial(
        Kernel, may_alias=may_alias, reassociate=reassociate, autorun=autorun, max_group_size=max_group_size
    )
    return wrap if function is None else wrap(function)
