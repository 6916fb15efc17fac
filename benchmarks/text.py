"""A grid of 20 penalties for logistic regression on text, against scikit-learn's pipeline on every core.

    .venv/bin/python -m benchmarks.text [--rows N] [--folds N] [--repeats N]

The peer is GridSearchCV of a default TfidfVectorizer and LogisticRegression. `text` is the program, which
also has word pairs; its scores are checked against a tightly converged fit on the same terms. `text-drop-in`
is the same call with foldwise's GridSearchCV, checked against the peer's own scores.
"""

import argparse
import string
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline

from benchmarks.speed.measure import run_program
from benchmarks.speed.workloads import FOLD_COUNT, ITERATIVE_TOLERANCE
from foldwise import model_selection

ROOT = Path(__file__).resolve().parents[1]
TARGET_RATIO = 10
PENALTIES = np.geomspace(1e-2, 1e2, 20)
WORD_COUNT, MEAN_TEXT_WORDS = 20_000, 20


def make_text_table(row_count: int, fold_count: int) -> pd.DataFrame:
    """Word frequencies follow Zipf's law. One word in five shifts the log-odds of `y`."""
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list(string.ascii_lowercase), 6)) for _ in range(WORD_COUNT)])
    frequencies = 1 / (3 + np.arange(WORD_COUNT))
    effects = random.normal(0, 2, WORD_COUNT) * (random.random(WORD_COUNT) < 0.2)
    lengths = 3 + random.poisson(MEAN_TEXT_WORDS - 3, row_count)
    drawn = random.choice(WORD_COUNT, lengths.sum(), p=frequencies / frequencies.sum())
    texts = np.split(drawn, np.cumsum(lengths)[:-1])
    scores = np.array([effects[text].sum() for text in texts])
    return pd.DataFrame(
        {
            "text": [" ".join(words[text]) for text in texts],
            "y": (scores + random.logistic(size=row_count) > np.median(scores)).astype(int),
            "fold": random.permutation(row_count) % fold_count,
        }
    )


def time_search(search_class: Any, table: pd.DataFrame, n_jobs: int) -> tuple[float, Any]:
    """The seconds, and each candidate's score."""
    search = search_class(
        make_pipeline(TfidfVectorizer(), LogisticRegression()),
        {"logisticregression__C": PENALTIES},
        scoring="neg_log_loss",
        cv=PredefinedSplit(table.fold),
        n_jobs=n_jobs,
        refit=False,
    )
    start = time.perf_counter()
    search.fit(table.text, table.y)
    return time.perf_counter() - start, search.cv_results_["mean_test_score"]


def compute_program_error(candidates: list[dict[str, Any]], table: pd.DataFrame) -> float:
    """The largest relative error of the first fold's score, for the first, a middle and the last penalty."""
    training, held_out = table[table.fold != 0], table[table.fold == 0]
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    X = vectorizer.fit_transform(training.text)
    errors = []
    for candidate in (candidates[0], candidates[len(candidates) // 2], candidates[-1]):
        model = LogisticRegression(C=candidate["params"]["C"], solver="newton-cg", tol=1e-10).fit(
            X, training.y
        )
        expected = log_loss(held_out.y, model.predict_proba(vectorizer.transform(held_out.text)))
        errors.append(abs(candidate["split_scores"][0] / expected - 1))
    return float(max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--folds", type=int, default=FOLD_COUNT)
    parser.add_argument("--repeats", type=int, default=3, help="of foldwise's runs; the peer runs once")
    parser.add_argument("--jobs", type=int, default=-1, help="n_jobs of both searches")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "bin" / "foldwise")
    arguments = parser.parse_args()
    table = make_text_table(arguments.rows, arguments.folds)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "text.csv"
        table.to_csv(path, index=False)
        model = "logistic:C=" + ",".join(map(str, PENALTIES))
        command = [str(arguments.program), "compare", str(path), "--target", "y", "--model", model]
        command += ["--metric", "log_loss", "--fold-column", "fold", "--no-checks", "--json", "-"]
        results = [run_program(command)[0] for _ in range(arguments.repeats)]
    searches = [
        time_search(model_selection.GridSearchCV, table, arguments.jobs) for _ in range(arguments.repeats)
    ]
    peer_seconds, peer_scores = time_search(GridSearchCV, table, arguments.jobs)
    rows = {
        "text": (
            min(result["seconds"]["validate"] for result in results),
            compute_program_error(results[0]["models"][0]["candidates"], table),
        ),
        "text-drop-in": (
            min(seconds for seconds, _ in searches),
            np.abs(searches[0][1] / peer_scores - 1).max(),
        ),
    }
    print("| Workload | foldwise | scikit-learn | Ratio | Target | Largest score difference |")
    print("|---|---|---|---|---|---|")
    for name, (seconds, error) in rows.items():
        times = f"{seconds:.3f} s | {peer_seconds:.1f} s"
        print(f"| {name} | {times} | {peer_seconds / seconds:.1f}× | {TARGET_RATIO}× | {error:.0e} |")
    return 0 if all(error <= ITERATIVE_TOLERANCE for _, error in rows.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
