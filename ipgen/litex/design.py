"""What a SoC must know of an IP. It all comes from the manifest, so an IP of any release will do."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ipgen.emit.manifest import FORMAT, manifest
from ipgen.errors import CompileError
from ipgen.ip import IP

IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True)
class Memory:
    buffer_location: int
    bus: str
    prefix: str
    data_width: int
    address_width: int
    max_burst: int
    waitrequest_allowance: int
    base: int
    last_address: int
    write_ack: bool = False
    stripe_bytes: int = 0


@dataclass(frozen=True)
class Sideband:
    port: str
    offset: int
    bits: int


@dataclass(frozen=True)
class Stream:
    direction: str
    bus: str
    prefix: str
    data_width: int
    packets: bool
    sidebands: Mapping[str, Sideband]
    lanes: int | None = None


@dataclass(frozen=True)
class Port:
    name: str
    direction: str
    width: int


@dataclass(frozen=True)
class Design:
    """`control` is the prefix of the control port's pins, and None with wires.

    `modules` has the top module and the user's own, each with its file's name. `sources` has those files' contents.
    """

    origin: IP | Path
    top: str
    bus: str
    clock: str
    clock_mhz: float
    reset_n: str
    interrupt: str | None
    control: str | None
    launched: tuple[str, ...]
    memories: tuple[Memory, ...]
    streams: tuple[Stream, ...]
    ports: tuple[Port, ...]
    modules: Mapping[str, str]
    sources: Mapping[str, bytes]


def load_design(ip: IP | str | os.PathLike[str]) -> Design:
    if isinstance(ip, IP):
        return _design(ip, json.loads(manifest(ip._interface)))
    if not isinstance(ip, str | os.PathLike):
        remedy = "give what ipgen.build returns, or the path of the NAME.json that it writes"
        raise CompileError(f"{getattr(ip, '__name__', ip)!r} is not an IP", help=remedy)
    path, remedy = Path(ip), "give the NAME.json that `ipgen build` writes, with its Verilog beside it"
    try:
        return _design(path.absolute(), json.loads(path.read_bytes()))
    except OSError as error:
        raise CompileError(f"cannot read {error.filename}: {error.strerror}", help=remedy) from None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise CompileError(f"{path} is not an IP's manifest: {problem}", help=remedy) from None


def _design(origin: IP | Path, content: Any) -> Design:
    if content["format"] != FORMAT:
        message = f"{origin} has format {content['format']!r}, and this ipgen reads {FORMAT}"
        raise CompileError(message, help="upgrade ipgen, or build the IP again")
    top, files = content["top"], content["files"]
    ports = tuple(_record(Port, port) for port in content["ports"])
    for name in (top, *(port.name for port in ports)):
        if not IDENTIFIER.fullmatch(name):
            raise ValueError(f"{name!r} is no Verilog name")
    if isinstance(origin, IP):
        sources = {f"{top}.v": origin._verilog.encode()} | origin._externs
    else:
        sources = {file: (origin.parent / file).read_bytes() for file in files}
    externs = {module: extern["file"] for extern in content.get("externs", ()) for module in extern["modules"]}
    return Design(
        origin=origin,
        top=top,
        bus=content["control"]["bus"],
        clock=content["clock"],
        clock_mhz=float(content["clock_mhz"]),
        reset_n=content["reset_n"],
        interrupt=content["interrupt"],
        control=content["control"]["prefix"],
        launched=tuple(kernel["name"] for kernel in content["kernels"] if not kernel["autorun"]),
        memories=tuple(_record(Memory, memory) for memory in content["memories"]),
        streams=tuple(map(_stream, content["streams"])),
        ports=ports,
        modules={top: f"{top}.v"} | externs,
        sources=sources,
    )


def _stream(content: Any) -> Stream:
    sidebands = {name: _record(Sideband, place) for name, place in content.get("sidebands", {}).items()}
    return _record(Stream, content | {"sidebands": sidebands})


def _record(kind: Any, content: Any) -> Any:
    """Later releases may add keys."""
    return kind(**{field.name: content[field.name] for field in fields(kind) if field.name in content})
