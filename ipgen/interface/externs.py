"""The user's modules that an IP calls: checks each against its model, and keeps its file."""

import gc
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amaranth import Elaboratable, Value
from amaranth.hdl import UnusedElaboratable

from ipgen.errors import CompileError, Span
from ipgen.interface.names import VERILOG_KEYWORDS, Namespace
from ipgen.ir.attributes import Callee
from ipgen.ir.nodes import Function, operations
from ipgen.limits import MAX_EXTERN_BYTES

_IGNORED = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|\(\*(?!\)).*?(?:\*\)|\Z)', re.DOTALL)
_SUBROUTINE = re.compile(r"\b(function|task)\b.*?(?:\bend\1\b|\Z)", re.DOTALL)
_DECLARATION = re.compile(r"\b(input|output|inout)\b((?:(?!\b(?:input|output|inout)\b)(?:\[[^\]]*\]|[^;)\[]))*)")
_IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_$]*"


@dataclass(frozen=True)
class ExternFile:
    """A Verilog file, as it was at the build. `name` is safe, and is that of its copy."""

    name: str
    path: Path
    contents: bytes
    modules: tuple[str, ...]  # that the kernels call


def extern_files(functions: Sequence[Function], ip_name: str) -> tuple[ExternFile, ...]:
    callees = {
        op.attr: op.span for function in functions for op in operations(function.body) if isinstance(op.attr, Callee)
    }
    by_path: dict[Path, list[Callee]] = {}
    contents: dict[Path, bytes] = {}
    homes: dict[str, Path] = {}
    for callee in callees:
        assert callee.declared is not None
        code, source = callee.declared.model.__wrapped__.__code__, callee.declared.source
        span = Span(code.co_filename, code.co_firstlineno)
        if not isinstance(source, Path):
            _check_component(callee, source, span)
            continue
        path = source.resolve()
        if callee.name in VERILOG_KEYWORDS:
            raise CompileError(f"no module can be named `{callee.name}`, which is a Verilog keyword", span, "rename it")
        if callee.name == ip_name or homes.setdefault(callee.name, path) != path:
            raise CompileError(f"the IP would have two modules named `{callee.name}`", span, "rename one of them")
        if path not in contents:
            contents[path] = _read(path, span)
        _check_module(callee, path, contents[path].decode("latin-1"), span)
        by_path.setdefault(path, []).append(callee)
    names = Namespace()
    names.claim(ip_name)
    return tuple(
        ExternFile(
            names.claim(path.stem) + (".sv" if path.suffix.lower() == ".sv" else ".v"),
            path,
            contents[path].removeprefix(b"\xef\xbb\xbf"),  # some tools take a byte-order mark for Verilog
            tuple(dict.fromkeys(callee.name for callee in own)),
        )
        for path, own in by_path.items()
    )


def _read(path: Path, span: Span) -> bytes:
    try:
        if not path.is_file():
            raise CompileError(f"there is no file {path}", span, "a relative path starts beside the function's file")
        if path.stat().st_size > MAX_EXTERN_BYTES:
            raise CompileError(f"{path} is longer than {MAX_EXTERN_BYTES:,} bytes", span)
        contents = path.read_bytes()
    except OSError as error:
        raise CompileError(f"cannot read {path}: {error.strerror}", span) from None
    if b"\0" in contents:
        raise CompileError(f"{path} is binary, or UTF-16", span, "save it as ASCII or UTF-8")
    return contents


def _wanted(callee: Callee) -> dict[str, tuple[str, int]]:
    inputs = {port: ("input", values.width) for port, values in zip(callee.ports, callee.inputs, strict=True)}
    return {"clk": ("input", 1), "enable": ("input", 1), **inputs, "result": ("output", callee.result.width)}


def _check_module(callee: Callee, path: Path, text: str, span: Span) -> None:
    """Reads the declarations alone. A width that needs a parameter or a macro is left to the simulator."""
    text = _IGNORED.sub(" ", text)
    found = re.search(rf"\bmodule\s+{re.escape(callee.name)}(?![\w$])(.*?)(?:\bendmodule\b|\Z)", text, re.DOTALL)
    if found is None:
        others = ", ".join(re.findall(rf"\bmodule\s+({_IDENTIFIER})", text)[:8]) or "none"
        raise CompileError(
            f"{path} has no module `{callee.name}`; it has: {others}", span, "name the function after it"
        )
    ports: dict[str, tuple[str, int | None]] = {}
    for direction, rest in _DECLARATION.findall(_SUBROUTINE.sub(" ", found[1])):
        for item in re.sub(r"\[[^\]]*\]", " ", rest).split(","):
            words = re.findall(rf"(?<![`\w]){_IDENTIFIER}", item.partition("=")[0])
            ports |= {word: (direction, _width(rest)) for word in words[-1:]}
    _check_ports(f"the module `{callee.name}` in {path}", ports, _wanted(callee), span)


def _width(declaration: str) -> int | None:
    if bounds := re.fullmatch(r"[^\[]*\[\s*(\d{1,9})\s*:\s*(\d{1,9})\s*\][^\[]*", declaration):
        return abs(int(bounds[1]) - int(bounds[2])) + 1
    kinds = set(re.split(r"[,=]", declaration)[0].split()[:-1])
    return 1 if "[" not in declaration and kinds <= {"wire", "reg", "logic", "signed", "var"} else None


def _check_component(callee: Callee, make: Callable[[], Any], span: Span) -> None:
    """It is in the `sync` domain, so it has no `clk`, and without an `enable` it is given one."""
    what = f"the component of `{callee.name}`"
    with warnings.catch_warnings(action="ignore", category=UnusedElaboratable):
        try:
            component = make()
        except Exception as error:  # it is the user's code
            raise CompileError(f"{what} cannot be made: {error}", span, "it must need no arguments") from None
        if not isinstance(component, Elaboratable):
            raise CompileError(f"{what} is {component!r}, which is not an Amaranth component", span)
        wanted = {port: form for port, form in _wanted(callee).items() if port not in ("clk", "enable")}
        ports = {
            port: (wanted[port][0], len(Value.cast(getattr(component, port))))
            for port in wanted
            if hasattr(component, port)
        }
        del component
        gc.collect()  # Amaranth warns when it is freed, and a cycle would put that off
    _check_ports(what, dict(ports), wanted, span)


def _check_ports(
    what: str, ports: dict[str, tuple[str, int | None]], wanted: dict[str, tuple[str, int]], span: Span
) -> None:
    remedy = f"give it the ports {', '.join(wanted)}"
    for port, (direction, width) in wanted.items():
        if port not in ports or port in VERILOG_KEYWORDS:
            raise CompileError(f"{what} has no port `{port}`", span, remedy)
        if ports[port][0] != direction:
            raise CompileError(f"the port `{port}` of {what} must be an {direction}", span)
        if ports[port][1] not in (None, width):
            raise CompileError(f"the port `{port}` of {what} has {ports[port][1]} bits, and its type has {width}", span)
    for port, (direction, _) in ports.items():
        if port not in wanted and direction != "output":
            raise CompileError(
                f"nothing would drive the port `{port}` of {what}", span, f"{remedy}, and no other input"
            )
