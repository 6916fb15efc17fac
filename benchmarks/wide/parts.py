"""The benchmark's tables, a line of Markdown at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from benchmarks.speed.report import format_table_line, mark_if_missed
from benchmarks.speed.workloads import WORKLOADS
from benchmarks.wide.cases import GROWTH, METRICS, REAL, SHAPES, Case, scale_case_tenfold
from benchmarks.wide.commands import COMMANDS
from benchmarks.wide.features import CLASSES, FEATURES, NUMBERS
from benchmarks.wide.runner import Runner

GRID_GOAL = 2
SINGLE_GOAL = 1 / 1.2
# A single candidate's time is not compared with its goal below this.
MIN_COMPARED_SECONDS = 0.1
THREADS_GOAL = 1.7
DISAGREES = "disagrees"


def format_heading(*columns: str) -> Iterator[str]:
    yield format_table_line(columns)
    yield format_table_line(("---",) * len(columns))


def format_ratio(seconds: float, peer: float, is_grid: bool) -> str:
    ratio = peer / seconds
    passes = ratio >= GRID_GOAL if is_grid else ratio >= SINGLE_GOAL or seconds < MIN_COMPARED_SECONDS
    decimals = 2 if ratio < 1 else 1 if ratio < 20 else 0
    return mark_if_missed(f"{ratio:,.{decimals}f}×", passes)


def format_agreement(disagreement: tuple[float, float] | None) -> str:
    if disagreement is None:
        return "too few rows"
    difference, tolerance = disagreement
    return f"{difference:.0e}" if difference <= tolerance else f"**{difference:.0e}: {DISAGREES}**"


def compare_with_peers(cases: Iterable[Case], runner: Runner, pattern: str) -> Iterator[str]:
    yield from format_heading(
        *("Table", "Model", "With", "Program, s", "Peak MB", "Peer", "Peer, s"),
        *("Ratio", "In Python", "Scores differ by"),
    )
    for case in (runner.shrink_case(case) for case in cases if re.search(pattern, case.name)):
        runs = runner.run_compare(case), runner.run_in_python(case)
        peer = runner.run_peer(case, runs[0])
        yield format_table_line(
            (
                *(str(case.shape), f"`{case.model}`", case.details),
                *(f"{runs[0].seconds:.3g}", f"{runs[0].megabytes:.0f}"),
                *(peer.name.replace("*", r"\*"), f"{peer.seconds:.3g}"),
                *(format_ratio(run.seconds, peer.seconds, len(run.candidates) > 1) for run in runs),
                format_agreement(runner.compute_disagreement(case, runs)),
            )
        )


def measure_commands(runner: Runner, pattern: str) -> Iterator[str]:
    yield from format_heading("Command", "Model", "Peer", "Program, s", "Ratio", "Python, s", "Ratio")
    for command in COMMANDS:
        if not re.search(pattern, command.name):
            continue
        runs = runner.run_command(command)
        name, *peer = ("none", 0.0, 0.0) if command.name == "check" else runner.run_command_peer(command)
        fields = [f"`{command.name}`", f"`{command.model}`" if command.model else "", name]
        for run, seconds in zip(runs, peer, strict=True):
            fields += [
                f"{run.seconds:.3g}",
                format_ratio(run.seconds, seconds, command.is_grid) if seconds else "",
            ]
        yield format_table_line(tuple(fields))


def measure_scaling(runner: Runner, pattern: str) -> Iterator[str]:
    dimensions = ("rows", "columns", "folds", "candidates")
    yield from format_heading(
        "Model", "Table", "Seconds; peak MB", *(f"10 × {dimension}" for dimension in dimensions)
    )
    for full_size_case, finer_grid in GROWTH:
        if not re.search(pattern, full_size_case.name):
            continue
        case = runner.shrink_case(full_size_case)
        base = runner.run_compare(case)
        larger = map(runner.run_compare, (*scale_case_tenfold(case), replace(case, model=finer_grid)))
        fields = (f"{run.seconds / base.seconds:.1f}×; {run.megabytes:.0f}" for run in larger)
        yield format_table_line(
            (f"`{case.model}`", str(case.shape), f"{base.seconds:.3g}; {base.megabytes:.0f}", *fields)
        )


def measure_features(runner: Runner, pattern: str) -> Iterator[str]:
    yield from format_heading(
        "Feature", "Model", "Table", "Program, s", "10 × rows", "Python, s", "10 × rows"
    )
    for feature in FEATURES:
        if not re.search(pattern, feature.name):
            continue
        shape = feature.shape.shrink(runner.shrink)
        small, large = (
            runner.run_feature(replace(feature, shape=replace(shape, row_count=factor * shape.row_count)))
            for factor in (1, 10)
        )
        fields = [feature.name, f"`{feature.model}`", str(shape)]
        for base, run in zip(small, large, strict=True):
            fields += (
                [f"{base.seconds:.3g}", f"{run.seconds / base.seconds:.1f}×"] if base and run else ["", ""]
            )
        yield format_table_line(tuple(fields))


def measure_latency(runner: Runner, pattern: str) -> Iterator[str]:
    yield from format_heading("Model", "Input", "Rows", "scikit-learn, µs", "`Model`", "Auto estimator")
    shapes = {"ridge": NUMBERS, "logistic": CLASSES}
    for (name, shape), container, row_count in product(shapes.items(), ("array", "frame"), (1, 100)):
        if not re.search(pattern, f"predict-{name}"):
            continue
        table = runner.ensure_table(shape.shrink(runner.shrink))
        *own, peer = runner.python.call("wide.python_api.time_predictions", table, container, row_count)
        ratios = (f"{peer / seconds:.1f}×" for seconds in own)
        yield format_table_line((f"`{name}`", container, str(row_count), f"{1e6 * peer:.0f}", *ratios))


def measure_threads(runner: Runner, pattern: str) -> Iterator[str]:
    yield from format_heading("Workload", "One thread, s", "Two threads, s", "Ratio")
    for full_size in WORKLOADS:
        if (
            full_size.command != "compare"
            or full_size.timer != "validate"
            or not re.search(pattern, full_size.name)
        ):
            continue
        workload = replace(full_size, table=full_size.table.shrink(runner.shrink))
        path = workload.table.get_path(runner.tables)
        if not path.exists():
            runner.peers.call("speed.tables.write_table", workload.table, path)
        arguments = workload.get_arguments(runner.tables)
        one, two = (runner.run([*arguments, "--threads", count]).seconds for count in "12")
        ratio = mark_if_missed(f"{one / two:.2f}×", one / two >= THREADS_GOAL)
        yield format_table_line((f"`{workload.name}`", f"{one:.3g}", f"{two:.3g}", ratio))


PARTS: dict[str, Callable[[Runner, str], Iterator[str]]] = {
    "shapes": partial(compare_with_peers, SHAPES),
    "real": partial(compare_with_peers, REAL),
    "metrics": partial(compare_with_peers, METRICS),
    "commands": measure_commands,
    "latency": measure_latency,
    "features": measure_features,
    "growth": measure_scaling,
    "threads": measure_threads,
}
