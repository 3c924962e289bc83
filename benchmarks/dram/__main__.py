"""Run one IP on LiteDRAM and on ipgen's model of it, and compare their cycles."""

import argparse
import sys
from dataclasses import astuple, dataclass
from pathlib import Path

import ipgen.litex  # first, as its error names the extra that is missing
from benchmarks.dram import on_litedram, on_model
from benchmarks.dram.cases import CASES, MEMORIES, SET_UP, Case
from benchmarks.dram.kernels import KERNELS
from benchmarks.markdown import table, update_page
from benchmarks.records import kept

ROOT = Path(__file__).parents[2]
TOLERANCE = 0.15


@dataclass(frozen=True)
class Comparison:
    words: int
    real: int
    model: int

    @property
    def error(self) -> float:
        return self.model / self.real - 1


def compare(board: str, output: Path) -> list[Comparison]:
    """One for each case."""
    memory = MEMORIES[board]
    ip = ipgen.build(*KERNELS, name="probe", board=board, clock_mhz=memory.clock_mhz)
    launches = [*SET_UP, *(launch for case in CASES for launch in (case.launch, case.check) if launch)]
    model = on_model.run(ip, launches, simulator="verilator")
    real = _kept_run(ip, memory, launches, output / board)
    found = {}
    for launch, expected, seen in zip(launches, model, real, strict=True):
        if seen.result != expected.result:
            sys.exit(f"{memory.title}: {_words_for(launch)} gives {seen.result} on LiteDRAM, not {expected.result}")
        found[id(launch)] = Comparison(expected.words, seen.cycles, expected.cycles)
    return [found[id(case.launch)] for case in CASES]


def _words_for(launch) -> str:
    return f"{launch.kernel.__name__}({launch.arguments})"


def _kept_run(ip, memory, launches, folder):
    """A run on LiteDRAM is kept for as long as the IP, the launches and the SoC stay the same."""
    sources = [*Path(ipgen.litex.__file__).parent.glob("*.py"), ROOT / "soc/simulated.py"]
    sources.append(Path(on_litedram.__file__))
    parts = [ip._verilog, repr(memory), *map(_words_for, launches), *(path.read_text() for path in sorted(sources))]

    def run():
        return [astuple(outcome) for outcome in on_litedram.run(ip, memory, launches, folder)]

    return [on_model.Outcome(*each) for each in kept(folder / "outcomes.json", map(str.encode, parts), run)]


def cases_table(results: dict[str, list[Comparison]], *, held_out: bool) -> str:
    head = ["Pattern", "Kernel"]
    for board in results:
        head += [MEMORIES[board].title, "/ word", "Model"]
    rows = []
    for case, *found in zip(CASES, *results.values(), strict=True):
        if case.held_out == held_out:
            figures = ((f"{each.real:,}", f"{each.real / each.words:.2f}", f"{each.error:+.1%}") for each in found)
            rows.append([case.pattern, case.name, *(figure for three in figures for figure in three)])
    return table(head, rows, labels=2)


def listing(board: str, comparisons: list[Comparison]) -> str:
    def row(case: Case, each: Comparison) -> list[str]:
        counts = (f"{count:,}" for count in astuple(each))
        return [case.pattern, case.name, "held out" * case.held_out, *counts, f"{each.error:+.1%}"]

    head = [MEMORIES[board].title, "Kernel", "", "Words", "LiteDRAM", "Model", "Error"]
    return table(head, map(row, CASES, comparisons), labels=3)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dram", description=__doc__)
    parser.add_argument("boards", nargs="*", help=f"some of: {', '.join(MEMORIES)} (default: all)")
    parser.add_argument("--docs", action="store_true", help="write the tables into docs/performance.md")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "build/dram", help="for the SoCs and their results")
    options = parser.parse_args()
    if unknown := set(options.boards) - set(MEMORIES):
        parser.error(f"no such board: {', '.join(sorted(unknown))}")
    if options.docs and options.boards:
        parser.error("--docs needs a whole run")

    results = {}
    for board in options.boards or MEMORIES:
        results[board] = compare(board, options.output.absolute())
        print(listing(board, results[board]), end="\n\n", flush=True)
    if options.docs:
        tables = {name: cases_table(results, held_out=name == "dram-held-out") for name in ("dram", "dram-held-out")}
        update_page(ROOT / "docs/performance.md", tables)
    worst = max(abs(each.error) for comparisons in results.values() for each in comparisons)
    print(f"The model is within {worst:.1%} of LiteDRAM, and must be within {TOLERANCE:.0%}.")
    return int(worst > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
