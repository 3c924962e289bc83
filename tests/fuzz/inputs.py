"""The arguments of a launch, written short in a kernel's file and made afresh for every run."""

import math
import zlib
from dataclasses import dataclass

import ml_dtypes
import numpy as np

import ipgen
from ipgen.lang.numbers.dtypes import as_dtype, is_float_dtype, loaded, sized_type


@dataclass(frozen=True)
class Random:
    """An array, or with shape () a scalar. Arrays of one `pool` overlap: each starts `at` that element of it."""

    dtype: object
    shape: tuple[int, ...] = ()
    seed: int = 0
    below: int | None = None  # for indices: every element is in range(below)
    ascending: bool = False
    pool: str | None = None
    at: int = 0


def make_arguments(launch, names, allocate=None):
    """Each argument's data depends on its name alone, so removing one leaves the others as they were.

    `allocate(name, elements)` may move an array's elements to other memory.
    """
    pools = {}

    def make(name):
        spec = launch[name]
        if not isinstance(spec, Random):
            return spec
        pool, dtype = spec.pool or name, spec.dtype if isinstance(spec.dtype, np.dtype) else as_dtype(spec.dtype)
        rng = np.random.default_rng([spec.seed, zlib.crc32(pool.encode())])
        if not spec.shape:
            element = loaded(_elements(rng, dtype, 1)[0], dtype)
            return element if dtype.names else spec.dtype(element)
        if pool not in pools:
            members = [x for x in launch.values() if spec.pool and getattr(x, "pool", None) == pool] or [spec]
            count = max(member.at + math.prod(member.shape) for member in members)
            elements = (
                rng.integers(spec.below, size=count).astype(dtype) if spec.below else _elements(rng, dtype, count)
            )
            elements = np.sort(elements) if spec.ascending else elements
            pools[pool] = allocate(name, elements) if allocate else elements
        return pools[pool][spec.at : spec.at + math.prod(spec.shape)].reshape(spec.shape)

    return [make(name) for name in names]


def _elements(rng, dtype, count):
    if dtype.names:
        records = np.zeros(count, dtype)
        for name in dtype.names:
            records[name] = _elements(rng, dtype[name], count)
        return records
    if sized := sized_type(dtype):
        return sized.encode([sized.from_bits(raw) for raw in _raw_values(rng, sized, count)])
    if dtype.kind == "c":
        return np.stack([_elements(rng, np.finfo(dtype).dtype, count) for _ in range(2)], -1).view(dtype)[:, 0]
    if dtype.kind == "b":
        true_bytes = [1] if rng.random() < 0.5 else [1, 2, 128, 254, 255]  # NumPy takes any but 0 for true
        return (rng.choice(true_bytes, count) * (rng.random(count) < 0.5)).astype(np.uint8).view(dtype)
    noise = rng.integers(256, size=count * dtype.itemsize, dtype=np.uint8).view(dtype)
    small = rng.integers(0 if dtype.kind == "u" else -4, 9, count).astype(dtype)
    if is_float_dtype(dtype):
        info = ml_dtypes.finfo(dtype)
        ends = [0.0, math.inf, math.nan, info.max, info.tiny, info.smallest_subnormal, 0.5]
        corners = np.array(ends + [-x for x in ends], dtype)
        usual = (rng.normal(size=count) * 20).astype(dtype)
    else:
        info = np.iinfo(dtype)
        corners = np.array([0, 1, info.min, info.max, info.max - 1, info.max // 2 + 1, info.bits], dtype)
        usual = noise
    style = rng.integers(5)
    if style < 3:
        return (usual, usual, small)[style]
    which = rng.integers(4, size=count)
    return np.stack([noise, small, usual, rng.choice(corners, count)])[which, np.arange(count)]


def _raw_values(rng, sized, count):
    """Any at all, the ends of the range, and those with few bits, which make ties."""
    lowest, span = -sized.signed << sized.bits - 1, 1 << sized.bits
    for style in rng.integers(4, size=count):
        noise = int.from_bytes(rng.bytes(sized.storage.itemsize))
        few = int(rng.integers(-4, 5)) << int(rng.integers(sized.bits))
        yield ((noise, noise, few, lowest + int(rng.integers(-2, 2)))[style] - lowest) % span + lowest


def parameter_names(kernel):
    """The parameters that a launch gives values for."""
    return [
        name for name, kind in kernel.__wrapped__.__annotations__.items() if name != "return" and kind is not ipgen.Item
    ]
