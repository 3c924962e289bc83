"""`<name>.h` and `<name>_driver.py`: drivers for the control registers."""

import keyword
from typing import Any

from ipgen.emit.c_header import SIZES, Header
from ipgen.emit.checks import portable_checks, watched_kernels
from ipgen.emit.dtypes import portable
from ipgen.emit.text import render
from ipgen.interface.control import BUS_ERROR, Avalon, Axi
from ipgen.interface.live import LiveValue
from ipgen.interface.model import Interface, KernelInterface
from ipgen.interface.names import Namespace
from ipgen.ir.attributes import Global
from ipgen.ir.nodes import Parameter, Scalar

_PYTHON_TYPES = {"b": "bool", "i": "int", "u": "int", "f": "float", "V": "Any"}  # by NumPy's kind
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
    return _render("driver.py.j2", interface, class_name=class_name, **values)


def _python_kernel(interface: Interface, kernel: KernelInterface, methods: Namespace) -> dict[str, Any]:
    function, grid, index = kernel.function, kernel.function.grid, interface.kernels.index(kernel)
    names = Namespace((*keyword.kwlist, "self", "timeout", *(SIZES if grid else ())))
    offsets = {role: [register.offset for register in kernel.registers if register.role == role] for role in SIZES}
    result = next((register for register in kernel.registers if register.role == "return"), None)
    returns = "None" if result is None else f"np.{kernel.dtype_of(result).type.__name__}"
    return {
        "method": methods.claim(kernel.name),
        "start": methods.claim(f"start_{kernel.name}"),
        "base": kernel.base,
        "may_alias": function.may_alias,
        "arguments": [_python_argument(interface, kernel, parameter, names) for parameter in function.parameters],
        "result": result and {"offset": result.offset, "dtype": ascii(portable(kernel.dtype_of(result)))},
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


def _python_live(value: LiveValue, methods: Namespace) -> dict[str, Any]:
    getter, setter = (methods.claim(f"{verb}_{value.name}") for verb in ("get", "set"))
    return {"value": value, "dtype": ascii(portable(value.dtype)), "getter": getter, "setter": setter}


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
    """A record's field names are the user's own text, and `ascii` quotes them."""
    own = [register for register in kernel.registers if register.arg == parameter.name]
    argument = {
        "name": names.claim(parameter.name),
        "dtype": ascii(portable(parameter.dtype)),
        "offset": next((register.offset for register in own if register.role != "shape"), None),
    }
    if isinstance(parameter, Scalar):
        return argument | {"kind": "scalar", "annotation": _PYTHON_TYPES[parameter.dtype.kind]}
    lengths = {register.axis: register.offset for register in own if register.role == "shape"}
    argument["shape"] = [lengths.get(axis) for axis in range(len(parameter.shape))]
    if isinstance(parameter, Global):
        port = interface.port_of[parameter]
        return argument | {"kind": "array", "annotation": "np.ndarray", "written": parameter.written, "port": port}
    return argument | {"kind": "local", "annotation": "Shape", "max_size": parameter.max_size}
