"""The `@extern` decorator."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ipgen.errors import CompileError, caller_span
from ipgen.lang.kernel import Kernel
from ipgen.limits import MAX_EXTERN_LATENCY


class Extern:
    """The user's own pipelined module, and the Python function that is its model.

    `source` is the path of a Verilog file, or what makes an Amaranth component.
    """

    __name__: str

    def __init__(self, function: Callable[..., Any], source: Path | Callable[[], Any], latency: int) -> None:
        functools.update_wrapper(self, function)
        self.source = source
        self.latency = latency
        # As a kernel, it converts its arguments and its result as the module's ports do.
        self.model = Kernel(function, may_alias=False, reassociate=False, autorun=False, max_group_size=1)

    def __repr__(self) -> str:
        return f"<extern {self.__name__}>"

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.model(*arguments, **keywords)


def extern(path: str | os.PathLike[str] | Callable[[], Any], latency: int) -> Callable[[Callable[..., Any]], Extern]:
    """Make a function the model of the module of its name, whose `result` comes after `latency` enabled clocks.

    `path` is a Verilog file, relative to the function's own file; or a class or function that makes an Amaranth
    component.
    """
    span = caller_span()
    if isinstance(latency, bool) or not isinstance(latency, int | np.integer) or not 0 <= latency <= MAX_EXTERN_LATENCY:
        raise CompileError(f"a latency is a whole number from 0 to {MAX_EXTERN_LATENCY}, not {latency!r}", span)
    if not isinstance(path, str | os.PathLike) and not callable(path):
        remedy = "give the path of a Verilog file, or the class of an Amaranth component"
        raise CompileError(f"`extern` cannot make a module from {path!r}", span, remedy)

    def decorate(function: Callable[..., Any]) -> Extern:
        if not inspect.isfunction(function):
            raise CompileError(f"{function!r} is not a Python function", span, "put `@extern` directly above a `def`")
        beside = Path(function.__code__.co_filename).parent
        source = (beside / path).absolute() if isinstance(path, str | os.PathLike) else path
        return Extern(function, source, int(latency))

    return decorate
