"""One kernel's file, compared with CPython at any stage of the compiler."""

import contextlib
import functools
import io
import random
import re
import runpy
import tempfile
import traceback
from collections import deque
from dataclasses import dataclass

import numpy as np

import ipgen
from ipgen.cli import summary
from ipgen.frontend import compile_kernel
from ipgen.interface.describe import describe
from ipgen.interface.options import Options
from ipgen.ir.attributes import Channel, Global, LiveRegister, initial_word
from ipgen.ir.interpreter import Chip, interpret
from ipgen.ir.nodes import Scalar, operations
from ipgen.ir.verifier import verify
from ipgen.lang.numbers.dtypes import element_from_bits, is_float_dtype, loaded, sized_type, stored
from ipgen.lang.numbers.fixed_point import FixedPoint
from ipgen.lang.state import Lasting
from ipgen.passes import Context, optimize
from ipgen.passes.loops.traps import stop_at_traps
from ipgen.runtime.checks import check_shapes
from ipgen.targets import DEFAULT_PART, Target, find_part
from tests.fuzz import host, streams
from tests.fuzz.inputs import make_arguments, parameter_names
from tests.fuzz.monitor import Monitor, Unspecified, monitored
from tests.fuzz.order import Handoff, interpret_plan

# The second, if there is one, reads a pipe from the first. It shares the arguments whose names it has.
KERNELS = ("fuzzed", "consumer")
PYTHON_ERRORS = (Unspecified, ArithmeticError, AttributeError, LookupError, NameError, TypeError, ValueError)
PYTHON_ERRORS += (AssertionError, ipgen.LaunchError, ipgen.SimulationError)


class Disagreement(Exception):
    pass


@dataclass
class _Expected:
    launch: dict
    arguments: list  # as they are afterwards
    results: list  # of each kernel
    taken: dict  # from each inlet
    sent: dict  # to each outlet
    printed: str
    registers: dict  # by name, as they are afterwards
    failed_at: int | None  # the line at which a debug build stops

    @property
    def sizes(self):
        return _sizes(self.launch)


