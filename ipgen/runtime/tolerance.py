"""How far an output of the hardware may lie from Python's. `docs/host.md` has the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ipgen.ir.nodes import Function
from ipgen.numerics.formats import BF16, F16, F32, F64, Format
from ipgen.runtime.commands import Launch
from ipgen.runtime.elements import Path, field_at, fields_of, format_of, widened
from ipgen.runtime.inexact import InexactFlow, Origins, Place, is_inexact
from ipgen.runtime.perturbation import NOISE_ULPS, Outcome, Rerun, is_replayable

_REASSOCIATED_RTOL = 1e-4
_LAST_BITS_RTOL = {f: ulps * 2.0**-f.fraction_bits for f, ulps in NOISE_ULPS.items()}
_OF_LARGEST_RTOL = {F16: 1e-2, BF16: 5e-2, F32: 1e-4, F64: 1e-9}

# Each trial runs the launch in the interpreter, so after the first few only a near miss earns more.
_FIRST_TRIALS = 6
_NEAR_MISS = 16


class Tolerance:
    """For one output. This one allows no difference at all."""

    def weigh(self, python: np.ndarray) -> None:
        """Hear of values that the output has had in Python."""

    def refuses(self, path: Path, got: np.ndarray, wanted: np.ndarray, differs: np.ndarray) -> np.ndarray:
        """Which of the elements that differ are too far apart, in one field."""
        return differs

    def limit(self, dtype: np.dtype) -> str:
        """For the message about an element that it has refused."""
        return ""


@dataclass
class _Relative(Tolerance):
    """The user's `rtol`, on a kernel that needs none."""

    rtol: float

    def refuses(self, path: Path, got: np.ndarray, wanted: np.ndarray, differs: np.ndarray) -> np.ndarray:
        f = format_of(wanted.dtype)
        return differs & ~_within(got, wanted, self.rtol * _magnitude(wanted, f)) if f else differs

    def limit(self, dtype: np.dtype) -> str:
        return f"rtol={self.rtol:g}" if format_of(dtype) else ""


@dataclass
class _OfLargest(Tolerance):
    """Where nothing tells how large the terms of an element were, the largest element stands in for them."""

    given: float | None
    least: float  # of the default
    origins: Origins
    peaks: dict[Path, float]  # the largest magnitudes so far

    def rtol(self, dtype: np.dtype) -> float:
        formats = filter(None, [*self.origins.formats, format_of(dtype)])
        return self.given or max([self.least, *(_OF_LARGEST_RTOL[f] for f in formats)])

    @np.errstate(all="ignore")
    def weigh(self, python: np.ndarray) -> None:
        for path in fields_of(python.dtype):
            if _is_wide((values := field_at(python, path)).dtype):
                continue
            sizes = _magnitude(values, f) if (f := format_of(values.dtype)) else np.abs(values.astype(float))
            self.peaks[path] = float(np.max(sizes, initial=self.peaks.get(path, 0), where=np.isfinite(sizes)))

    def refuses(self, path: Path, got: np.ndarray, wanted: np.ndarray, differs: np.ndarray) -> np.ndarray:
        if format_of(wanted.dtype):
            return differs & ~_within(got, wanted, self.rtol(wanted.dtype) * self.peaks[path])
        if not self._is_truncated(wanted.dtype):
            return differs
        steps = np.abs(got.astype(object) - wanted.astype(object))
        return differs & np.asarray(steps > max(1, self.rtol(wanted.dtype) * self.peaks[path]), bool)

    def limit(self, dtype: np.dtype) -> str:
        if not format_of(dtype) and not self._is_truncated(dtype):
            return ""
        return f"{'' if format_of(dtype) else '1 and '}rtol={self.rtol(dtype):g} of the largest value"

    def _is_truncated(self, dtype: np.dtype) -> bool:
        return self.origins.truncated and dtype.kind in "iu"


