"""The results as Markdown tables and as a plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.closure import Closure
from benchmarks.markdown import table
from benchmarks.measure import Compilation, Result
from benchmarks.on_dram import OnDram

_COLOURS = {"ipgen": "#1f6fb2", "Veriloggen": "#d9822b", "RTL by hand": "#7a7f87"}


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def _on_dram(result: Result, runs: Mapping[str, OnDram]) -> list[str]:
    if (result.maker, result.bus) != ("ipgen", "axi4"):
        return ["", ""]
    run = runs[result.name]
    return [f"{run.cycles / result.limit:.2f}", f"{run.cycles / run.words:.2f}"]


def results_table(results: Sequence[Result], on_dram: Mapping[str, OnDram]) -> str:
    head = [
        "Kernel",
        "Made with",
        "Bus",
        "Cycles / limit",
        "On DRAM / limit",
        "On DRAM / word",
        "LUTs",
        "Block RAMs",
        "DSPs",
        "MHz",
        "Run (µs)",
        "LUTs x ms",
        "Compile (s)",
    ]
    rows = [
        [
            result.name,
            result.maker,
            result.bus,
            _figure(result.cycles and result.cycles / result.limit, ".3f"),
            *_on_dram(result, on_dram),
            *(_figure(getattr(result.synthesis, key, None), ",.0f") for key in ("luts", "block_rams", "dsps", "mhz")),
            _figure(result.microseconds, ".0f"),
            _figure(result.lut_milliseconds, ",.0f"),
            _figure(result.compilation.cpu_seconds, ".1f"),
        ]
        for result in results
    ]
    return table(head, rows, labels=3)


def datapaths_table(results: Sequence[Result]) -> str:
    head = ["Design", "Made with", "Cycles an item", "LUTs", "Flip-flops", "DSPs", "MHz", "Run (µs)", "LUTs x ms"]
    rows = [
        [
            result.name,
            result.maker,
            _figure(result.cycles and result.cycles / result.limit, ".2f"),
            *(_figure(getattr(result.synthesis, key, None), ",.0f") for key in ("luts", "flip_flops", "dsps", "mhz")),
            _figure(result.microseconds, ".1f"),
            _figure(result.lut_milliseconds, ",.1f"),
        ]
        for result in results
    ]
    return table(head, rows, labels=2)


def closure_table(closures: Sequence[Closure]) -> str:
    head = ["Kernel", "Built for (MHz)", "II", "LUTs", "Flip-flops", "Routed (MHz)", "Share", "LUT levels, 7 series"]
    rows = [
        [
            each.name,
            str(each.clock_mhz),
            str(each.ii),
            *(_figure(value, ",.0f") for value in (each.ecp5.luts, each.ecp5.flip_flops, each.ecp5.mhz)),
            _figure(each.ecp5.mhz and each.ecp5.mhz / each.clock_mhz, ".0%"),
            _figure(each.series7.lut_levels, "d"),
        ]
        for each in closures
    ]
    return table(head, rows, labels=1)


def growth_table(growth: dict[int, Compilation]) -> str:
    rows = [[f"{rounds:,}", f"{run.cpu_seconds:.1f}", f"{run.peak_megabytes:.0f}"] for rounds, run in growth.items()]
    return table(["Unrolled rounds", "Compile (s)", "Peak memory (MB)"], rows, labels=0)


def plot(results: Sequence[Result], path: Path) -> None:
    shown = [result for result in results if result.cycles and result.synthesis]
    panels = {
        "Cycles over the limit, ideal memory (less is better)": [result.cycles / result.limit for result in shown],
        "LUTs (less is better)": [result.synthesis.luts for result in shown],
        "MHz after routing (more is better)": [result.synthesis.mhz or 0 for result in shown],
    }
    labels = [result.name if result.maker == "ipgen" else f"in {result.maker}" for result in shown]
    figure = Figure(figsize=(11, 0.9 + 0.25 * len(shown)), layout="constrained")
    for axes, (title, values), form in zip(
        figure.subplots(1, 3, sharey=True), panels.items(), ("{:.2f}", "{:,.0f}", "{:.0f}"), strict=True
    ):
        bars = axes.barh(range(len(shown)), values, color=[_COLOURS[result.maker] for result in shown])
        axes.bar_label(bars, fmt=form, padding=3, fontsize=8)
        axes.set_title(title, fontsize=10, loc="left")
        axes.set(yticks=range(len(shown)), yticklabels=labels, ylim=(len(shown) - 0.4, -0.6), xticks=[])
        axes.margins(x=0.15)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    with rc_context({"svg.hashsalt": "ipgen", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
