"""Messages as `$write`. Their text stays text, whatever is in it."""

import re
from collections.abc import Callable

from ipgen.emit.verilog.graph import Node
from ipgen.emit.verilog.netlist import Message, Shown

_SPEC = re.compile(r"(?P<digits>0?[0-9]*)(?P<type>[bodxX]?)")
_LONGEST = 1000  # bytes of text in one `$write`. Simulators limit a string's length


def write_statements(message: Message, expression: Callable[[Node], str]) -> list[str]:
    """The lines that print a message. Verilog has fewer formats than Python, so a number may be padded differently."""
    writes: list[tuple[str, list[str]]] = [("", [])]
    for part in message.parts:
        if isinstance(part, str):
            text = part.encode(errors="replace")
            pieces = [(_escaped(text[at : at + _LONGEST]), []) for at in range(0, len(text), _LONGEST)]
        else:
            pieces = [(_conversion(part), [_argument(part, expression(part.value))])]
        for text, arguments in pieces:
            if len(writes[-1][0]) + len(text) > _LONGEST:
                writes.append(("", []))
            writes[-1] = writes[-1][0] + text, writes[-1][1] + arguments
    calls = [", ".join([f'"{text}"', *arguments]) for text, arguments in writes if text]
    return [f"if ({expression(message.condition)}) begin", *(f"  $write({call});" for call in calls), "end"]


def _escaped(text: bytes) -> str:
    """Tools that look for macros and comments do not all know a string when they see one, so those go in octal."""
    spelled = {ord("%"): "%%", ord("\n"): "\\n", ord('"'): '\\"', ord("\\"): "\\\\", 0: ""}
    plain = {byte for byte in range(0x20, 0x7F) if chr(byte) not in "`/*"}
    return "".join(spelled.get(byte, chr(byte) if byte in plain else f"\\{byte:03o}") for byte in text)


def _conversion(shown: Shown) -> str:
    if shown.real:
        return "%g"
    spec = _SPEC.fullmatch(shown.spec)
    digits, letter = spec.groups() if spec else ("", "d")
    return f"%{digits or 0}{letter.lower() or 'd'}"


def _argument(shown: Shown, bits: str) -> str:
    if not shown.real:
        return f"$signed({bits})" if shown.signed else bits
    return f"$bitstoreal({bits})"
