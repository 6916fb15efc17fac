"""Times foldwise on many shapes, through the program and Python, and prints Markdown tables.

shapes, real, metrics and commands: beside the fastest packaged peer. latency: predicting a few rows in
Python. features: text, lags and the like, and with ten times the rows. growth: with ten times the rows,
columns, folds or candidates. threads: on two threads against one. Exits with status 1 if a score disagrees
with its reference.
"""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.speed import report
from benchmarks.speed.worker import ROOT
from benchmarks.wide.parts import DISAGREES, PARTS
from benchmarks.wide.runner import Runner
from benchmarks.wide.worker import Worker


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="repeatable (default: all)")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the cases whose names match")
    parser.add_argument("--real", type=Path, metavar="DIRECTORY", help="where the public tables are")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="make the tables N times smaller")
    parser.add_argument("--tables", type=Path, default=ROOT / "build" / "tables", help="where to cache them")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "bin" / "foldwise")
    options = parser.parse_args()
    options.part = options.part or [part for part in PARTS if part != "real" or options.real]
    if "real" in options.part and not options.real:
        parser.error("--part real needs --real DIRECTORY.")
    if options.shrink < 1:
        parser.error("--shrink takes a whole number from 1.")
    if not options.program.exists():
        parser.error(f"{options.program} does not exist. Run scripts/build first.")
    return options


def main() -> int:
    options = parse_options()
    agrees = True
    with (
        closing(Worker(for_peers=True)) as peers,
        closing(Worker(for_peers=False)) as python,
        tempfile.TemporaryDirectory() as scratch,
    ):
        directories = (options.tables.resolve(), options.real, Path(scratch))
        runner = Runner(options.program, *directories, options.shrink, peers, python)
        for part in options.part:
            print(f"## {part}")
            for line in PARTS[part](runner, options.only):
                agrees &= DISAGREES not in line
                print(line, flush=True)
            print()
    print("\\* Timed on a share of the splits or the grid, and scaled up.")
    print(f"On {report.describe_hardware()}. Peers: {report.format_peer_versions([])}.")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
