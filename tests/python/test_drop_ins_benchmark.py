"""The drop-ins' benchmark, on small tables. Its times are not checked."""

from conftest import run_benchmark


def test_the_benchmark_prints_each_calls_route_and_score_difference():
    process = run_benchmark("drop_ins", "linear", "pca-ridge", "--rows", 60, "--sample", 2, "--jobs", 1)
    assert process.returncode == 0, process.stderr
    *calls, mean = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in process.stdout.splitlines()[2:]
    )
    assert [(cells[0], cells[5]) for cells in calls] == [("linear", "1 of 1"), ("pca-ridge", "8 of 8")]
    assert all(float(cells[6]) < 1e-8 for cells in calls)
    assert mean[0] == "Geometric mean"
