"""Measure ipgen's kernels, beside other tools' designs and one written by hand."""

import argparse
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks import present
from benchmarks.closure import CLOCKS_MHZ, close
from benchmarks.datapaths import DATAPATHS
from benchmarks.markdown import update_page
from benchmarks.measure import MAKERS, OUTPUT, RIVALS_PYTHON, ROOT, compile_design, has_rivals, measure
from benchmarks.on_dram import measure_on_dram
from benchmarks.pool import add_jobs_option, run_all
from benchmarks.suite import BENCHMARKS, GROWTH, ROUNDS

KNOWN = [*BENCHMARKS, *DATAPATHS, "growth"]


def designs(names):
    """Each name with the module or tool that builds it, and its bus."""
    for name in names:
        rival = (BENCHMARKS | DATAPATHS)[name].rival
        for bus in ("axi4", "avalon") if rival == "by_hand" else ("axi4",):
            yield name, "with_ipgen", bus
            if rival:
                yield name, rival, bus


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("kernels", nargs="*", help=f"some of: {', '.join(KNOWN)} (default: all)")
    parser.add_argument("--no-route", action="store_true", help="skip placement and routing, the slow part")
    parser.add_argument("--no-synth", action="store_true", help="skip synthesis too")
    parser.add_argument("--docs", action="store_true", help="write the tables and the plot into docs/")
    parser.add_argument("-o", "--output", type=Path, default=OUTPUT, help="for designs and results")
    add_jobs_option(parser)
    options = parser.parse_args()
    if unknown := set(options.kernels) - set(KNOWN):
        parser.error(f"no such kernel: {', '.join(sorted(unknown))}")
    if options.docs and (options.kernels or options.no_route or options.no_synth):
        parser.error("--docs needs a whole run")
    options.kernels = list(dict.fromkeys(options.kernels or KNOWN))
    if DATAPATHS.keys() & options.kernels and not has_rivals():
        parser.error(f"{RIVALS_PYTHON} lacks holoso, zkf or da4ml; `make rivals` installs them")
    return options


def main():
    options, tables = parse(), {}
    names, output, route = [name for name in options.kernels if name != "growth"], options.output, not options.no_route

    # Compilations are timed, so they run one at a time and before anything else.
    tasks = {}
    for name, module, bus in designs(names):
        compilation = compile_design(module, name, bus, output)
        task = partial(measure, name, module, bus, compilation, area=not options.no_synth, route=route)
        tasks[f"{name}, {MAKERS[module]}, {bus}"] = task
    growth = [compile_design("with_ipgen", name, "axi4", output) for name in GROWTH if "growth" in options.kernels]

    measured = run_all(tasks, options.jobs)
    if results := [result for result in measured if result.name in BENCHMARKS]:
        kernels = [name for name in names if name in BENCHMARKS]
        runs = run_all({f"{name}, on DRAM": partial(measure_on_dram, name, output) for name in kernels}, options.jobs)
        tables["results"] = present.results_table(results, dict(zip(kernels, runs, strict=True)))
    if datapaths := [result for result in measured if result.name in DATAPATHS]:
        tables["datapaths"] = present.datapaths_table(datapaths)
    if results and not options.no_synth:
        builds = product((name for name in names if name in BENCHMARKS), CLOCKS_MHZ)
        tasks = {f"{name}, for {mhz} MHz": partial(close, name, mhz, output, route=route) for name, mhz in builds}
        tables["closure"] = present.closure_table(run_all(tasks, options.jobs))
    if growth:
        tables["growth"] = present.growth_table(dict(zip(ROUNDS, growth, strict=True)))
    print("\n\n".join(tables.values()))
    if options.docs:
        plot = {"plot": "![Cycles, LUTs and clock of each design](performance.svg)"}
        update_page(ROOT / "docs" / "performance.md", tables | plot)
        present.plot(results, ROOT / "docs" / "performance.svg")


if __name__ == "__main__":
    main()
