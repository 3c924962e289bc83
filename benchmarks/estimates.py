"""Set `ip.estimate` against Yosys, on designs that its weights were not fitted to."""

import argparse
import importlib
import statistics
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np

import ipgen
from benchmarks.markdown import table, update_page
from benchmarks.measure import OUTPUT, ROOT, synthesize
from benchmarks.pool import add_jobs_option, run_all
from ipgen import Array, Memory, f32, i16, i32, kernel, pipeline
from ipgen.targets import find_part

PARTS = ("xc7z020", "lfe5u-85f", "xczu7ev", "5cseba6")


@kernel
def kalman_step(state: Array[f32], measured: f32, noise: f32, dt: f32):
    x, v, a, b, c = state[0], state[1], state[2], state[3], state[4]
    x, a, b = x + v * dt, a + dt * (b + b + dt * c), b + dt * c
    to_x, to_v, error = a / (a + noise), b / (a + noise), measured - x
    state[0], state[1] = x + to_x * error, v + to_v * error
    state[2], state[3], state[4] = a - to_x * a, b - to_x * b, c - to_v * b


@kernel
def mix_voices(voices: Array[i16], gains: Array[i16], out: Annotated[Array[i32], Memory(buffer_location=1)]):
    levels = np.empty(16, i16)
    for k in range(16):
        levels[k] = gains[k]
    for n in pipeline(range(len(out)), ii=4):
        out[n] = sum(i32(voices[n + k]) * levels[k] for k in range(16))


def example(module, name):
    return getattr(importlib.import_module(f"examples.{module}"), name)


# Each is a kernel and its options. The last two share operators.
DESIGNS = {
    "breadth_first": (example("breadth_first", "breadth_first"), {}),
    "edit_distance": (example("edit_distance", "edit_distance"), {"bus": "avalon"}),
    "fft": (example("fft", "make_fft")(256), {}),
    "group_reduction": (example("group_reduction", "group_sums"), {}),
    "merge_sort": (example("merge_sort", "merge_sort"), {"clock_mhz": 150}),
    "sha256": (example("sha256", "sha256"), {}),
    "string_search": (example("string_search", "find_all"), {}),
    "tiled_matmul": (example("tiled_matmul", "matmul"), {}),
    "video_stream": (example("video_stream", "smooth"), {}),
    "kalman_step": (kalman_step, {"optimize": "area"}),
    "mix_voices": (mix_voices, {}),
}


def compare(name, part, output):
    """The estimate and the synthesis."""
    source, options = DESIGNS[name]
    ip, folder = ipgen.build(source, name=name, part=part, **options), output / f"estimate-{name}-{part}"
    ip.write(folder)
    return ip.estimate, synthesize(folder, name, find_part(part).family.synthesis, route=False)


def errors(pairs, resource):
    return [getattr(estimate, resource) / getattr(real, resource) - 1 for estimate, real in pairs]


def summary_row(part, pairs):
    luts, flip_flops = errors(pairs, "luts"), errors(pairs, "flip_flops")
    blocks = ([abs(getattr(a, key) - getattr(b, key)) for a, b in pairs] for key in ("dsps", "block_rams"))
    return [
        f"{find_part(part).family.title}, `{part}`",
        f"{statistics.mean(map(abs, luts)):.0%}",
        *(f"{min(each):+z.0%} to {max(each):+z.0%}" for each in (luts, flip_flops)),
        *(str(max(differences)) for differences in blocks),
    ]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.estimates", description=__doc__)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS), metavar="NAME")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--docs", action="store_true", help="write the summary into docs/report.md")
    parser.add_argument("-o", "--output", type=Path, default=OUTPUT, help="for designs and results")
    add_jobs_option(parser)
    options = parser.parse_args()
    if options.docs and (options.designs, options.parts) != (list(DESIGNS), list(PARTS)):
        parser.error("--docs needs a whole run")

    cases = list(dict.fromkeys((name, part) for part in options.parts for name in options.designs))
    tasks = {f"{name}, {part}": partial(compare, name, part, options.output) for name, part in cases}
    pairs = dict(zip(cases, run_all(tasks, options.jobs), strict=True))
    resources = ("luts", "flip_flops", "dsps", "block_rams")
    rows = [
        [
            *case,
            f"{errors([pair], 'luts')[0]:+.0%}",
            *(" / ".join(f"{getattr(a, key):,}" for a in pair) for key in resources),
        ]
        for case, pair in pairs.items()
    ]
    head = ["Design", "Part", "LUT error", "LUTs, estimate / Yosys", "Flip-flops", "DSPs", "Block RAMs"]
    summary = table(
        ["Family", "LUTs, mean", "LUTs, range", "Flip-flops, range", "DSPs, worst", "Block RAMs, worst"],
        [summary_row(part, [pairs[name, part] for name in options.designs]) for part in options.parts],
        labels=1,
    )
    print(table(head, rows, labels=2), summary, sep="\n\n")
    if options.docs:
        update_page(ROOT / "docs" / "report.md", {"errors": summary})


if __name__ == "__main__":
    main()
