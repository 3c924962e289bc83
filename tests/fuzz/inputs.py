"""The arguments of a launch, written short in a kernel's file and made afresh for every run."""

import math
import zlib
from dataclasses import dataclass

import numpy as np

import ipgen


@dataclass(frozen=True)
class Random:
    """An array, or with shape () a scalar. Arrays of one `pool` overlap: each starts `at` that element of it."""

    dtype: object
    shape: tuple[int, ...] = ()
    seed: int = 0
    below: int | None = None  # for indices: every element is in range(below)
    pool: str | None = None
    at: int = 0


def make_arguments(launch, names):
    """Each argument's data depends on its name alone, so removing one leaves the others as they were."""
    pools = {}

    def make(name):
        spec = launch[name]
        if not isinstance(spec, Random):
            return spec.copy() if isinstance(spec, np.ndarray) else spec
        rng = np.random.default_rng([spec.seed, zlib.crc32((spec.pool or name).encode())])
        dtype, count = np.dtype(spec.dtype), math.prod(spec.shape)
        if spec.pool:
            if spec.pool not in pools:
                members = [x for x in launch.values() if isinstance(x, Random) and x.pool == spec.pool]
                pools[spec.pool] = _elements(rng, dtype, max(x.at + math.prod(x.shape) for x in members))
            return pools[spec.pool][spec.at : spec.at + count].reshape(spec.shape)
        flat = rng.integers(spec.below, size=count).astype(dtype) if spec.below else _elements(rng, dtype, count)
        return flat.reshape(spec.shape) if spec.shape else bool(flat[0]) if spec.dtype is bool else flat[0]

    return [make(name) for name in names]


def _elements(rng, dtype, count):
    if dtype.names:
        records = np.zeros(count, dtype)
        for name in dtype.names:
            records[name] = _elements(rng, dtype[name], count)
        return records
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    noise = rng.integers(256, size=count * dtype.itemsize, dtype=np.uint8).view(dtype)
    small = rng.integers(0 if dtype.kind == "u" else -4, 9, count).astype(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        ends = [0.0, math.inf, math.nan, info.max, info.tiny, info.smallest_subnormal, 0.5]
        corners = np.array(ends + [-x for x in ends], dtype)
        usual = (rng.normal(size=count) * 20).astype(dtype)
    else:
        info = np.iinfo(dtype)
        corners = np.array([0, 1, info.min, info.max, info.max - 1, info.max // 2 + 1, info.bits], dtype)
        usual = noise
    mixed = np.choose(rng.integers(4, size=count), [noise, small, usual, rng.choice(corners, count)])
    return (usual, usual, small, mixed, mixed)[rng.integers(5)]


def parameter_names(kernel):
    """The parameters that a launch gives values for."""
    return [
        name for name, kind in kernel.__wrapped__.__annotations__.items() if name != "return" and kind is not ipgen.Item
    ]
