"""Writes the tables of shapes.py."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.real_tables import TABLES, read_frame
from benchmarks.speed.tables import (
    ACTIVE_COLUMNS,
    Floats,
    draw_correlated_normals,
    round_to_digits,
    write_csv_atomically,
)
from benchmarks.speed.workloads import Table
from benchmarks.wide.shapes import RealShape, Shape

ROWS_IN_GROUP = 20
# Keeps a numeric target positive, as rmsle needs.
TARGET_OFFSET = 50
VOCABULARY_SIZE = 30_000
SEASON_LENGTH = 7


def make_signals(z: Floats, count: int, random: np.random.Generator) -> Floats:
    """Each is linear in a few columns, and nonlinear in two of them."""
    active = z[random.choice(len(z), min(ACTIVE_COLUMNS, len(z)), replace=False)]
    terms = np.vstack([active, np.sin(2 * active[0]), active[0] * active[1]])
    return np.asarray(random.normal(0, 0.7, (count, len(terms))) @ terms)


def make_extra_columns(shape: Shape, random: np.random.Generator) -> dict[str, Any]:
    if shape.extra == "weight":
        return {"weight": round_to_digits(random.lognormal(0, 0.5, shape.row_count))}
    quotients, remainders = np.divmod(np.arange(shape.row_count), ROWS_IN_GROUP)
    if shape.extra == "series":
        return {"time": quotients, "series": np.char.add("series", remainders.astype(str))}
    return {shape.extra: quotients} if shape.extra else {}


def make_series_signal(row_count: int, random: np.random.Generator) -> Floats:
    """A random walk and a season for each series, in the row order of make_extra_columns."""
    step_count = row_count // ROWS_IN_GROUP + 1
    walks = random.normal(0, 0.3, (step_count, ROWS_IN_GROUP)).cumsum(axis=0)
    seasons = random.normal(0, 2, (SEASON_LENGTH, ROWS_IN_GROUP))[np.arange(step_count) % SEASON_LENGTH]
    return np.asarray((walks + seasons).ravel()[:row_count])


def make_texts(shape: Shape, signal_count: int, random: np.random.Generator) -> tuple[list[str], Floats]:
    """Texts whose word frequencies follow Zipf's law, and the sums of their words' effects."""
    letters = random.integers(ord("a"), ord("z") + 1, (VOCABULARY_SIZE, 7), np.uint8)
    words = letters.view("S7").ravel().astype(str)
    frequencies = 1 / (5 + np.arange(VOCABULARY_SIZE))
    lengths = 1 + random.poisson(shape.mean_word_count - 1, shape.row_count)
    drawn = random.choice(VOCABULARY_SIZE, lengths.sum(), p=frequencies / frequencies.sum())
    starts = np.cumsum(lengths) - lengths
    effects = random.normal(0, 0.7, (signal_count, VOCABULARY_SIZE))[:, drawn]
    texts = [" ".join(text) for text in np.split(words[drawn], starts[1:])]
    return texts, np.add.reduceat(effects, starts, axis=1)


def write_table(shape: Shape, path: Path) -> None:
    random = np.random.default_rng([shape.row_count, shape.numeric_count])
    z = draw_correlated_normals(Table("linear", shape.row_count, shape.numeric_count), random)
    signals = make_signals(z, max(shape.class_count, 1), random)
    columns: dict[str, Any] = {}
    for index, column in enumerate(z):
        values = round_to_digits(column * 10 ** random.uniform(-1, 2) + random.uniform(-50, 50))
        columns[f"x{index}"] = pa.array(
            values, mask=random.random(shape.row_count) < shape.missing_percent / 100
        )
    for index, level_count in enumerate(shape.level_counts):
        # Squaring makes a few levels common and most of them rare.
        codes = (level_count * random.random(shape.row_count) ** 2).astype(int)
        signals += random.normal(0, 0.5, (len(signals), level_count))[:, codes]
        columns[f"c{index}"] = np.char.add("level", codes.astype(str))
    if shape.mean_word_count:
        columns["text"], effects = make_texts(shape, len(signals), random)
        signals += effects
    if shape.extra == "series":
        signals += make_series_signal(shape.row_count, random)
    if shape.class_count:
        labels = (signals + random.gumbel(size=signals.shape)).argmax(axis=0)
        columns["y"] = np.char.add("class", labels.astype(str))
    else:
        columns["y"] = round_to_digits(TARGET_OFFSET + signals[0] + random.standard_normal(shape.row_count))
    write_csv_atomically(columns | make_extra_columns(shape, random), path)


def convert_table(real: RealShape, directory: Path, path: Path) -> None:
    """Drops the identifier columns, so that both sides get the same features."""
    target, dropped = next((target, dropped) for file, target, dropped in TABLES if file == real.file)
    frame = read_frame(directory / real.file)
    target = target if target in frame else f"column {target}"
    frame = frame.dropna(subset=target)
    y = frame.pop(target)
    frame = frame.drop(columns=frame.filter(regex="^Unnamed|^instant$|Id$|^dteday$").columns)
    frame = frame.drop(columns=dropped.split(",") if dropped else [])
    numbers = frame.select_dtypes("number")
    columns: dict[str, Any] = {f"x{i}": pa.array(numbers[name]) for i, name in enumerate(numbers)}
    for index, name in enumerate(frame.columns.difference(numbers.columns)):
        if frame[name].nunique() < len(frame) / 10:
            columns[f"c{index}"] = np.char.add("level", frame[name].factorize()[0].astype(str))
    columns["y"] = (
        np.char.add("class", y.factorize()[0].astype(str)) if real.class_count else y.to_numpy(float)
    )
    write_csv_atomically(columns, path)
