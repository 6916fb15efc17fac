"""Scores by segment, weak segments and forecast errors."""

import runpy

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, get_findings, needs_two_cores
from scipy import stats
from sklearn import metrics

import foldwise

SIMULATION = runpy.run_path(str(ROOT / "benchmarks" / "segment_alarms.py"))


def compare(table, **options):
    return foldwise.compare(table, **({"target": "y", "folds": 5, "quiet": True} | options))


def join_predictions(table, result):
    predictions = result.out_of_fold()
    columns = {name: predictions[name].to_numpy() for name in ("fold", "prediction")}
    return table.iloc[predictions.index].reset_index(drop=True).assign(**columns)


def get_segments(result, column):
    return {segment["value"]: segment for segment in result.segments if segment["column"] == column}


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=600), "region": random.choice(["east", "west", None], 600)})
    return frame.assign(y=frame.x + random.normal(size=600), weight=random.uniform(0.5, 2, 600))


@pytest.mark.parametrize(
    ("metric", "compute_score"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("r2", metrics.r2_score),
        ("accuracy", metrics.accuracy_score),
        ("f1", metrics.f1_score),
    ],
)
def test_a_dropped_columns_scores_pool_the_weighted_predictions_of_all_repeats(table, metric, compute_score):
    if metric in ("accuracy", "f1"):
        table["y"] = (table.y > 0.3).astype(int)
    model = "linear" if metric in ("rmse", "r2") else "lda"
    result = compare(
        table, models=model, metric=metric, by="region", drop="region", weight="weight", repeats=2
    )
    segments = get_segments(result, "region")
    assert list(segments) == ["east", "west", "(missing)"]
    for value, rows in join_predictions(table.fillna("(missing)"), result).groupby("region"):
        segment = segments[value]
        assert segment["rows"] == len(rows) / 2
        assert segment["score"] == pytest.approx(
            compute_score(rows.y, rows.prediction, sample_weight=rows.weight)
        )
        assert segment["interval"][0] < segment["score"] < segment["interval"][1]
        if model == "linear":
            assert segment["mean"] == pytest.approx(np.average(rows.y, weights=rows.weight))
            assert segment["bias"] == pytest.approx(np.average(rows.prediction - rows.y, weights=rows.weight))
        else:
            assert segment["recall"] == pytest.approx(
                metrics.recall_score(rows.y, rows.prediction, sample_weight=rows.weight)
            )


def test_given_predictions_get_each_segments_auc_and_none_where_it_is_undefined(table):
    table["y"] = (table.y > 0).astype(int)
    table.loc[table.region.isna(), "y"] = 0
    result = foldwise.score(table, target="y", predictions="x", metric="roc_auc", by="region")
    segments = get_segments(result, "region")
    east = table[table.region == "east"]
    assert segments["east"]["score"] == pytest.approx(metrics.roc_auc_score(east.y, east.x))
    assert (segments["(missing)"]["score"], segments["(missing)"]["interval"]) == (None, None)


def test_an_accuracys_interval_is_near_the_exact_binomial_one(table):
    result = compare(table.assign(y=table.y > 0), models="lda", by="region")
    assert len(result.segments) == 3
    for segment in result.segments:
        exact = stats.binomtest(round(segment["score"] * segment["rows"]), segment["rows"]).proportion_ci()
        assert segment["interval"] == pytest.approx(exact, abs=0.01)


def test_copies_within_groups_do_not_narrow_an_interval(table):
    table = table.head(200).assign(customer=range(200))
    options = {"models": "linear", "by": "region", "features": "x", "group": "customer"}
    single, copied = (
        get_segments(compare(rows, **options), "region")["east"]
        for rows in (table, pd.concat([table] * 9, ignore_index=True))
    )
    assert np.ptp(copied["interval"]) == pytest.approx(np.ptp(single["interval"]), rel=0.2)


def test_a_continuous_column_is_divided_at_its_quintiles_and_codes_are_not(table):
    table = table.assign(age=np.arange(600), store=np.arange(600) % 45)
    result = compare(table, models="linear", features="x", by=["age", "store"], shuffle=True)
    ages = get_segments(result, "age")
    assert list(ages) == [f"{first} to {first + 119}" for first in range(0, 600, 120)]
    assert {segment["rows"] for segment in ages.values()} == {120}
    assert list(get_segments(result, "store")) == [str(store) for store in range(45)]


def test_holdout_test_rows_are_in_no_segment(table):
    result = compare(table, models="linear", by="region", test=0.25)
    assert sum(segment["rows"] for segment in result.segments) == 450


def test_the_program_prints_a_table_and_rejects_an_unknown_column(table, write_table, foldwise_cli):
    arguments = ["compare", write_table(table), "--target", "y", "--model", "linear", "--by"]
    lines = (
        foldwise_cli(*arguments, "region")
        .stdout.partition('by "region" (bias is predicted minus actual):\n')[2]
        .splitlines()
    )
    assert lines[0].split() == ["region", "rows", "rmse", "95%", "interval", "mean", "bias"]
    assert lines[1].split()[:2] == ["east", str((table.region == "east").sum())]
    process = foldwise_cli(*arguments, "regoin")
    assert process.returncode == 2 and 'Did you mean "region"?' in process.stderr


