"""Data leakage and drift in columns of free text."""

import numpy as np
import pandas as pd
import pytest
from conftest import get_findings

import foldwise

WORDS = [
    first + second
    for first in ("ba", "ko", "mi", "su", "te", "zo")
    for second in ("la", "nu", "pe", "ri", "vo")
]


def make_notes(row_count=300, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=row_count)
    return pd.DataFrame(
        {
            "note": [" ".join(random.choice(WORDS, 8)) for _ in range(row_count)],
            "x": x,
            "outcome": np.where(x + 2 * random.normal(size=row_count) > 0.5, "yes", "no"),
            "illness": random.choice(["flu", "common cold", "hay fever"], row_count),
            "price": (50_000 + 5000 * x + 9000 * random.normal(size=row_count)).round(1),
        }
    )


def find_leaks(table, target, features=("note", "x"), **options):
    result = foldwise.check(table[[*features, target]], target=target, **options)
    return get_findings(result.to_dict(), "leak")


@pytest.mark.parametrize("features", [("note",), ("note", "x")])
def test_a_text_that_names_its_class_is_a_leak_even_as_the_only_feature(features):
    table = make_notes()
    assert find_leaks(table, "illness", features) == []
    table["note"] += ". Diagnosis: " + table.illness.str.title()
    (leak,) = find_leaks(table, "illness", features)
    assert leak["column"] == "note" and leak["serious"] and '"flu"' in leak["message"]
    assert leak["score_with"] > 0.95 and leak["score_without"] < 0.45
    assert find_leaks(table, "illness", features, keep="note") == []


def test_a_term_that_only_one_class_has_is_a_leak_unless_the_text_is_the_only_feature():
    table = make_notes()
    table.loc[table.outcome == "yes", "note"] += ", refunded"
    table.loc[::5, "note"] = None
    (leak,) = find_leaks(table, "outcome")
    assert leak["column"] == "note" and '"refunded"' in leak["message"]
    assert find_leaks(table, "outcome", ["note"]) == []


def test_a_text_that_merely_predicts_well_is_no_leak():
    table = make_notes()
    synonyms = np.random.default_rng(1).choice(["superb", "lovely", "great"], len(table))
    table["note"] += np.where(table.outcome == "yes", " " + synonyms, "")
    assert find_leaks(table, "outcome") == []


@pytest.mark.parametrize("template", ["{}", "${:,.2f}"])
def test_a_text_that_contains_its_numeric_target_is_a_leak(template):
    table = make_notes()
    amounts = " sold for " + table.price.map(template.format)
    assert [leak["column"] for leak in find_leaks(table.assign(note=table.note + amounts), "price")] == [
        "note"
    ]
    assert find_leaks(table.assign(note=table.note + amounts.to_numpy()[::-1]), "price") == []


def test_a_text_that_lists_every_value_is_no_leak():
    table = make_notes().assign(count=np.random.default_rng(1).integers(20, 35, 300))
    table["note"] += " choose from " + " ".join(map(str, range(20, 35))) + " and say yes or no"
    assert find_leaks(table, "count") == []
    assert find_leaks(table, "outcome") == []


def test_a_leaking_number_is_found_when_the_only_other_feature_is_a_text():
    table = make_notes().assign(tax=lambda rows: rows.price / 10)
    assert [leak["column"] for leak in find_leaks(table, "price", ["note", "tax"])] == ["tax"]


def test_a_saved_model_reports_drift_in_its_text(foldwise_json, write_table, tmp_path):
    training, later, model = make_notes(), make_notes(seed=1), tmp_path / "m.model"
    flags = ["--target", "outcome", "--features", "note,x", "--model", "naive_bayes", "--folds", 3]
    foldwise_json("compare", write_table(training), *flags, "--save", model)

    def find_drift(notes):
        return get_findings(foldwise_json("test", model, write_table(later.assign(note=notes))), "drift")

    assert find_drift(later.note) == []
    is_even = np.arange(len(later)) % 2 == 0
    (added,) = find_drift(later.note + np.where(is_even, ", outage", ""))
    assert (added["column"], added["new_share"]) == ("note", 0.5) and '"outage"' in added["message"]
    (emptied,) = find_drift(later.note.where(is_even))
    assert (emptied["training_share"], emptied["new_share"]) == (0, 0.5) and "is empty" in emptied["message"]
    (removed,) = find_drift(later.note.str.replace("bala", ""))
    assert removed["new_share"] == 0
    assert removed["training_share"] == pytest.approx(training.note.str.contains("bala").mean())