class _Trials:
    """The perturbed runs of one launch, made as its outputs ask for them."""

    def __init__(self, rerun: Rerun) -> None:
        self._upcoming = rerun.trials()
        self._made: list[tuple[Outcome, Outcome]] = []

    def __iter__(self) -> Iterator[tuple[Outcome, Outcome]]:
        yield from list(self._made)
        for trial in self._upcoming:
            self._made.append(trial)
            yield trial


@dataclass
class _Measured(Tolerance):
    """An element may differ by `rtol` of itself, and by as much as perturbed runs move it."""

    given: float | None
    least: float
    name: str
    trials: _Trials
    fallback: Tolerance  # if no perturbed run ends
    _fell_back: bool = field(default=False, init=False)

    def rtol(self, f: Format) -> float:
        return self.given or max(self.least, _LAST_BITS_RTOL[f])

    def weigh(self, python: np.ndarray) -> None:
        self.fallback.weigh(python)

    def refuses(self, path: Path, got: np.ndarray, wanted: np.ndarray, differs: np.ndarray) -> np.ndarray:
        f = format_of(wanted.dtype)
        wrong = np.array(_Relative(self.rtol(f)).refuses(path, got, wanted, differs) if f else differs)
        if not wrong.any() or _is_wide(wanted.dtype):
            return wrong
        suspects = wrong.copy()
        spread = (
            _FloatSpread(got[suspects], wanted[suspects], f, self.rtol(f))
            if f
            else _Hull(got[suspects], wanted[suspects])
        )
        count = 0
        for count, trial in enumerate(self.trials, 1):
            plain, perturbed = (field_at(outcome[self.name], path)[suspects] for outcome in trial)
            spread.add(plain, perturbed)
            wrong[suspects] = ~spread.explains()
            if not wrong.any() or (count >= _FIRST_TRIALS and not spread.explains(_NEAR_MISS).all()):
                break
        self._fell_back = not count
        return self.fallback.refuses(path, got, wanted, differs) if self._fell_back else wrong

    def limit(self, dtype: np.dtype) -> str:
        if self._fell_back or _is_wide(dtype):
            return self.fallback.limit(dtype)
        f = format_of(dtype)
        return f"rtol={self.rtol(f):g} and what rounding explains" if f else "what rounding explains"


class _FloatSpread:
    """How far some floats move from their plain run."""

    def __init__(self, got: np.ndarray, wanted: np.ndarray, f: Format, rtol: float) -> None:
        self._got, self._wanted = got, wanted
        self._own = rtol * _magnitude(wanted, f)
        self._share = min(1, rtol / _LAST_BITS_RTOL[f])  # a tighter `rtol` is for the terms too
        self._furthest = np.zeros(got.shape)
        self._classes = np.zeros(got.shape, int)

    def add(self, plain: np.ndarray, perturbed: np.ndarray) -> None:
        moved = np.abs(widened(perturbed) - widened(plain))
        self._furthest = np.maximum(self._furthest, np.where(np.isfinite(moved), moved, 0))
        self._classes |= _class_of(plain) | _class_of(perturbed)

    def explains(self, times: float = 1) -> np.ndarray:
        """Rounding may also tip a value into a NaN or an infinity, as in `sqrt(1 - c * c)`, if the runs show both."""
        both = _class_of(self._got) | _class_of(self._wanted)
        tipped = (_class_of(self._got) != _class_of(self._wanted)) & (self._classes & both == both)
        return tipped | _within(self._got, self._wanted, times * (self._own + self._share * self._furthest))


class _Hull:
    """The least and the greatest that some integers or booleans have been. Python's must lie between them too."""

    def __init__(self, got: np.ndarray, wanted: np.ndarray) -> None:
        self._low, self._high = np.minimum(got, wanted), np.maximum(got, wanted)
        self._reached_low, self._reached_high = np.zeros((2, len(got)), bool)

    def add(self, plain: np.ndarray, perturbed: np.ndarray) -> None:
        self._reached_low |= np.minimum(plain, perturbed) <= self._low
        self._reached_high |= np.maximum(plain, perturbed) >= self._high

    def explains(self, times: float = 1) -> np.ndarray:
        """A tie gives no sign before it tips, so any miss may be a near one."""
        return self._reached_low & self._reached_high | (times > 1)


