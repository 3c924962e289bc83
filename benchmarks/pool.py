"""Spreads measurements over the cores."""

import argparse
import multiprocessing
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import TypeVar

from rich.console import Console

T = TypeVar("T")


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    def positive(text: str) -> int:
        if int(text) < 1:
            raise ValueError(text)
        return int(text)

    cores = len(os.sched_getaffinity(0))
    parser.add_argument("-j", "--jobs", type=positive, default=cores, help="designs at a time (default: every core)")


def run_all(tasks: Mapping[str, Callable[[], T]], jobs: int, note: Callable[[T], str] = lambda _: "") -> list[T]:
    """The results in the tasks' order. If one fails, the others still finish and keep their figures.

    Each is logged as it ends, with the `note` on its result.
    """
    log = Console(stderr=True, log_path=False, markup=False).log
    # Tasks may be a package's `__main__`'s own functions, which only a forked worker can find.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        titles = {pool.submit(task): title for title, task in tasks.items()}
        try:
            for done, future in enumerate(as_completed(titles), 1):
                remark = ": FAILED" if future.exception() else note(future.result())
                log(f"{done}/{len(titles)} {titles[future]}{remark}")
        finally:
            pool.shutdown(cancel_futures=True)
    return [future.result() for future in titles]