@pytest.mark.parametrize("encode", [lambda column: column, lambda column: pd.factorize(column, sort=True)[0]])
def test_a_contract_whose_churners_are_never_found_is_reported_unasked(encode):
    table, options = SIMULATION["make_churn"](np.random.default_rng(0))
    is_two_year = table.contract == "two-year"
    table["contract"] = encode(table.contract)
    result = compare(table, **options)
    (finding,) = get_findings(result.to_dict(), "segment")
    assert (finding["column"], finding["rows"]) == ("contract", is_two_year.sum())
    assert finding["score"] < 0.1 < 0.7 < finding["score_elsewhere"]
    assert finding["message"] in str(result).partition("\n\n")[0]
    assert get_segments(result, "contract")[str(table.contract[is_two_year].iloc[0])]["weak"]
    assert not compare(table, checks=False, **options).segments


def test_a_segment_that_is_not_ranked_is_found_when_no_row_is_flagged():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=6000), "source": random.choice(list("abcd"), 6000)})
    logits = np.where(table.source == "c", -2.8, table.x - 3.3)
    table["y"] = SIMULATION["draw_labels"](random, logits)
    (finding,) = get_findings(compare(table, models="logistic:C=1", metric="roc_auc").to_dict(), "segment")
    assert "roc_auc is" in finding["message"] and 'for "c"' in finding["message"]
    assert finding["score"] == pytest.approx(0.5, abs=0.1)


def test_errors_that_only_follow_a_segments_scale_are_not_weak():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": random.choice(["large", "small"], 800), "x": random.normal(size=800)})
    noise = random.normal(size=800)
    is_large = table["size"] == "large"
    proportional = table.assign(y=np.where(is_large, 400, 100) * (1 + 0.1 * noise))
    assert not get_findings(compare(proportional, models="linear").to_dict(), "segment")
    noisier = table.assign(y=300 + 30 * table.x + np.where(is_large, 40, 10) * noise)
    assert get_findings(compare(noisier, models="linear").to_dict(), "segment")


def test_one_unlucky_group_is_no_weak_segment_although_as_many_independent_rows_are():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 40)
    offsets = np.append(3, random.normal(size=29))
    table = pd.DataFrame({"x": random.normal(size=1200), "group": groups, "kind": np.where(groups, "a", "b")})
    table["y"] = 5 * table.x + offsets[groups] + 0.2 * random.normal(size=1200)
    options = {"models": "linear", "features": "x", "by": "kind"}
    assert not get_findings(compare(table, group="group", **options).to_dict(), "segment")
    assert get_findings(compare(table, shuffle=True, **options).to_dict(), "segment")


def test_tables_without_a_weak_segment_seldom_raise_an_alarm():
    generators = [make_study for _, make_study, truth in SIMULATION["SCENARIOS"] if truth is None]
    studies = [make_study(np.random.default_rng(run)) for make_study in generators for run in range(4)]
    assert len(studies) == 40
    assert sum(bool(SIMULATION["list_alarms"](study)) for study in studies) <= 2


@pytest.mark.parametrize(("trend", "direction"), [(0.05, "low"), (-0.05, "high")])
def test_a_forecast_has_errors_by_series_and_step_and_reports_its_bias(trend, direction):
    table, options = SIMULATION["make_series"](np.random.default_rng(0), trend)
    result = compare(table, horizon=10, gap=2, **options)
    rows = join_predictions(table, result)
    rows["error"] = rows.prediction - rows.y
    rows["step"] = rows.week - rows.groupby("fold").week.transform("min") + 3
    steps = {step["first"]: step["score"] for step in result.to_dict()["steps_ahead"]}
    stores = {store: segment["score"] for store, segment in get_segments(result, "store").items()}
    for scores, column in ((steps, "step"), (stores, "store")):
        assert scores == pytest.approx(((rows.error**2).groupby(rows[column]).mean() ** 0.5).to_dict())
    (finding,) = get_findings(result.to_dict(), "forecast_bias")
    assert finding["bias"] == pytest.approx(rows.error.mean())
    assert f"consistently {direction}" in str(result)


def test_a_single_series_that_is_forecast_too_low_is_named():
    table, options = SIMULATION["make_series"](np.random.default_rng(0))
    table.loc[table.store == "s3", "y"] += 12
    (finding,) = get_findings(compare(table, **(options | {"features": "x"})).to_dict(), "forecast_bias")
    assert (finding["column"], finding["bias"]) == ("store", pytest.approx(-11, abs=1))
    assert "consistently low by" in finding["message"] and 'for "s3"' in finding["message"]


def test_a_saved_model_is_scored_by_segment_on_new_rows(table):
    model = compare(table.head(300), models="linear", features="x").model
    new_rows = table.tail(300).reset_index(drop=True)
    east = new_rows[new_rows.region == "east"]
    segment = get_segments(foldwise.test(model, new_rows, by="region"), "region")["east"]
    assert segment["score"] == pytest.approx(metrics.root_mean_squared_error(east.y, model.predict(east)))


def test_many_steps_ahead_are_merged_into_ranges(table):
    steps = compare(table.assign(time=range(600)), models="linear", time="time").to_dict()["steps_ahead"]
    assert [(step["first"], step["last"], step["rows"]) for step in steps] == [
        (first, first + 5, 30) for first in range(1, 61, 6)
    ]


@needs_two_cores
def test_segments_do_not_depend_on_the_thread_count():
    table, options = SIMULATION["make_churn"](np.random.default_rng(1))
    one, two = (compare(table, by="c40", threads=threads, **options) for threads in (1, 2))
    assert one.segments and (one.segments, one.findings) == (two.segments, two.findings)


def test_the_plot_shows_each_segments_score(table):
    from matplotlib.figure import Figure

    result = compare(table, models="linear", by="region")
    ax = result.plot_segments(Figure().subplots())
    assert ax.collections[1].get_offsets()[:, 0].tolist() == [segment["score"] for segment in result.segments]
    with pytest.raises(foldwise.InputError, match="by="):
        compare(table, models="linear").plot_segments()
