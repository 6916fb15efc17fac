"""Partial dependence of the most important columns."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression, LogisticRegression

import foldwise


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(-1, 1, (800, 3)), columns=["up", "down", "bend"])
    frame["kind"] = random.choice(["a", "b", "c"], 800)
    offsets = frame.kind.map({"a": 0, "b": 2, "c": -1})
    return frame.assign(
        y=3 * frame.up - 2 * frame.down - 4 * frame.bend**2 + offsets + random.normal(0, 0.2, 800)
    )


def compute_effects(table, **options):
    result = foldwise.compare(table, target="y", folds=5, quiet=True, **options)
    return {effect["column"]: effect for effect in result.effects}


def test_an_additive_targets_effects_are_its_terms(table):
    effects = compute_effects(table, models="polynomial:degree=2")
    terms = {"up": lambda x: 3 * x, "down": lambda x: -2 * x, "bend": lambda x: -4 * x**2}
    assert set(effects) == {*terms, "kind"}
    for column, compute_term in terms.items():
        values = np.array(effects[column]["values"])
        expected = compute_term(values) + (table.y - compute_term(table[column])).mean()
        assert values[[0, -1]] == pytest.approx(table[column].quantile([0.05, 0.95]), abs=0.02)
        assert effects[column]["predictions"] == pytest.approx(expected, abs=0.25)
    assert effects["kind"]["values"] == ["a", "b", "c"]
    assert np.diff(effects["kind"]["predictions"]) == pytest.approx([2, -3], abs=0.1)


@pytest.mark.parametrize(("class_count", "positive"), [(2, 0), (2, 1), (3, None)])
def test_probabilities_agree_with_scikit_learns_partial_dependence(table, class_count, positive):
    table = table[["up", "down"]].assign(y=pd.qcut(table.y, class_count, labels=False))
    effect = compute_effects(table, models="logistic:C=1000", task="classification", positive=positive)["up"]
    X = table[["up", "down"]]
    model = LogisticRegression(C=1000).fit(X, table.y)
    expected = partial_dependence(model, X, ["up"], custom_values={"up": effect["values"]})[
        "average"
    ].T.squeeze()
    assert np.array(effect["predictions"]) == pytest.approx(
        1 - expected if positive == 0 else expected, abs=0.04
    )


def test_a_default_run_describes_each_effect_in_words(table):
    result = foldwise.compare(table, target="y", preset="fast", quiet=True)
    assert len(result.to_dict()["winner"]["effects"]) == 4
    for column, words in [
        ("up", "rises from"),
        ("down", "falls from"),
        ("bend", "rises to .* then falls"),
        ("kind", 'ranges from .* "c" to .* "b"'),
    ]:
        assert re.search(rf"^  {column} +[\d.]+ +{words}", str(result), re.MULTILINE)


def test_a_step_is_located_and_its_level_counts_the_rare_rows_with_another_cause():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"calls": random.integers(5, size=2000), "minutes": random.random(2000)})
    table["y"] = (table.calls == 4) | (table.minutes > 0.9)
    result = foldwise.compare(table, target="y", preset="fast", checks=False, quiet=True)
    assert result.effects[0]["predictions"] == pytest.approx([0.1, 0.1, 0.1, 0.1, 1], abs=0.06)
    assert "mostly between 3 and 4" in str(result)


def test_a_default_runs_effects_average_over_strong_interactions():
    # The slope in x is 1 + 3 z, whose mean is 1. At the middle value of x, z has no effect to stratify by.
    slopes = []
    for seed in range(3):
        table = pd.DataFrame(np.random.default_rng(seed).uniform(-1, 1, (600, 2)), columns=["x", "z"])
        table["z"] -= table.z.mean()
        table["y"] = table.x * (1 + 3 * table.z)
        result = foldwise.compare(table, target="y", preset="fast", ensemble=False, checks=False, quiet=True)
        effect = next(effect for effect in result.effects if effect["column"] == "x")
        slopes.append(np.polyfit(effect["values"], effect["predictions"], 1)[0])
    assert slopes == pytest.approx([1] * 3, abs=0.02)


def test_a_level_of_one_row_has_no_effect(table):
    table.loc[0, "kind"] = "rare"
    assert compute_effects(table, models="linear")["kind"]["values"] == ["a", "b", "c"]


def test_a_mostly_zero_column_is_also_varied_over_its_other_values(table):
    table["gain"] = np.where(np.arange(800) % 25 == 0, np.arange(800) + 1, 0)
    values = compute_effects(table.assign(y=table.y + table.gain / 20), models="linear", shuffle=True)[
        "gain"
    ]["values"]
    assert values[0] == 0 and values[-1] > 700 and len(values) >= 5


def test_an_external_estimator_has_effects(table):
    effect = compute_effects(table.drop(columns="kind"), models=[LinearRegression()])["up"]
    assert np.polyfit(effect["values"], effect["predictions"], 1)[0] == pytest.approx(3, abs=0.3)


def test_a_winner_without_signal_has_none(table):
    result = foldwise.compare(
        table.assign(y=table.y.to_numpy()[::-1]), target="y", models="linear", quiet=True
    )
    assert result.effects == []
    with pytest.raises(foldwise.InputError, match="no effects"):
        result.plot_effects()


def test_effects_are_plotted_and_survive_pickling(table):
    result = foldwise.compare(table, target="y", models="linear", quiet=True)
    effects = result.effects
    axes = pickle.loads(pickle.dumps(result)).plot_effects(Figure().subplots(1, 2))
    assert [ax.get_xlabel() for ax in axes] == [effect["column"] for effect in effects[:2]]
    assert axes[0].lines[0].get_ydata().tolist() == effects[0]["predictions"]
