"""Makes a kernel of a function that was not written as one."""

import copy
import functools
import inspect
import itertools
import linecache
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal

import numpy as np

from ipgen.errors import CompileError, caller_span
from ipgen.lang.kernel import Kernel, kernel
from ipgen.lang.memory import Memory, Shape
from ipgen.lang.types import Array

_SHAPES = ("fixed", "bounded", "free")
_STAND_INS: dict[type, type] = {bool: bool, int: np.int64, float: np.float64, complex: complex}  # for Python's numbers
_numbers = itertools.count(1)


def kernel_from(
    function: Callable[..., Any],
    *examples: Any,
    shapes: Literal["fixed", "bounded", "free"] = "fixed",
    memories: Mapping[str, Memory] | None = None,
    **options: Any,
) -> Kernel:
    """A kernel that calls `function` with arguments like the examples. To find its results, it is run once on copies.

    Each array that it returns becomes one more parameter, `result` or `result0`, `result1` and so on. To make an
    argument a constant, give it through `functools.partial`.

    Args:
        shapes: Whether an array's lengths are those of its example, at most those, or any.
        memories: The memory of each array, by its name.
        options: Those of `@kernel`.
    """
    if shapes not in _SHAPES:
        raise CompileError(f"`shapes` is one of {', '.join(_SHAPES)}, not {shapes!r}", caller_span())
    parameters = _parameters(function, len(examples))
    given = dict(zip((each.name for each in parameters), examples, strict=True))
    parts = dict(_parts(_returned(function, parameters, examples)))

    wrapper = _Wrapper(getattr(_innermost(function), "__name__", "kernel"), set(given), shapes, dict(memories or {}))
    passed = [_passed(each, wrapper.declare(each.name, given[each.name])) for each in parameters]
    held, arrays = wrapper.fresh("returned"), [path for path, part in parts.items() if _is_array(part)]
    wrapper.body.append(f"{held} = {wrapper.bound(function)}({', '.join(passed)})")
    numbers: dict[str, Any] = {}
    for path, part in parts.items():
        text = held + path
        if _is_array(part):
            name = wrapper.fresh("result" if len(arrays) == 1 else f"result{arrays.index(path)}")
            wrapper.body.append(f"{wrapper.declare(name, part)}[...] = {text}")
        else:
            text = f"{wrapper.bound(_integer, 'integer')}({text})" if type(part) is int else text
            numbers[text] = _type_of(
                part, "the function's result", "return arrays and numbers, in a tuple if there are several"
            )
    if wrapper.memories:
        raise CompileError(f"`memories` names {next(iter(wrapper.memories))!r}, which is no array", caller_span())
    return kernel(**options)(wrapper.defined(numbers))


def _innermost(function: Callable[..., Any]) -> Callable[..., Any]:
    return _innermost(function.func) if isinstance(function, functools.partial) else function


def _parameters(function: Callable[..., Any], count: int) -> list[inspect.Parameter]:
    """Those that the examples are for."""
    if not inspect.isfunction(inspect.unwrap(getattr(own := _innermost(function), "__func__", own))):
        raise CompileError(f"{function!r} is not a Python function", caller_span(), "wrap the call in a `def`")
    frozen = function.keywords if isinstance(function, functools.partial) else {}
    declared = inspect.signature(function).parameters.values()
    named = [
        each
        for each in declared
        if each.name not in frozen and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    if count > len(named) or any(each.default is each.empty for each in named[count:]):
        names = ", ".join(each.name for each in named)
        raise CompileError(f"the function takes ({names}), but there are {count} examples", caller_span())
    return named[:count]


def _passed(parameter: inspect.Parameter, text: str) -> str:
    return f"{parameter.name}={text}" if parameter.kind is parameter.KEYWORD_ONLY else text


def _returned(function: Callable[..., Any], parameters: list[inspect.Parameter], examples: tuple[Any, ...]) -> Any:
    pairs = list(zip(parameters, copy.deepcopy(examples), strict=True))
    keywords = {each.name: value for each, value in pairs if each.kind is each.KEYWORD_ONLY}
    try:
        with np.errstate(all="ignore"):
            return function(*(value for each, value in pairs if each.name not in keywords), **keywords)
    except Exception as error:  # it is the user's code
        raise CompileError(f"on the examples, the function raises {error!r}", caller_span()) from error


def _parts(returned: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each array or number in a result, with the subscripts that reach it."""
    if isinstance(returned, tuple | list):
        for at, item in enumerate(returned):
            yield from _parts(item, f"{path}[{at}]")
    elif returned is not None:
        yield path, returned


def _integer(number: Any) -> Any:
    """Refuses a float on any other path, which the result's type would truncate."""
    return number | 0  # the examples gave an integer here, so start a sum of floats at 0.0


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def _type_of(value: Any, what: str, remedy: str) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.dtype if value.dtype.names else value.dtype.type
    if type(value) not in _STAND_INS:
        raise CompileError(f"{what} is a {type(value).__name__}, which hardware has no type for", caller_span(), remedy)
    return _STAND_INS[type(value)]


class _Wrapper:
    """The source of the kernel, and the objects that it names."""

    def __init__(self, name: str, taken: set[str], shapes: str, memories: dict[str, Memory]) -> None:
        self.memories, self.body = memories, list[str]()
        self._taken, self._shapes = taken, shapes
        self._name = name if name.isidentifier() else "kernel"
        self._scope: dict[str, Any] = {}
        self._parameters: list[str] = []
        self._bounds: list[str] = []

    def fresh(self, name: str) -> str:
        while name in self._taken or name == self._name:
            name += "_"
        self._taken.add(name)
        return name

    def bound(self, value: Any, name: str = "function") -> str:
        self._scope[name := self.fresh(name)] = value
        return name

    def declare(self, name: str, example: Any) -> str:
        """Add a parameter, and give the expression that is to the function what the example was."""
        if _is_array(example):
            lengths = example.shape if self._shapes == "fixed" else (None,) * example.ndim
            places = [self.memories.pop(name)] if name in self.memories else []
            annotation = Annotated[Array[example.dtype], Shape(*lengths), *places]
            if self._shapes == "bounded":
                self._bounds += (f"assert {name}.shape[{axis}] <= {most}" for axis, most in enumerate(example.shape))
        else:
            remedy = "use NumPy arrays and numbers; give any other argument through `functools.partial`"
            annotation = _type_of(example, f"the example for `{name}`", remedy)
        self._parameters.append(f"{name}: {self.bound(annotation, f'{name}_type')}")
        return f"{name}.item()" if type(example) in (int, float) else name

    def defined(self, results: Mapping[str, Any]) -> Callable[..., Any]:
        """`results` has the type of each expression that it returns."""
        types = tuple(results.values())
        result = self.bound(types[0] if len(types) == 1 else tuple[types] if types else None, "result_type")
        lines = [*self._bounds, *self.body, f"return {', '.join(results)}"]
        head = f"def {self._name}({', '.join(self._parameters)}) -> {result}:\n"
        text = head + "".join(f"    {line}\n" for line in lines)
        file = f"<kernel {next(_numbers)} from {self._name}>"
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        exec(compile(text, file, "exec"), self._scope)
        return self._scope[self._name]
