"""Breaks an IP on purpose."""

import copy
import re

from ipgen.interface.pins import pin_groups


def tampered(ip, **expressions):
    """The IP inside a wrapper that rewires some pins. In an expression, `$` is the pin's rightful value.

    A keyword is the end of a pin's name, in any letter case.
    """
    pins = [pin for group in pin_groups(ip._interface) for pin in group.pins]
    probes = sorted(set(re.findall(r"\bprobe_\w+", ip._verilog)))
    ports, lines = [], [f"wire {probe} = inner.{probe};" for probe in probes]
    for pin in pins:
        [expression] = [text for end, text in expressions.items() if pin.name.lower().endswith(end)] or ["$"]
        outer, inner = pin.name, f"inner_{pin.name}"
        source, sink = (outer, inner) if pin.direction == "in" else (inner, outer)
        ports.append(f"{pin.direction}put [{pin.width - 1}:0] {outer}")
        lines += [f"wire [{pin.width - 1}:0] {inner};", f"assign {sink} = {expression.replace('$', source)};"]
    lines.append(f"intact inner ({', '.join(f'.{pin.name}(inner_{pin.name})' for pin in pins)});")
    intact = re.sub(rf"\bmodule {ip.name}\b", "module intact", ip._verilog)
    broken = copy.copy(ip)
    broken._hardware = "\n".join([intact, f"module {ip.name} ({', '.join(ports)});", *lines, "endmodule\n"]), ip._probes
    return broken
