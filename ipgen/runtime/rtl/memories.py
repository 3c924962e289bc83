"""Sets up the bench's memories, and tells them what each running kernel may reach."""

from collections.abc import Iterable

from ipgen.board.timing import Dram
from ipgen.errors import SimulationError
from ipgen.runtime.commands import Launch
from ipgen.runtime.registers import pointer
from ipgen.runtime.rtl.bench import Bench
from ipgen.runtime.rtl.options import Options
from ipgen.runtime.rtl.timing import timing_settings

_WORD = 1 << 64
_CLOSED = {"first": _WORD - 1, "last": 0, "to_store": 0, "writable": 0}


def memory_settings(bench: Bench, options: Options) -> dict[str, int]:
    hardships, settings = options.hardships, {}
    for port in bench.interface.buses:
        own = {"latency": options.latency_of(port.latency), "one_burst": hardships.one_burst}
        if timing := options.timing_of(port.timing):
            model = timing_settings(timing, port.data_width // 8, bench.interface.clock_mhz)
            own |= {f"timing.{name}": value for name, value in model.items()}
        if port.bus == "axi4" or port.write_ack:
            stated = timing.write_latency if isinstance(timing, Dram) and options.latency is None else None
            own["write_latency"] = hardships.write_latency or stated or own["latency"]
        if port.bus == "axi4":
            own |= {
                "address_first": hardships.write_order == "address_first",
                "data_first": hardships.write_order == "data_first",
                "failing_read": hardships.failing_read,
                "failing_write": hardships.failing_write,
            }
        settings |= {f"{bench.instance_of(port)}.{name}": value for name, value in own.items()}
    for port in bench.interface.memories:
        for number, bank in enumerate(port.banks):
            stripes = {"bank_base": bank.base, "first_stripe": port.base + number * port.stripe_bytes}
            stripes |= {"stripe_bytes": port.stripe_bytes, "banks": len(port.banks)}
            settings |= {f"{bench.instance_of(bank)}.space.{name}": value for name, value in stripes.items()}
    return settings


def windows(bench: Bench, kernel: int, launch: Launch | None) -> dict[str, int]:
    """The settings that open a kernel's windows on the arrays of a launch, or close them."""
    settings = {}
    for port, arrays in bench.arrays.items():
        for number, (owner, parameter) in enumerate(arrays):
            if owner != kernel:
                continue
            window = _CLOSED
            if launch is not None and (size := launch.arguments[parameter.name].nbytes):
                first, allocation = pointer(launch, parameter), launch.allocations[parameter]
                to_store = (allocation.offset - allocation.address) % _WORD
                window = {"first": first, "last": first + size - 1, "to_store": to_store, "writable": parameter.written}
            settings |= {f"{bench.instance_of(port)}.space.{name}[{number}]": value for name, value in window.items()}
    return settings


def stray_access(bench: Bench, running: Iterable[Launch], verb: str, prefix: str, address: int) -> SimulationError:
    """Blames the nearest argument that its kernel uses in that direction, if there is one."""
    suspects = []
    for launch in running:
        for parameter, array in launch.arrays.items():
            if any(bus.prefix == prefix for bus in bench.interface.port_of[parameter].buses):
                offset = address - pointer(launch, parameter)
                distance = max(-offset, offset - array.nbytes + 1, 0)
                used = parameter.written if verb == "write" else parameter.read
                message = (
                    f"{parameter.span}: {launch.function.name!r} {verb}s outside its arguments: "
                    f"at byte {offset:,} of argument {parameter.name!r}, which has {array.nbytes:,} bytes"
                    f"{'' if distance else ' and is only to be read'} (address {address:#x} on {prefix})"
                )
                suspects.append((not used and distance > 0, distance, message))
    idle = f"the IP {verb}s address {address:#x} on {prefix} while no kernel with an argument there is running"
    return SimulationError(min(suspects)[2] if suspects else idle)
