"""Times foldwise beside the fastest packaged peers, and prints a Markdown table.

Exits with status 1 if any score disagrees with its reference.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.speed import report
from benchmarks.speed.measure import measure_workload
from benchmarks.speed.messages import PeerTask
from benchmarks.speed.worker import ROOT, get_interpreter
from benchmarks.speed.workloads import WORKLOADS, Workload

BY_NAME = {workload.name: workload for workload in WORKLOADS}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(BY_NAME)} (default: all)")
    parser.add_argument("--no-peers", action="store_true", help="time foldwise alone, and check no scores")
    parser.add_argument("--fastest", action="store_true", help="omit a peer that has a faster specialist")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="take the best of N runs")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="make the tables N times smaller")
    parser.add_argument("--tables", type=Path, default=ROOT / "build" / "tables", help="where to cache them")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "bin" / "foldwise")
    options = parser.parse_args()
    for name in options.workloads:
        if name not in BY_NAME:
            parser.error(f'there is no workload "{name}". Choose from {", ".join(BY_NAME)}.')
    if min(options.repeats, options.shrink) < 1:
        parser.error("--repeats and --shrink take a whole number from 1.")
    if not options.program.exists():
        parser.error(f"{options.program} does not exist. Run scripts/build first.")
    for workload in map(BY_NAME.__getitem__, () if options.no_peers else options.workloads or BY_NAME):
        if workload.specialist and not get_interpreter(workload.specialist).exists():
            parser.error(f"{workload.specialist.name} is not installed. Run scripts/benchmark instead.")
    return options


def list_peer_tasks(workload: Workload, options: argparse.Namespace) -> list[PeerTask]:
    if options.no_peers:
        return []
    if workload.specialist is None:
        return ["peer"]
    return ["specialist"] if options.fastest else ["peer", "specialist"]


def main() -> int:
    options = parse_options()
    print(report.format_header(), flush=True)
    measurements = []
    for name in options.workloads or BY_NAME:
        workload = replace(BY_NAME[name], table=BY_NAME[name].table.shrink(options.shrink))
        tasks = list_peer_tasks(workload, options)
        measurements.append(
            measure_workload(workload, options.program, options.tables.resolve(), options.repeats, tasks)
        )
        print(report.format_rows(measurements[-1]), flush=True)

    print(f"\nBest of up to {options.repeats} runs on {report.describe_hardware()}.")
    if options.shrink > 1:
        print(f"The tables were {options.shrink} times smaller than those that the targets are for.")
    if not options.no_peers:
        print(f"Peers: {report.format_peer_versions(measurements)}.")
    return 0 if all(measurement.agrees for measurement in measurements) else 1


if __name__ == "__main__":
    sys.exit(main())
