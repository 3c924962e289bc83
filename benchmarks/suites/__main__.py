"""Measure the cycles and the area of the algorithms of PolyBench and MachSuite, and check their results."""

import argparse
import sys
from functools import partial
from pathlib import Path

from benchmarks.markdown import update_page
from benchmarks.measure import OUTPUT, ROOT
from benchmarks.pool import add_jobs_option, run_all
from benchmarks.suites import ALGORITHMS, ARRAY_FORMS, SUITES, tables
from benchmarks.suites.reasons import REASONS
from benchmarks.suites.score import Score, Settings, build, score

GROUPS = {suite.lower(): [algorithm.name for algorithm in algorithms] for suite, algorithms in SUITES.items()}
GROUPS["numpy"] = list(ARRAY_FORMS)
KERNELS = ALGORITHMS | ARRAY_FORMS
CAP = 20


def parse(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suites", description=__doc__)
    parser.add_argument("kernels", nargs="*", help=f"some of: {', '.join([*GROUPS, *KERNELS])} (default: all)")
    parser.add_argument("--bus", choices=["axi4", "avalon"], default="axi4")
    parser.add_argument("--cap", type=float, help=f"stop a run at this many times its limit (default: {CAP})")
    area = parser.add_mutually_exclusive_group()
    area.add_argument("--synth", dest="area", action="store_const", const="synth", help="area by Yosys, not estimated")
    area.add_argument("--no-area", dest="area", action="store_const", const=None, help="skip the estimate")
    parser.add_argument("--loops", action="store_true", help="simulate nothing; print each loop's II and its cause")
    parser.add_argument("--docs", action="store_true", help="run all to the end, and write the tables into docs/")
    parser.add_argument("-o", "--output", type=Path, default=OUTPUT, help="for designs and results")
    parser.set_defaults(area="estimate")
    add_jobs_option(parser)
    options = parser.parse_args(arguments)
    if unknown := set(options.kernels) - {*GROUPS, *KERNELS}:
        parser.error(f"no such kernel: {', '.join(sorted(unknown))}")
    if options.cap is not None and not 0 < options.cap < float("inf"):
        parser.error("--cap is a number above 0")
    if options.docs and (options.kernels or options.cap or options.area != "estimate" or options.bus != "axi4"):
        parser.error("--docs needs a whole run with the default options")
    options.kernels = list(
        dict.fromkeys(name for each in options.kernels or GROUPS for name in GROUPS.get(each, [each]))
    )
    return options


def attempt(name: str, settings: Settings) -> Score | str:
    """A kernel that fails gives its error, so that it does not hide the others."""
    try:
        return score(KERNELS[name], settings)
    except Exception as error:
        return f"{name}: {type(error).__name__}: {error}"


def note(outcome: Score | str) -> str:
    return f": {'over ' * outcome.stopped}{outcome.ratio:.2f}" if isinstance(outcome, Score) else ": FAILED"


def print_loops(name: str, bus: str) -> None:
    print(name)
    for loop in build(KERNELS[name], bus).report.loops:
        place = f"{Path(loop.span.file).name}:{loop.span.line}"
        print(f"  {place}: II {loop.ii}, depth {loop.depth}{f'; {loop.cause}' if loop.cause else ''}")


def main(arguments=None) -> int:
    options = parse(arguments)
    if options.loops:
        for name in options.kernels:
            print_loops(name, options.bus)
        return 0
    settings = Settings(options.bus, None if options.docs else options.cap or CAP, options.area, options.output)
    outcomes = run_all({name: partial(attempt, name, settings) for name in options.kernels}, options.jobs, note)
    scores = [outcome for outcome in outcomes if isinstance(outcome, Score)]
    problems = [outcome for outcome in outcomes if isinstance(outcome, str)]
    arrays = [each for each in scores if each.name in ARRAY_FORMS]
    scores = [each for each in scores if each.name in ALGORITHMS]
    if arrays:
        print(tables.arrays_table(arrays, scores), end="\n\n")
    if scores:
        print(tables.scores_table(scores), tables.summary_table(scores), sep="\n\n")
    if options.docs and not problems:
        sections = {
            "suites-summary": tables.summary_table(scores),
            "suites": tables.scores_table(scores),
            "suites-reasons": tables.reasons_table(scores),
            "suites-arrays": tables.arrays_table(arrays, scores),
        }
        update_page(ROOT / "docs" / "performance.md", sections)
        problems = [
            f"{each.name} needs a line in reasons.py" for each in tables.slow(scores) if each.name not in REASONS
        ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
