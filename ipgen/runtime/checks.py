"""Everything that is checked before a launch."""

import inspect
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ipgen.errors import LaunchError, diagnostic, reason
from ipgen.interface.model import Interface
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Kind, LocalArgument, Op, Scalar
from ipgen.ir.ops import evaluate
from ipgen.ir.types import EXTENT
from ipgen.lang.kernel import Kernel
from ipgen.lang.numbers.dtypes import from_host, is_float_dtype, sized_type
from ipgen.runtime.arrays import LocalAccessor, checked_shape, overlap
from ipgen.runtime.commands import NDRange
from ipgen.runtime.heap import Allocation

_DIMENSIONS = 3


def refusal(function: Function, name: str, problem: str) -> LaunchError:
    return LaunchError(f"argument {name!r} of {function.name!r} {problem}")


def named_arguments(kernel: Kernel, function: Function, args: Sequence[Any]) -> dict[str, Any]:
    """Every parameter's argument, or its default."""
    names = [parameter.name for parameter in function.parameters]
    declared = inspect.signature(kernel.__wrapped__).parameters
    defaults = [declared[name].default for name in names[len(args) :]]
    if len(args) > len(names) or any(default is inspect.Parameter.empty for default in defaults):
        raise LaunchError(f"{function.name!r} takes the arguments ({', '.join(names)}), but was given {len(args)}")
    return dict(zip(names, [*args, *defaults], strict=True))


def checked_scalar(function: Function, parameter: Scalar, value: Any) -> np.generic:
    """The value in the parameter's type. An integer must fit, and a float is rounded."""
    dtype = parameter.dtype
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if sized := sized_type(dtype):
        try:
            return from_host(value, sized).reshape(()).flat[0]
        except (TypeError, ValueError) as error:
            raise refusal(function, parameter.name, f"must be one {sized}: {reason(error)}") from None
    whole = isinstance(value, int | np.integer | np.bool_)
    if dtype.kind in "biu" and whole:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not low <= int(value) <= high:
            raise refusal(function, parameter.name, f"is {value}, outside the range of {dtype}, {low} to {high}")
        return dtype.type(int(value))
    try:
        real = whole or isinstance(value, float) or (isinstance(value, np.generic) and is_float_dtype(value.dtype))
        if (is_float_dtype(dtype) and real) or (
            dtype.kind == "c" and (real or isinstance(value, complex | np.complexfloating))
        ):
            with np.errstate(over="raise", under="ignore", invalid="ignore"):
                return dtype.type(value)
        if dtype.names and (isinstance(value, tuple) or (isinstance(value, np.void) and value.dtype == dtype)):
            return np.array([value], dtype)[0]
    except (ArithmeticError, TypeError, ValueError):
        raise refusal(function, parameter.name, f"is {value!r}, outside the range of {dtype}") from None
    raise refusal(function, parameter.name, f"must be a scalar of type {dtype}, not {type(value).__name__}")


def checked_accessor(function: Function, parameter: LocalArgument, value: Any) -> LocalAccessor:
    if not isinstance(value, LocalAccessor):
        raise refusal(function, parameter.name, f"is Local, so it takes a LocalAccessor, not {type(value).__name__}")
    _check_form(function, parameter, value)
    if value.size > parameter.max_size:
        raise refusal(function, parameter.name, f"has {value.size} elements, over its max_size of {parameter.max_size}")
    return value


def check_array(function: Function, parameter: Global, array: np.ndarray) -> None:
    _check_form(function, parameter, array)
    if not array.flags.c_contiguous:
        raise refusal(function, parameter.name, "is not C-contiguous")
    if max(array.size, *array.shape, 0) > EXTENT.hi:
        raise refusal(function, parameter.name, f"has {array.size:,} elements; the most is {EXTENT.hi:,}")
    if parameter.written and not array.flags.writeable:
        raise refusal(function, parameter.name, "is read-only, but the kernel writes it")


def _check_form(function: Function, parameter: Global | LocalArgument, array: np.ndarray | LocalAccessor) -> None:
    if array.dtype != parameter.dtype:
        raw = f", for the raw values of {sized} that `encode` gives" if (sized := sized_type(parameter.dtype)) else ""
        raise refusal(function, parameter.name, f"must have dtype {parameter.dtype}{raw}, not {array.dtype}")
    rank = len(parameter.shape)
    unused = isinstance(parameter, Global) and not (parameter.read or parameter.written or any(parameter.shape))
    fixed = parameter.fixed
    if fixed and (
        array.ndim != rank or any(n not in (None, given) for n, given in zip(fixed, array.shape, strict=True))
    ):
        raise refusal(function, parameter.name, f"must have the shape {fixed}, not {array.shape}")
    if array.ndim != rank and not unused:
        raise refusal(function, parameter.name, f"must have rank {rank}, but its shape is {array.shape}")