class Trial:
    """One method for each stage. `expected` has the launches whose outcome the language specifies."""

    def __init__(self, path, build_options, queue_options):
        self.path, self.file = path, runpy.run_path(str(path))
        self.build_options = build_options | self.file.get("BUILD", {})
        self.queue_options = queue_options
        self.debug = self.build_options.get("debug", False)
        self.kernels = [self.file[name] for name in KERNELS if name in self.file]
        self.names = list(dict.fromkeys(name for kernel in self.kernels for name in parameter_names(kernel)))
        self.expected = list(self._in_python())

    def _in_python(self):
        """A launch that is dropped leaves no trace in what lasts."""
        checked = monitored(self.path.read_text(), str(self.path))
        lasting = {name: each._own for name, each in checked.items() if isinstance(each, Lasting)}
        for launch in checked["LAUNCHES"]:
            before = {name: array.copy() for name, array in lasting.items()}
            try:
                yield self._launch_in_python(checked, launch)
            except PYTHON_ERRORS:
                for name, array in lasting.items():
                    array[...] = before[name]

    def _launch_in_python(self, checked, launch):
        checked["monitor"] = Monitor()
        arguments, failed_at = make_arguments(launch, self.names), None
        reference = self._reference(checked, _sizes(launch))

        def run():
            nonlocal failed_at
            try:
                return reference(*self._for_each_kernel(arguments))
            except (AssertionError, IndexError) as error:
                frames = traceback.extract_tb(error.__traceback__)
                alone = not (_sizes(launch) or self.kernels[1:] or any(each.name == "concurrently" for each in frames))
                if not (self.debug and alone):
                    raise
                failed_at = [frame.lineno for frame in frames if frame.filename == str(self.path)][-1]
                return [None]

        with contextlib.redirect_stdout(io.StringIO()) as printed:
            outcome = streams.run_in_python(checked, launch, run)
        registers = {name: each._own.copy() for name, each in checked.items() if isinstance(each, ipgen.Register)}
        return _Expected(launch, arguments, *outcome, printed.getvalue(), registers, failed_at)

    @functools.cached_property
    def functions(self):
        return [compile_kernel(kernel, debug=self.debug) for kernel in self.kernels]

    @functools.cached_property
    def ip(self):
        return ipgen.build(*self.kernels, **self.build_options)

    def _for_each_kernel(self, arguments):
        named = dict(zip(self.names, arguments, strict=True))
        return [[named[name] for name in parameter_names(kernel)] for kernel in self.kernels]

    def _reference(self, checked, sizes):
        """Runs the kernels under the monitor. Work-items need the "cpu" device, but no hardware."""
        kernels = [checked[name] for name in KERNELS if name in checked]
        if not sizes:
            return lambda *each: [kernel(*arguments) for kernel, arguments in zip(kernels, each, strict=True)]
        ip = ipgen.IP(kernels, describe(self.functions, Options()), plans=[])
        return lambda arguments: [ipgen.cosim(ip, *arguments, **sizes, device="cpu", check=False).value]

    def frontend(self):
        for function in self.functions:
            verify(function)
        if self.functions[0].grid is None:  # work-items have no meaning in the IR until the passes make loops of them
            stopping = [stop_at_traps(function, Context()) for function in self.functions]  # a check alone only reports
            self._interpret(interpret, stopping, stopping)

    def passes(self):
        target = Target(
            find_part(self.build_options.get("part", DEFAULT_PART)), self.build_options.get("clock_mhz", 100)
        )
        functions = [optimize(function, Context(target=target)) for function in self.functions]
        self._interpret(interpret, functions, functions)

    def plan(self):
        self._interpret(interpret_plan, self.ip._plans, [plan.function for plan in self.ip._plans])

    def rtl(self):
        self._run_rtl()
        self._report()

    def _report(self):
        """After the simulation, since the page then shows what that recorded."""
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            self.ip.write(folder)
            summary.show_build(self.ip._interface, self.ip.report, self.ip.estimate)
            summary.show_registers(self.ip._interface)

    def _run_rtl(self):
        """All launches share one simulation, so whatever one leaves behind meets the next."""
        locations = {array.name: port.buffer_location for array, port in self.ip._interface.port_of.items()}
        stops = any(expected.failed_at for expected in self.expected)  # then a checked run would end in the Python
        with ipgen.Queue(self.ip, check=not stops, **self.queue_options) as queue:

            def allocate(name, elements):
                shared = queue.malloc_shared(len(elements), elements.dtype, locations[name])
                shared[:] = elements
                return shared

            for expected in self.expected:
                self._simulate(queue, expected, make_arguments(expected.launch, self.names, allocate))
                if expected.failed_at:
                    return
            rng = random.Random(self.queue_options["seed"])
            with contextlib.redirect_stdout(io.StringIO()):
                for expected in self.expected if "POKED" in self.file else ():
                    self._submit(queue, expected, make_arguments(expected.launch, self.names, allocate))
                    host.meddle(queue, self.ip._interface, rng, 20)
                    queue.wait()

    def _submit(self, queue, expected, arguments):
        for name, beats in expected.taken.items():
            streams.write(queue, self.file[name], beats)
        launches = zip(self.kernels, self._for_each_kernel(arguments), strict=True)
        return [queue.submit(kernel, *own, **expected.sizes) for kernel, own in launches]

    def _simulate(self, queue, expected, arguments):
        used = [value.register.declared for value in self.ip._interface.live if value.register]
        sent, results, registers, failed_at = {}, [], {}, None
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                events = self._submit(queue, expected, arguments)
                sent = {name: streams.read(queue, self.file[name], len(beats)) for name, beats in expected.sent.items()}
                results = [event.result() for event in events]
                registers = {register: streams.as_stored(queue.get(register), register.dtype) for register in used}
            except ipgen.SimulationError as error:
                if not (found := re.search(r":(\d+)\S* error: the hardware of .* has stopped", str(error))):
                    raise
                failed_at = int(found[1])
        self._compare(expected, arguments, results, sent, printed.getvalue(), registers, failed_at)

    def _interpret(self, run, subjects, functions):
        """`run` takes each of `subjects` as `interpret` takes the function that belongs to it."""
        shapes = {name: spec.shape for name, spec in self.expected[0].launch.items() if hasattr(spec, "shape")}
        arrays = [parameter for parameter in functions[0].parameters if isinstance(parameter, Global)]
        if any(len(shapes[array.name]) > max(len(array.shape), 1) for array in arrays):
            self.expected = []  # an axis is used only in code that can never run, so the launch would be refused
        attributes = [op.attr for function in functions for op in operations(function.body)]
        live = {attribute for attribute in attributes if isinstance(attribute, LiveRegister)}
        chips = [Chip() for _ in functions]
        chips[-1].words = chips[0].words
        used = {attribute for attribute in attributes if isinstance(attribute, Channel) and attribute.pipe}
        for expected in self.expected:
            words = {pipe: deque() for pipe in streams.pipes_in(self.file).values()}
            words |= {
                self.file[name]: streams.to_words(self.file[name], beats) for name, beats in expected.taken.items()
            }
            channels = {channel: words[channel.pipe] for channel in used}
            arguments = make_arguments(expected.launch, self.names)
            grid = _grid_inputs(functions[0].grid, **expected.sizes)
            launches = zip(subjects, functions, self._for_each_kernel(arguments), chips, strict=True)
            for function, own in zip(self.functions, self._for_each_kernel(arguments), strict=True):
                if function.requirements:
                    names = [parameter.name for parameter in function.parameters]
                    check_shapes(function, dict(zip(names, map(np.asarray, _as_raw(function, own)), strict=True)))
            hands_over = run is interpret_plan and "TOKENS" in self.file
            tokens = {"handoff": Handoff(*self.file["TOKENS"])} if hands_over else {}
            results = [
                _as_values(function, run(subject, _as_raw(function, own), grid, channels, chip=chip, **tokens))
                for subject, function, own, chip in launches
            ]
            if unread := [name for name in expected.taken if words[self.file[name]]]:
                raise Disagreement(f"Python reads more of {unread[0]}")
            sent = {name: streams.from_words(self.file[name], words[self.file[name]]) for name in expected.sent}
            registers = {register.declared: _elements(register, chips[0]) for register in live}
            failed_at = next((chip.failed.line for chip in chips if chip.failed), None)
            self._compare(expected, arguments, results, sent, chips[0].printed, registers, failed_at)
            chips[0].printed, chips[0].failed = "", None

    def _compare(self, expected, arguments, results, sent, printed, registers, failed_at):
        if failed_at != expected.failed_at:
            raise Disagreement(f"the line of the failed check is {failed_at}, but Python gives {expected.failed_at}")
        if _by_process(printed) != _by_process(expected.printed):
            raise Disagreement(f"it prints\n{printed}but Python prints\n{expected.printed}")
        outcomes = [
            *zip(self.names, arguments, expected.arguments, strict=True),
            *((name, beats, expected.sent[name]) for name, beats in sent.items()),
        ]
        for name, ours, theirs in zip(KERNELS, results, expected.results, strict=False):
            pairs = zip(ours, theirs, strict=True) if isinstance(theirs, tuple) else [(ours, theirs)]
            outcomes += [(f"the result of {name}", *pair) for pair in pairs]
        for name, theirs in expected.registers.items():
            outcomes += [(name, registers[self.file[name]], theirs)] if self.file[name] in registers else []
        for name, ours, theirs in outcomes:
            comparable = isinstance(theirs, np.ndarray | np.generic | bool)
            sized = isinstance(theirs, int | FixedPoint)
            if (not _same(np.asarray(ours), np.asarray(theirs))) if comparable else (sized and ours != theirs):
                raise Disagreement(f"{name} is\n{ours!r}\nbut Python gives\n{theirs!r}")


