"""Writes the file of a seed: a kernel named `fuzzed`, and all that goes with it."""

import ast
import itertools
import random

from tests.fuzz import contractions
from tests.fuzz.arithmetic import ArithmeticKernel
from tests.fuzz.arrays import ArrayKernel
from tests.fuzz.caches import CacheKernel
from tests.fuzz.collisions import CollisionKernel
from tests.fuzz.contests import ContestKernel
from tests.fuzz.corners import CornerKernel
from tests.fuzz.cursors import CursorKernel
from tests.fuzz.floats import FloatKernel
from tests.fuzz.forks import ForkKernel
from tests.fuzz.handoffs import HandoffKernels
from tests.fuzz.kernels import RangeKernel, TaskKernel
from tests.fuzz.lasting import LastingKernel
from tests.fuzz.live import LiveKernels
from tests.fuzz.maps import MapKernel
from tests.fuzz.masks import MaskKernel
from tests.fuzz.nests import NestKernel
from tests.fuzz.numbers import ComplexKernel, SizedKernel
from tests.fuzz.pipes import PipeKernel
from tests.fuzz.recurrences import RecurrenceKernel
from tests.fuzz.reordering import ReorderingKernel
from tests.fuzz.retrofits import Retrofit
from tests.fuzz.sharing import SharingKernel
from tests.fuzz.stages import StageKernel
from tests.fuzz.stencils import StencilKernel
from tests.fuzz.swaps import SwapKernel
from tests.fuzz.sweeps import SweepKernel
from tests.fuzz.threads import ThreadKernel
from tests.fuzz.tiles import TileKernel
from tests.fuzz.weight import weight

HEADER = """\
import math
from typing import Annotated
import numpy as np
from ml_dtypes import bfloat16
import ipgen.math
from ipgen import Array, Cache, Item, Local, LocalAccessor, Memory, Pipe, kernel, local, pipeline, unroll
from ipgen import Fixed, Int, Register, State, UInt, concurrently, extern
from ipgen import f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
from tests.fuzz.inputs import Random
from tests.fuzz.modules import module_file
"""
HANDOFF_EVERY, HANDOFF_SEED = 32, 29
# Each family's writer, and its seeds as a modulus and a remainder. A seed goes to the first family that has it.
FAMILIES = {
    "maps": (MapKernel, 32, 18),
    "handoffs": (HandoffKernels, HANDOFF_EVERY, HANDOFF_SEED),
    "retrofits": (Retrofit, 17, 2),
    "lasting": (LastingKernel, 17, 7),
    "forks": (ForkKernel, 17, 11),
    "live": (LiveKernels, 34, 15),
    "sized": (SizedKernel, 19, 8),
    "floats": (FloatKernel, 19, 13),
    "complex": (ComplexKernel, 57, 36),
    "threads": (ThreadKernel, 11, 3),
    "reordering": (ReorderingKernel, 11, 6),
    "stages": (StageKernel, 11, 9),
    "caches": (CacheKernel, 11, 1),
    "tiles": (TileKernel, 29, 7),
    "contests": (ContestKernel, 29, 16),
    "cursors": (CursorKernel, 29, 25),
    "masks": (MaskKernel, 29, 12),
    "swaps": (SwapKernel, 29, 20),
    "stencils": (StencilKernel, 29, 3),
    "recurrences": (RecurrenceKernel, 8, 4),
    "sharing": (SharingKernel, 16, 10),
    "arithmetic": (ArithmeticKernel, 32, 2),
    "nests": (NestKernel, 8, 1),
    "sweeps": (SweepKernel, 8, 3),
    "pipes": (PipeKernel, 8, 5),
    "corners": (CornerKernel, 8, 6),
    "ranges": (RangeKernel, 8, 7),
    "contractions": (contractions.ContractionKernel, contractions.EVERY, contractions.FIRST),
    "arrays": (ArrayKernel, 16, 8),
    "collisions": (CollisionKernel, 64, 48),
    "statements": (TaskKernel, 1, 0),
}
# The others are of a steady size.
WEIGHED = {"nests", "sweeps", "pipes", "corners", "ranges", "statements", "lasting", "forks", "floats"}
_NOT_RETROFITTED = ("retrofits", "lasting", "forks", "live", "handoffs", "sized", "floats", "complex", "contractions")
_NOT_RETROFITTED += ("arrays", "collisions")
RETROFITTED = [name for name in FAMILIES if name not in _NOT_RETROFITTED]
# A large kernel costs as much as ten small ones, and has fewer ways to go wrong than they do. But some faults need one.
USUAL_WEIGHTS = range(20, 110)
LARGE_WEIGHTS = range(110, 400)
LARGE_EVERY = 23  # seeds


def generate(seed, family=None):
    family = family or next(name for name, (_, every, first) in FAMILIES.items() if seed % every == first)
    writer = FAMILIES[family][0]
    if family == "retrofits":
        return Retrofit(seed, generate(seed, random.Random(f"family {seed}").choice(RETROFITTED))).source()
    if family not in WEIGHED:
        return ast.unparse(ast.parse(HEADER + writer(seed).source())) + "\n"
    weights = LARGE_WEIGHTS if seed % LARGE_EVERY == LARGE_EVERY - 1 else USUAL_WEIGHTS
    for attempt in itertools.count():
        tree = ast.parse(HEADER + writer(f"{seed}.{attempt}").source())
        if weight(tree) // (2 if family == "forks" else 1) in weights:  # each stage is a kernel's worth
            return ast.unparse(tree) + "\n"
