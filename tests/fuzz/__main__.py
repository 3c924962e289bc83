"""Compares random kernels with CPython at every stage of the compiler."""

import argparse
import collections
import gc
import itertools
import linecache
import os
import sys
import tempfile
import time
from pathlib import Path

from tests.fuzz.generator import FAMILIES, generate
from tests.fuzz.harness import STAGES, check, random_options
from tests.fuzz.journal import Journal
from tests.fuzz.reducer import reduce

PROGRESS_SECONDS = 30


def seed_range(text):
    first, *rest = map(int, text.split(":"))
    return range(first, *rest or [first + 1])


def parse_arguments(arguments):
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seeds", type=seed_range, default="0:200", help="SEED or FIRST:END[:STEP] (default: 0:200)")
    parser.add_argument("--until", choices=STAGES, default="plan", help="the last stage to check (default: plan)")
    parser.add_argument("--rtl", dest="until", action="store_const", const="rtl", help="short for --until rtl")
    parser.add_argument("--family", choices=FAMILIES, help="write only such kernels (default: the seed picks)")
    parser.add_argument("--file", type=Path, help="check this file, with the options that each seed picks")
    parser.add_argument("--out", type=Path, default="build/fuzz", help="where failures go (default: build/fuzz)")
    parser.add_argument("--reduce", type=float, default=30, metavar="SECONDS", help="to shrink a failure (default: 30)")
    parser.add_argument("--each", type=int, default=1, metavar="N", help="failures of one cause to shrink (default: 1)")
    parser.add_argument("--journal", type=Path, help="record each seed here, and skip those that it has as sound")
    return parser.parse_args(arguments)


def cpu_seconds():
    return sum(os.times()[:4])


class Run:
    def __init__(self, options, folder):
        self.options = options
        self.folder = folder
        self.serials = itertools.count()  # Python caches source lines by file name, so no name is used twice
        self.seen = collections.Counter()

    def check(self, source, seed, last_stage):
        path = Path(self.folder, f"kernel_{next(self.serials)}.py")
        path.write_text(source)
        outcome = check(path, seed, last_stage)
        path.unlink()
        linecache.cache.pop(str(path), None)
        return outcome

    def seed(self, seed, journal):
        options, started = self.options, cpu_seconds()
        source = options.file.read_text() if options.file else generate(seed, options.family)
        outcome = self.check(source, seed, options.until)
        journal.add(seed, outcome, cpu_seconds() - started)
        if outcome.verdict == "failed":
            print(f"seed {seed} fails at {outcome.stage}: {outcome.cause}", flush=True)
            self.save(f"seed_{seed}.py", source)
        self.seen[gist(outcome)] += 1
        if self.seen[gist(outcome)] <= options.each and (
            outcome.verdict == "failed" or (options.file and outcome.cause)
        ):
            self.shrink(source, seed, outcome)

    def shrink(self, source, seed, outcome):
        def still_fails(candidate):
            return gist(self.check(candidate, seed, outcome.stage)) == gist(outcome)

        path = self.save(f"seed_{seed}_reduced.py", reduce(source, still_fails, self.options.reduce))
        print(path, random_options(seed), check(path, seed, outcome.stage).detail, sep="\n", flush=True)

    def save(self, name, source):
        self.options.out.mkdir(parents=True, exist_ok=True)
        (self.options.out / name).write_text(source)
        return self.options.out / name


def gist(outcome):
    return outcome.verdict, outcome.stage, outcome.cause


def main(arguments=None):
    options = parse_arguments(arguments)
    journal = Journal(options.journal, options.seeds, options.until)
    reported, interrupted = time.monotonic(), False
    with tempfile.TemporaryDirectory() as folder:
        run = Run(options, folder)
        try:
            for seed in journal.pending():
                run.seed(seed, journal)
                if time.monotonic() - reported > PROGRESS_SECONDS:
                    reported = time.monotonic()
                    print(f"seed {seed}: {journal.totals()}", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            interrupted = True
    journal.reload()
    print(*journal.causes(), journal.totals(), sep="\n")
    return 130 if interrupted else int(journal.verdicts()["failed"] > 0)


if __name__ == "__main__":
    # A kernel's IR lives as long as its trial, so collections that come sooner than that find little.
    gc.freeze()
    gc.set_threshold(500_000)
    sys.exit(main())
