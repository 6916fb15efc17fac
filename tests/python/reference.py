"""Generated tables, and scikit-learn pipelines that follow foldwise's rules for preparing features."""

import math

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.base import clone
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NON_FEATURE_COLUMNS = ("y", "fold", "weight")


def make_random_table(
    row_count=150,
    numeric_count=5,
    level_counts=(3, 6),
    class_count=0,
    missing=0.08,
    weights=False,
    fold_count=4,
    seed=0,
):
    """Columns x0..., c0..., the target y, fold, and weight if asked for. Each category has a rare level."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(row_count, numeric_count))
    signal = z @ random.normal(size=numeric_count) + np.sin(2 * z[:, 0]) + random.normal(size=row_count)
    values = z * 10 ** random.uniform(-1, 1.5, numeric_count) + random.uniform(-20, 20, numeric_count)
    table = pd.DataFrame(values, columns=[f"x{i}" for i in range(numeric_count)])
    for i, count in enumerate(level_counts):
        codes = random.integers(count - 1, size=row_count)
        codes[i] = count - 1
        signal += np.sin(2 * codes)
        table[f"c{i}"] = [f"level {code}" for code in codes]
    table = table.mask(random.random(table.shape) < missing)
    table["y"] = (
        [f"k{code}" for code in pd.qcut(signal, class_count, labels=False)] if class_count else 10 + signal
    )
    table["fold"] = random.permutation(row_count) % fold_count
    if weights:
        table["weight"] = random.uniform(0.25, 2.5, row_count)
    return table


def write_table_arguments(table, directory):
    """Saves the table, and returns the arguments that run it on its own folds."""
    path = directory / "table.csv"
    table.to_csv(path, index=False)
    weight = ["--weight", "weight"] if "weight" in table else []
    return [path, "--target", "y", "--fold-column", "fold", "--no-checks", *weight]


def count_axis_values(axis):
    """The number of values in one axis of a model spec: "a=1,2", "a=1..50" or "a=1e-3..1/30"."""
    values = axis.partition("=")[2]
    if "/" in values:
        return int(values.partition("/")[2])
    first, is_range, last = values.partition("..")
    return int(last) - int(first) + 1 if is_range else len(values.split(","))


def get_candidates(result, spec):
    """The JSON result's candidates for `spec`. Asserts that every point of its grid is there."""
    name, *axes = spec.split(":")
    (candidates,) = [model["candidates"] for model in result["models"] if model["name"] == name]
    assert len(candidates) == math.prod(map(count_axis_values, axes))
    return candidates


def preprocess_split(training, held_out, scale=True):
    """Both sets of rows as matrices, with imputing, scaling and encoding learned from the training rows."""
    features = training.drop(columns=list(NON_FEATURE_COLUMNS), errors="ignore")
    numeric_columns = list(features.select_dtypes("number"))
    categorical_columns = [name for name in features if name not in numeric_columns]
    weight = training.get("weight")
    means = StandardScaler().fit(training[numeric_columns], sample_weight=weight).mean_
    parts = [
        [rows[numeric_columns].fillna(dict(zip(numeric_columns, means, strict=True))).to_numpy()]
        for rows in (training, held_out)
    ]
    if scale:
        scaler = StandardScaler().fit(parts[0][0], sample_weight=weight)
        parts = [[scaler.transform(part[0])] for part in parts]
    if categorical_columns:
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(
            training[categorical_columns]
        )
        for part, rows in zip(parts, (training, held_out), strict=True):
            part.append(encoder.transform(rows[categorical_columns]))
    return np.hstack(parts[0]), np.hstack(parts[1])


def compute_split_scores(estimator, table, scorer, scale=True):
    """The estimator's score on each fold, in the metric's natural sign. `scorer` is scikit-learn's name."""
    scores = []
    for fold in sorted(table["fold"].unique()):
        training, held_out = table[table["fold"] != fold], table[table["fold"] == fold]
        x_training, x_held_out = preprocess_split(training, held_out, scale)
        weights = {"sample_weight": training["weight"].to_numpy()} if "weight" in table else {}
        model = clone(estimator).fit(x_training, training["y"].to_numpy(), **weights)
        score = metrics.get_scorer(scorer)(
            model, x_held_out, held_out["y"].to_numpy(), sample_weight=held_out.get("weight")
        )
        scores.append(-score if scorer.startswith("neg_") else score)
    return scores
