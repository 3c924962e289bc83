"""`<name>.h` and `<name>_driver.py`: drivers for the control registers."""

import keyword
from typing import Any

import numpy as np

from ipgen.emit.c_header import SIZES, Header
from ipgen.emit.checks import portable_checks, watched_kernels
from ipgen.emit.dtypes import members, portable, sized_facts
from ipgen.emit.sized import sized_uses
from ipgen.emit.text import render
from ipgen.interface.control import BUS_ERROR, Avalon, Axi
from ipgen.interface.live import LiveValue
from ipgen.interface.model import Interface, KernelInterface
from ipgen.interface.names import Namespace
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Function, Op, Parameter, Scalar
from ipgen.lang.numbers.dtypes import sized_type
from ipgen.lang.numbers.types import Fixed, Sized

_PYTHON_TYPES = {"b": "bool", "i": "int", "u": "int", "f": "float", "c": "complex", "V": "Any"}  # by NumPy's kind
_POLLS_AFTER_FAULT = 256  # in which a call may still end


def _render(template: str, interface: Interface, **values: Any) -> str:
    axi = interface.bus == "axi4"
    values |= {"map": Axi if axi else Avalon, "bus_error": BUS_ERROR, "polls_after_fault": _POLLS_AFTER_FAULT}
    return render(template, name=interface.name, axi=axi, **values)


def c_header(interface: Interface) -> str:
    return _render("driver.h.j2", interface, header=Header(interface))


def python_driver(interface: Interface) -> str:
    """The kernels claim their methods' names first, so that nothing else renames them."""
    methods = Namespace(keyword.kwlist)
    kernels = [_python_kernel(interface, kernel, methods) for kernel in interface.launched]
    live = [_python_live(value, methods) for value in interface.live if value.register]
    monitors = [_python_monitor(interface, index, methods) for index in range(len(interface.kernels) * interface.debug)]
    class_name = "".join(word[0].upper() + word[1:] for word in interface.name.split("_")) + "Driver"
    values = {"kernels": kernels, "live": live, "monitors": monitors, "check": methods.claim("check")}
    sized_types: dict[str, str] = {}
    for kernel, name, sized in sized_uses(interface):
        key = f"{kernel.name}.{name}" if kernel else name
        sized_types[f"streams.{key}" if key in sized_types else key] = _python_sized(sized)  # a register has that name
    typed = [*live, *(each for kernel in kernels for each in (*kernel["arguments"], kernel["result"] or {}))]
    values |= {"sized_types": sized_types, "numbers": sized_types or any(each.get("number") for each in typed)}
    return _render("driver.py.j2", interface, class_name=class_name, **values)


def _python_sized(sized: Sized) -> str:
    return f"Sized({', '.join(f'{key}={value!r}' for key, value in sized_facts(sized).items())})"


def _python_number(dtype: np.dtype) -> str | None:
    """What converts the values of a type that NumPy lacks."""
    return _python_sized(sized) if (sized := sized_type(dtype)) else "_BFloat16()" if dtype.name == "bfloat16" else None


def _python_type(dtype: np.dtype, *, several: bool = False) -> dict[str, Any]:
    """A record's field names are the user's own text, and `ascii` quotes them."""
    numbers = [_python_number(member) for member in members(dtype)] if several else []
    number = f"[{', '.join(map(str, numbers))}]" if any(numbers) else _python_number(dtype)
    return {"dtype": ascii(portable(dtype, bfloat16="uint16")), "number": number}


def _annotation(dtype: np.dtype, *, result: bool = False) -> str:
    if sized := sized_type(dtype):
        return "int" if not isinstance(sized, Fixed) else "float" if sized.bits <= 53 else "Fraction"
    if dtype.name == "bfloat16":
        return "np.float32" if result else "float"
    return f"np.{dtype.type.__name__}" if result else _PYTHON_TYPES[dtype.kind]


def _python_kernel(interface: Interface, kernel: KernelInterface, methods: Namespace) -> dict[str, Any]:
    function, grid, index = kernel.function, kernel.function.grid, interface.kernels.index(kernel)
    names = Namespace((*keyword.kwlist, "self", "timeout", *(SIZES if grid else ())))
    offsets = {role: [register.offset for register in kernel.registers if register.role == role] for role in SIZES}
    result = next((register for register in kernel.registers if register.role == "return"), None)
    returns = "None" if result is None else _annotation(kernel.dtype_of(result), result=True)
    return {
        "method": methods.claim(kernel.name),
        "start": methods.claim(f"start_{kernel.name}"),
        "base": kernel.base,
        "may_alias": function.may_alias,
        "arguments": [_python_argument(interface, kernel, parameter, names) for parameter in function.parameters],
        "result": result
        and {"offset": result.offset, **_python_type(kernel.dtype_of(result), several=function.returns_tuple)},
        "equal": _equal_lengths(function),
        "several": function.returns_tuple,
        "returns": "tuple" if function.returns_tuple else returns,
        "index": index,
        "watched": watched_kernels(interface, index) if interface.debug else [],
        "grid": grid
        and {
            "offsets": list(zip(*offsets.values(), strict=True)),
            "max_group_size": grid.max_group_size if grid.grouped else None,
        },
    }


def _equal_lengths(function: Function) -> list[tuple[Any, ...]]:
    """The requirements that hold in every launch, between whole axes and constants."""
    axes: dict[Op, tuple[int, int]] = {
        extent: (position, axis)
        for position, parameter in enumerate(function.parameters)
        if isinstance(parameter, Global)
        for axis, extent in enumerate(parameter.extents)
    }
    always = (each for each in function.requirements if each.when.constant == 1)
    pairs = (tuple(axes.get(op.unassumed, op.constant) for op in (each.first, each.second)) for each in always)
    return [pair for pair in dict.fromkeys(pairs) if None not in pair]


def _python_live(value: LiveValue, methods: Namespace) -> dict[str, Any]:
    getter, setter = (methods.claim(f"{verb}_{value.name}") for verb in ("get", "set"))
    return {"value": value, **_python_type(value.dtype), "getter": getter, "setter": setter}


def _python_monitor(interface: Interface, index: int, methods: Namespace) -> dict[str, Any]:
    kernel, words = interface.kernels[index], interface.debug_words(index)
    return {
        "label": ascii(interface.label(kernel)),
        "method": methods.claim(f"counters_{kernel.name}"),
        "fault": words["fault"].offset,
        "counters": [word.offset for role, word in words.items() if role != "fault"],
        "checks": [ascii(tuple(check)) for check in portable_checks(kernel)],
    }


def _python_argument(
    interface: Interface, kernel: KernelInterface, parameter: Parameter, names: Namespace
) -> dict[str, Any]:
    own = [register for register in kernel.registers if register.arg == parameter.name]
    argument = {
        "name": names.claim(parameter.name),
        **_python_type(parameter.dtype),
        "offset": next((register.offset for register in own if register.role != "shape"), None),
    }
    if isinstance(parameter, Scalar):
        return argument | {"kind": "scalar", "annotation": _annotation(parameter.dtype)}
    lengths = {register.axis: register.offset for register in own if register.role == "shape"}
    argument["shape"] = [lengths.get(axis) for axis in range(len(parameter.shape))]
    argument["fixed"] = parameter.fixed
    if isinstance(parameter, Global):
        port = interface.port_of[parameter]
        argument["alignment"] = parameter.dtype.alignment if parameter.dtype.names else 1
        return argument | {"kind": "array", "annotation": "np.ndarray", "written": parameter.written, "port": port}
    return argument | {"kind": "local", "annotation": "Shape", "max_size": parameter.max_size}