class EndlessTrial(Trial):
    """Autorun kernels. Short of the RTL they are only compiled."""

    def _in_python(self):
        return self.file["LAUNCHES"]

    def _interpret(self, run, subjects, functions):
        pass

    def _run_rtl(self):
        with ipgen.Queue(self.ip, check=True, **self.queue_options) as queue:
            host.stream(
                queue, self.ip._interface, self.file["inlet0"], self.file["outlet0"], self.expected[0]["streams"]
            )


def _as_raw(function, arguments):
    """The interpreter takes and gives a sized number as memory holds it."""
    return [
        stored(argument, parameter.dtype) if isinstance(parameter, Scalar) and sized_type(parameter.dtype) else argument
        for parameter, argument in zip(function.parameters, arguments, strict=True)
    ]


def _as_values(function, result):
    if (dtype := function.result_dtype) is None:
        return result
    return (
        tuple(loaded(result[name], dtype[name]) for name in dtype.names)
        if function.returns_tuple
        else loaded(result, dtype)
    )


def _by_process(printed):
    return sorted(printed.splitlines(), key=lambda line: line.split()[:1])


def _elements(register, chip):
    dtype, words = register.declared.dtype, chip.words[register]
    elements = [element_from_bits(words.get(at, initial_word(register, at)), dtype) for at in range(register.depth)]
    return np.array(elements, dtype).reshape(register.declared.shape)


def _sizes(launch):
    return {name: launch[name] for name in ("global_size", "local_size") if name in launch}


def _grid_inputs(grid, global_size=(), local_size=None):
    if grid is None:
        return {}
    local_size = local_size or (1,) * len(global_size)
    groups = [total // size for total, size in zip(global_size, local_size, strict=True)]
    pairs = [(grid.global_size, global_size), (grid.local_size, local_size), (grid.num_groups, groups)]
    return {op: value for ops, values in pairs for op, value in zip(ops, values, strict=False)}


def _same(a, b):
    """Equal bit for bit, but for the padding of records, and with all NaNs alike and all true bytes alike."""
    if a.dtype != b.dtype:
        return False
    if a.dtype.names:
        return all(_same(a[name], b[name]) for name in a.dtype.names)
    if a.dtype.kind == "c":
        return _same(a.real, b.real) and _same(a.imag, b.imag)
    if is_float_dtype(a.dtype):
        a, b = (np.where(np.isnan(x), x.dtype.type(np.nan), x) for x in (a, b))
    if a.dtype.kind == "b":
        a, b = (x.view(np.uint8) != 0 for x in (a, b))
    return a.tobytes() == b.tobytes()
