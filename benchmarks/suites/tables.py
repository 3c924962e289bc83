"""The scores as Markdown."""

from collections.abc import Sequence

from benchmarks.markdown import table
from benchmarks.suites import SUITES
from benchmarks.suites.reasons import REASONS
from benchmarks.suites.score import Score, mean_ratio

SLOW = 2  # times the limit, above which a kernel needs a reason
_SUITE_OF = {algorithm.name: suite for suite, algorithms in SUITES.items() for algorithm in algorithms}
_AREA = {"LUTs": "luts", "Flip-flops": "flip_flops", "Block RAMs": "block_rams", "DSPs": "dsps"}


def slow(scores: Sequence[Score]) -> list[Score]:
    """The slowest first."""
    return sorted((score for score in scores if score.ratio > SLOW), key=lambda score: -score.ratio)


def _over(*scores: Score) -> str:
    return "> " * any(score.stopped for score in scores)


def scores_table(scores: Sequence[Score]) -> str:
    area = _AREA if all(score.area for score in scores) else {}
    rows = [
        [
            score.name,
            _SUITE_OF[score.name],
            f"{_over(score)}{score.cycles:,}",
            f"{score.limit:,}",
            f"{_over(score)}{score.ratio:.2f}",
            *(f"{getattr(score.area, key):,}" for key in area.values()),
        ]
        for score in scores
    ]
    return table(["Kernel", "Suite", "Cycles", "Limit", "Cycles / limit", *area], rows, labels=2)


def arrays_table(scores: Sequence[Score], loop_scores: Sequence[Score]) -> str:
    """Each beside its loop form, if all of those were run too."""
    by_name = {f"{each.name}_np": each for each in loop_scores}
    forms = {"Cycles / limit": scores}
    if all(each.name in by_name for each in scores):
        forms["As loops"] = [by_name[each.name] for each in scores]
    rows = [
        [own[0].name, f"{_over(own[0])}{own[0].cycles:,}", *(f"{_over(each)}{each.ratio:.2f}" for each in own)]
        for own in zip(*forms.values(), strict=True)
    ]
    rows.append(["Geometric mean", "", *(f"{_over(*each)}{mean_ratio(each):.2f}" for each in forms.values())])
    return table(["Kernel", "Cycles", *forms], rows, labels=1)


def summary_table(scores: Sequence[Score]) -> str:
    groups = {suite: [score for score in scores if _SUITE_OF[score.name] == suite] for suite in SUITES}
    rows = [
        [
            title,
            str(len(group)),
            f"{_over(*group)}{mean_ratio(group):.2f}",
            f"{_over(*group)}{max(score.ratio for score in group):.2f}",
            str(len(slow(group))),
        ]
        for title, group in (groups | {"Both": scores} if all(groups.values()) else groups).items()
        if group
    ]
    return table(["Suite", "Kernels", "Geometric mean", "Worst", f"Above {SLOW}"], rows, labels=1)


def reasons_table(scores: Sequence[Score]) -> str:
    rows = [[f"`{score.name}`", f"{score.ratio:.1f}", REASONS.get(score.name, "")] for score in slow(scores)]
    return "\n".join(["| Kernel | Cycles / limit | Why |", "|---|--:|---|", *(f"| {' | '.join(r)} |" for r in rows)])
