"""Measurements as Markdown."""

import os
import platform
import subprocess
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed.measure import Measurement
from benchmarks.speed.messages import PeerTask
from benchmarks.speed.worker import get_interpreter

COLUMNS = ("Workload", "foldwise, s", "Peer", "Peer, s", "Ratio", "Target", "Scores differ by", "Peak MB")


def format_table_line(fields: tuple[str, ...]) -> str:
    return "| " + " | ".join(fields) + " |"


def format_header() -> str:
    return format_table_line(COLUMNS) + "\n" + format_table_line(("---",) * len(COLUMNS))


def mark_if_missed(text: str, passes: bool) -> str:
    return text if passes else f"**{text}: missed**"


def format_comparison(measurement: Measurement, task: PeerTask) -> tuple[str, ...]:
    workload, peer = measurement.workload, measurement.peers[task]
    name, target = workload.peer, workload.target
    if task == "specialist" and workload.specialist:
        name, target = workload.specialist.name, workload.specialist.target
    ratio = peer.seconds / measurement.seconds
    checked = f"{max(measurement.differences):.0e} (limit {workload.tolerance:.2g})"
    return (
        name + (f", extrapolated from {peer.timed_subset}" if peer.timed_subset else ""),
        f"{peer.seconds:.3g}",
        f"{ratio:.1f}×",
        mark_if_missed(f"{target:g}×", ratio >= target),
        mark_if_missed(checked, measurement.agrees),
    )


def format_rows(measurement: Measurement) -> str:
    """One row for each peer."""
    workload = measurement.workload
    comparisons = [format_comparison(measurement, task) for task in measurement.peers] or [("",) * 5]
    max_megabytes = workload.max_megabytes
    memory = mark_if_missed(
        f"{measurement.megabytes:.0f} (limit {max_megabytes:.0f})", measurement.megabytes <= max_megabytes
    )
    return "\n".join(
        format_table_line((f"`{workload.name}`", f"{measurement.seconds:.3g}", *comparison, memory))
        for comparison in comparisons
    )


def describe_hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    flags = {flag for line in lines if line.startswith("flags") for flag in line.split()}
    vectors = " with AVX-512" if "avx512f" in flags else " with AVX2" if "avx2" in flags else ""
    return f"{len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}{vectors}"


def format_peer_versions(measurements: list[Measurement]) -> str:
    versions = [f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "lightgbm", "pyarrow")]
    for name in sorted(
        {item.workload.peer for item in measurements if "peer" in item.peers} & {"glmnet", "rpart"}
    ):
        command = ["Rscript", "-e", f'cat(format(packageVersion("{name}")))']
        versions.append(f"{name} {subprocess.check_output(command, text=True)}")
    for item in measurements:
        if "specialist" in item.peers and (specialist := item.workload.specialist):
            code = f"from importlib.metadata import version; print(version({specialist.name!r}), end='')"
            command = [str(get_interpreter(specialist)), "-c", code]
            versions.append(f"{specialist.name} {subprocess.check_output(command, text=True)}")
    return ", ".join(dict.fromkeys(versions))
