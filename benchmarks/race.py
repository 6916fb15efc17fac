"""Does `--search race` select as well as the full grid, and how much time does it save?"""

import sys
from typing import Any

from benchmarks.real_tables import parse_table_arguments, run_foldwise_json

# Grids whose candidates share little work, which is where a race can save any.
MODELS = {
    "svm": "svm",
    "boosting": "boosting:max_iter=50,100:learning_rate=0.03,0.1,0.3:max_leaf_nodes=4,12,31",
}
# Above this size in bytes, the SVM's whole grid takes minutes.
MAX_BYTES_FOR_SVM = 100_000


def compute_standardized_gap(grid: dict[str, Any], race: dict[str, Any]) -> float:
    """The score gap between the race's and the full grid's selections, in standard errors."""
    candidates = grid["models"][0]["candidates"]
    selected = next(candidate for candidate in candidates if candidate["params"] == race["winner"]["params"])
    gap = abs(selected["score"] - grid["winner"]["score"])
    return float(gap / grid["one_se"]["standard_error"]) if gap else 0.0


def main() -> int:
    print("| Table | Model | Grid, s | Race, s | Saved | The race's pick |\n|---|---|--:|--:|--:|---|")
    all_tied = True
    for table in parse_table_arguments(__doc__):
        name = "svm" if table.path.stat().st_size < MAX_BYTES_FOR_SVM else "boosting"
        arguments = ["compare", *table.get_arguments(), "--model", MODELS[name], "--no-checks"]
        grid, race = run_foldwise_json(*arguments), run_foldwise_json(*arguments, "--search", "race")
        standardized_gap = compute_standardized_gap(grid, race)
        all_tied &= standardized_gap <= 1
        grid_seconds, race_seconds = grid["seconds"]["validate"], race["seconds"]["validate"]
        selection = (
            "the same"
            if race["winner"]["params"] == grid["winner"]["params"]
            else f"{standardized_gap:.2f} s.e. behind"
        )
        print(
            f"| {table.path.name} | {name} | {grid_seconds:.2f} | {race_seconds:.2f} |"
            f" {1 - race_seconds / grid_seconds:.0%} | {selection} |",
            flush=True,
        )
    return 0 if all_tied else 1


if __name__ == "__main__":
    sys.exit(main())