def _is_wide(dtype: np.dtype) -> bool:
    """A number of over 64 bits is only bytes to NumPy, so it must be equal."""
    return dtype.kind == "V" and not format_of(dtype)


def _magnitude(floats: np.ndarray, f: Format) -> np.ndarray:
    """A subnormal's last place is that of the smallest normal number."""
    return np.maximum(np.abs(widened(floats)), 2.0 ** (1 - f.bias))


def _class_of(floats: np.ndarray) -> np.ndarray:
    """A bit each for finite, NaN and the infinities. Machines disagree on which parts of a complex one overflow."""
    x = widened(floats)
    if x.dtype.kind == "c":
        return np.where(np.isfinite(x), 1, 2)
    return np.select([np.isfinite(x), np.isnan(x), x > 0], [1, 2, 4], 8)


def _within(got: np.ndarray, wanted: np.ndarray, allowance: np.ndarray | float) -> np.ndarray:
    near = np.abs(widened(got) - widened(wanted)) <= allowance
    return (_class_of(got) == _class_of(wanted)) & (near | ~np.isfinite(widened(wanted)))


class Tolerances:
    """Picks the rule for each output of an IP."""

    def __init__(self, functions: Sequence[Function], scheduled: Sequence[Function]) -> None:
        self._functions, self._scheduled = functions, scheduled
        self.flow = InexactFlow(functions)
        self._replayable = [is_inexact(function) and is_replayable(function) for function in functions]
        self._given: dict[int, float | None] = {}  # the `rtol` of each kernel's latest launch
        self._peaks: dict[Place, dict[Path, float]] = {}

    def starting(self, launch: Launch) -> Rerun | None:
        """What `of_launch` needs, to measure the launch's tolerance."""
        self._given[launch.kernel] = launch.rtol
        wanted = self._replayable[launch.kernel] and launch.rtol != 0
        return Rerun(launch, self._scheduled[launch.kernel]) if wanted else None

    def of_launch(self, launch: Launch, rerun: Rerun | None) -> dict[str, Tolerance]:
        """By the names of its outcome."""
        function = launch.function
        places: dict[str, Place] = {array.name: array for array in launch.arrays if array.written}
        places["the result"] = function.result
        own = {launch.kernel} if is_inexact(function) else set()
        trials = rerun and _Trials(rerun)
        tolerances: dict[str, Tolerance] = {}
        for name, place in places.items():
            origins = self.flow.origins(place)
            kernels = origins.kernels | own
            if launch.rtol == 0 or not kernels:
                tolerances[name] = _Relative(launch.rtol) if launch.rtol else Tolerance()
                continue
            peaks = self._peaks.setdefault(place, {}) if place is function.result else {}
            simple = _OfLargest(launch.rtol, self._least(kernels), origins, peaks)
            tolerances[name] = _Measured(launch.rtol, simple.least, name, trials, simple) if trials else simple
        return tolerances

    def of_place(self, place: Place) -> Tolerance:
        """For what the host reads from a pipe or a register."""
        origins = self.flow.origins(place)
        given = [rtol for kernel in origins.kernels if (rtol := self._given.get(kernel)) is not None]
        if not origins.kernels or (given and not max(given)):
            return Tolerance()
        peaks = self._peaks.setdefault(place, {})
        return _OfLargest(max(given, default=None), self._least(origins.kernels), origins, peaks)

    def _least(self, kernels: frozenset[int]) -> float:
        return _REASSOCIATED_RTOL * any(self._functions[kernel].reassociate for kernel in kernels)
