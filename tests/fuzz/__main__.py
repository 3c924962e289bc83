"""Compares random kernels with CPython at every stage of the compiler."""

import argparse
import collections
import itertools
import sys
import tempfile
from pathlib import Path

from tests.fuzz.generator import generate
from tests.fuzz.harness import STAGES, check, random_options
from tests.fuzz.reducer import reduce


def seed_range(text):
    first, *rest = map(int, text.split(":"))
    return range(first, *rest or [first + 1])


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seeds", type=seed_range, default="0:200", help="SEED or FIRST:END[:STEP] (default: 0:200)")
    parser.add_argument("--until", choices=STAGES, default="plan", help="the last stage to check (default: plan)")
    parser.add_argument("--rtl", dest="until", action="store_const", const="rtl", help="short for --until rtl")
    parser.add_argument("--file", type=Path, help="check this file, with the options that each seed picks")
    parser.add_argument("--out", type=Path, default="build/fuzz", help="where failures go (default: build/fuzz)")
    parser.add_argument("--reduce", type=float, default=30, metavar="SECONDS", help="to shrink a failure (default: 30)")
    parser.add_argument("--each", type=int, default=1, metavar="N", help="failures of one cause to shrink (default: 1)")
    return parser.parse_args()


def main():
    options = parse_arguments()
    verdicts, seeds_by_outcome = collections.Counter(), collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        serials = itertools.count()  # Python caches source lines by file name, so no name is used twice

        def check_source(source, seed, last_stage):
            path = Path(folder, f"kernel_{next(serials)}.py")
            path.write_text(source)
            return check(path, seed, last_stage)

        def keep(source, seed, outcome):
            def still_fails(candidate):
                now = check_source(candidate, seed, outcome.stage)
                return (now.verdict, now.stage, now.cause) == (outcome.verdict, outcome.stage, outcome.cause)

            path = options.out / f"seed_{seed}_reduced.py"
            path.write_text(reduce(source, still_fails, options.reduce))
            print(path, random_options(seed), check(path, seed, outcome.stage).detail, sep="\n", flush=True)

        for seed in options.seeds:
            source = options.file.read_text() if options.file else generate(seed)
            outcome = check_source(source, seed, options.until)
            verdicts[outcome.verdict] += 1
            (alike := seeds_by_outcome[outcome.verdict, outcome.stage, outcome.cause]).append(seed)
            if outcome.verdict == "failed":
                print(f"seed {seed} fails at {outcome.stage}: {outcome.cause}", flush=True)
                options.out.mkdir(parents=True, exist_ok=True)
                (options.out / f"seed_{seed}.py").write_text(source)
            if len(alike) <= options.each and (outcome.verdict == "failed" or (options.file and outcome.detail)):
                keep(source, seed, outcome)

    for (verdict, stage, cause), seeds in sorted(seeds_by_outcome.items()):
        if cause:
            print(f"{len(seeds):6} {verdict} at {stage}: {cause} (seeds {' '.join(map(str, seeds[:6]))})")
    print(
        f"{len(options.seeds)} kernels:", ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    )
    return int(verdicts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