def check_shapes(function: Function, arguments: Mapping[str, Any]) -> None:
    """The lengths that the kernel's array expressions take to be equal."""
    values: dict[Op, int] = {}
    for parameter in function.parameters if function.requirements else ():
        given = arguments[parameter.name]
        if isinstance(parameter, Scalar):
            values[parameter.value] = parameter.value.type.wrap(int.from_bytes(given.tobytes(), "little"))
        else:
            values.update(zip(parameter.extents, given.shape, strict=False))

    def value(op: Op) -> int:
        if op not in values:
            values[op] = op.integer if op.kind is Kind.CONST else evaluate(op.kind, [*map(value, op.operands)], op.attr)
        return values[op]

    for each in function.requirements:
        if value(each.when) and value(each.first) != value(each.second):
            lengths = value(each.first), value(each.second)
            message = f"with these arguments, an axis of length {lengths[0]} meets one of length {lengths[1]}"
            remedy = "an axis is broadcast only if the source shows that its length is 1, as `Shape(1)` or `x[None]` do"
            raise LaunchError(diagnostic("error", message, each.span, remedy if 1 in lengths else None))


def check_overlap(function: Function, arrays: Mapping[Global, np.ndarray], homes: Mapping[Global, object]) -> None:
    """Written arguments overlap only with may_alias, and then only if the launch gives them one home."""
    for first, second in itertools.combinations(arrays, 2):
        if (first.written or second.written) and overlap(arrays[first], arrays[second]):
            written = first if first.written else second
            problem = f"overlaps argument {second.name!r}, and the kernel writes {written.name!r}"
            if not function.may_alias:
                raise refusal(function, first.name, f"{problem}; pass separate arrays, or use @kernel(may_alias=True)")
            if homes[first] != homes[second]:
                raise refusal(function, first.name, f"{problem}, but they are in different memories or Buffers")


def check_location(interface: Interface, function: Function, parameter: Global, allocation: Allocation) -> None:
    """On an FPGA, an argument reaches only the memory behind its own port."""
    if interface.ignores_locations:
        return
    port, memory = interface.port_of[parameter], parameter.memory
    wanted = memory.buffer_location if memory else port.buffer_location
    actual = allocation.location
    if actual is not None:
        right = allocation.port == port or (allocation.port is None and memory is None and actual == 0)
    elif allocation.port is not None and allocation.port != port:
        # It may still move, but not from a memory of its own kind to one of the other kind.
        actual = allocation.port.buffer_location
        right = not allocation.settled and (
            not memory or allocation.kind == "shared" or allocation.port.kind == port.kind
        )
    else:
        right = True
    if not right:
        problem = f"is at buffer_location {wanted}, but was given {allocation.kind} memory at buffer_location {actual}"
        raise refusal(function, parameter.name, problem)
    if memory and memory.kind and allocation.kind not in (memory.kind, "shared") and not port.unified:
        problem = f"is in {memory.kind} memory at buffer_location {wanted}, but was given {allocation.kind} memory"
        raise refusal(function, parameter.name, f"{problem}; allocate it with malloc_{memory.kind}")


def checked_sizes(function: Function, global_size: Any, local_size: Any) -> NDRange | None:
    grid, name = function.grid, function.name
    if grid is None:
        if global_size is not None or local_size is not None:
            raise LaunchError(f"{name!r} has no Item parameter, so it takes no global_size or local_size")
        return None
    if global_size is None:
        raise LaunchError(f"{name!r} is an ND-range kernel, so it needs a global_size")
    whole = checked_shape(global_size, "global_size")
    used = len(grid.global_size)
    if len(whole) > _DIMENSIONS or any(size != 1 for size in whole[used:]):
        raise LaunchError(f"{name!r} uses {used} of at most {_DIMENSIONS} dimensions, but global_size is {whole}")
    if max(whole) > EXTENT.hi:
        raise LaunchError(f"global_size is {whole}, but a dimension has at most {EXTENT.hi:,} items")

    if local_size is None:
        part = _largest_group(whole, grid.max_group_size) if grid.grouped else tuple(max(size, 1) for size in whole)
    else:
        part = checked_shape(local_size, "local_size")
        if len(part) != len(whole):
            raise LaunchError(f"local_size {part} and global_size {whole} differ in their number of dimensions")
        if not all(small and large % small == 0 for large, small in zip(whole, part, strict=True)):
            raise LaunchError(f"local_size {part} does not divide global_size {whole}")
        if math.prod(part) > grid.max_group_size:
            raise LaunchError(f"local_size {part} is over the max_group_size of {name!r}, {grid.max_group_size}")
    padding = (1,) * (_DIMENSIONS - len(whole))
    return NDRange(whole + padding, part + padding)


def _largest_group(whole: tuple[int, ...], most: int) -> tuple[int, ...]:
    """Of equal groups, the one that is longest in the last dimension, where neighbours in memory lie."""
    groups: list[tuple[int, ...]] = [()]
    for size in whole:
        divisors = [divisor for divisor in range(1, min(max(size, 1), most) + 1) if size % divisor == 0]
        groups = [(*group, divisor) for group in groups for divisor in divisors if math.prod(group) * divisor <= most]
    return max(groups, key=lambda group: (math.prod(group), group[::-1]))
