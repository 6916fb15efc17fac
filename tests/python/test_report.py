"""--report, opened in Chromium."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run_program
from reference import make_random_table, write_table_arguments
from sklearn.metrics import confusion_matrix, roc_auc_score

LAYOUT_CHECK_SCRIPT = (Path(__file__).parent / "report_layout.js").read_text()
LONG = "a_very_long_name_without_any_spaces_that_goes_on_and_on_WWWWWWWWWWWW"
MARKUP = ["<script>alert(1)</script>", "</svg></title><b id=x>", "\"'><img src=x> &amp;"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def report(browser, tmp_path):
    """Runs a command and opens its report, which must log nothing and ask for nothing."""
    path = tmp_path / "report.html"
    events = []
    pages = []

    def open_report(*arguments, **context):
        process = run_program(*arguments, "--report", path)
        assert process.returncode in (0, 3), process.stderr
        page = browser.new_page(**context)
        pages.append(page)
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: request.url == path.as_uri() or events.append(request))
        page.goto(path.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert events == []


def write_edge_case_table(directory, classes):
    """Long names and markup, as the target, the features and the classes."""
    table = make_random_table(row_count=240, numeric_count=3, level_counts=(3,), class_count=classes).drop(
        columns="fold"
    )
    if classes:
        table["y"] = [f"{MARKUP[int(label[1:]) % 3]} {label} {LONG}" for label in table["y"]]
    else:
        table["y"] *= 1e5
    table.columns = [LONG, *MARKUP, f"{MARKUP[0]} {LONG}"]
    table["day"] = pd.date_range("2020-01-01", periods=len(table))
    path = directory / f"<i>{LONG}.csv"
    table.to_csv(path, index=False)
    return [path, "--target", table.columns[-2], "--no-checks"]


def get_headings(page):
    return page.locator("h2, h3").all_inner_texts()


@pytest.mark.parametrize(
    ("classes", "command", "expected"),
    [
        (
            2,
            "compare --model logistic --model svm --folds 3 --test 0.2 --by 4,5",
            ["Models", "svm", "ROC curve", "Calibration"],
        ),
        (
            5,
            "compare --model lda --folds loo --metric accuracy,log_loss",
            ["Confusion matrix", "leave-one-out"],
        ),
        (35, "tune --model tree --holdout 0.3", ["Commonest mistakes", "tree"]),
        (0, f"tune --model polynomial:degree=1..5 --features {LONG}", ["The fitted curve", "Residuals"]),
        (0, "curve --model ridge --model knn --time day --goal 1e5", ["Learning curve", '5 splits by "day"']),
        (2, "check", ["How the rows were split"]),
    ],
)
def test_long_names_and_markup_stay_text_and_no_label_is_cut_or_covered(
    report, tmp_path, classes, command, expected
):
    name, *options = command.split()
    page = report(name, *write_edge_case_table(tmp_path, classes), *options)
    assert set(expected) <= set(get_headings(page))
    assert page.locator("script, img, #x, i:not(.legend i)").count() == 0
    assert MARKUP[0] in page.locator(".subject").inner_text()
    for width in (320, 720, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(LAYOUT_CHECK_SCRIPT) == [], f"at {width} pixels"


def test_the_summary_comes_first_and_needs_no_javascript(report, foldwise_cli, tmp_path):
    arguments = [
        "compare",
        *write_table_arguments(make_random_table(), tmp_path),
        "--model",
        "ridge",
        "--seed",
        7,
    ]
    page = report(*arguments, java_script_enabled=False)
    answer = foldwise_cli(*arguments).stdout.splitlines()[0]
    assert answer in page.locator("header > p").all_inner_texts()
    assert re.search(
        r"--model ridge --seed 7.*Seed\s+7\s+Version\s+foldwise \d", page.inner_text("main"), re.S
    )


def test_the_confusion_matrix_and_roc_area_are_scikit_learns(report, tmp_path):
    table = make_random_table(class_count=2)
    columns = {
        "y": table["y"],
        "chance": np.clip((table["y"] == "k1") * 0.3 + table["fold"] * 0.2, 0.05, 0.95),
    }
    pd.DataFrame(columns).to_csv(tmp_path / "predictions.csv", index=False)
    page = report(
        "score", tmp_path / "predictions.csv", "--target", "y", "--positive", "k1", "--predictions", "chance"
    )
    is_positive = columns["y"] == "k1"
    counts = [int(text.split()[0]) for text in page.locator(".confusion tbody td").all_inner_texts()]
    assert counts == confusion_matrix(is_positive, columns["chance"] > 0.5).ravel().tolist()
    assert f"area {roc_auc_score(is_positive, columns['chance']):.3f}" in page.inner_text("main")


def test_a_saved_model_on_new_rows_has_a_report_without_models_or_splits(report, foldwise_cli, tmp_path):
    table, *options = write_table_arguments(make_random_table(), tmp_path)
    foldwise_cli("compare", table, *options, "--model", "ridge", "--save", tmp_path / "model")
    page = report("test", tmp_path / "model", table)
    assert "Residuals" in get_headings(page)
    assert not {"Models", "How the rows were split"} & set(get_headings(page))
    assert "Expected rmse" in page.inner_text("header")


def test_each_point_of_a_curve_shows_its_values_on_hover(report, foldwise_json, tmp_path):
    arguments = [
        "curve",
        *write_table_arguments(make_random_table(), tmp_path),
        "--model",
        "linear",
        "--goal",
        1,
    ]
    curve = foldwise_json(*arguments)["curve"]
    dots = report(*arguments).locator("figure").first.locator("circle:not(.hollow)").all()
    for dot, rows, score in zip(dots, curve["rows"], curve["validation"], strict=True):
        shown_rows, shown_score = re.search(
            r"on (\d+) rows: validation ([\d.]+)", dot.text_content()
        ).groups()
        assert (int(shown_rows), float(shown_score)) == (rows, pytest.approx(score, rel=1e-2))
    assert np.argmin([dot.bounding_box()["y"] for dot in dots]) == np.argmax(curve["validation"])


def test_the_page_is_dark_on_a_dark_screen_and_white_on_paper(report, tmp_path):
    page = report("check", *write_table_arguments(make_random_table(), tmp_path), color_scheme="dark")

    def get_brightness():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])

    assert get_brightness() < 50
    page.emulate_media(media="print")
    assert get_brightness() == 255


def write_report(foldwise_cli, directory, *arguments):
    assert foldwise_cli(*arguments, "--report", directory / "report.html").returncode == 0
    return (directory / "report.html").read_text()


def test_the_data_hash_depends_on_the_values_and_not_the_file(foldwise_cli, tmp_path):
    def get_data_hash(table, separator):
        table.to_csv(tmp_path / "table.csv", index=False, sep=separator)
        page = write_report(foldwise_cli, tmp_path, "check", tmp_path / "table.csv", "--target", "y")
        return re.search(r">([0-9a-f]{16})<", page)[1]

    table = make_random_table(missing=0)
    original = get_data_hash(table, ",")
    assert get_data_hash(table, "\t") == original
    table.loc[77, "x3"] += 1e-6
    assert get_data_hash(table, ",") != original


def test_a_million_rows_make_a_page_under_a_megabyte(foldwise_cli, tmp_path):
    random = np.random.default_rng(0)
    rows = [f"{x:.3f},{x + random.normal():.3f}\n" for x in random.normal(size=10_000)]
    (tmp_path / "table.csv").write_text("x,y\n" + "".join(rows) * 100)
    arguments = [
        tmp_path / "table.csv",
        "--target",
        "y",
        "--no-checks",
        "--folds",
        2,
        "--model",
        "ridge:alpha=1,10",
    ]
    page = write_report(foldwise_cli, tmp_path, "compare", *arguments)
    assert "1,000,000" in page
    assert "The fitted curve" in page
    assert len(page.encode()) < 1_000_000


def test_the_headline_and_the_thresholds_are_those_of_the_predictions(report, tmp_path):
    random = np.random.default_rng(0)
    probability = random.beta(1, 3, 2000)
    is_positive = random.random(2000) < probability
    pd.DataFrame({"y": is_positive.astype(int), "p": probability}).to_csv(tmp_path / "p.csv", index=False)
    page = report("score", tmp_path / "p.csv", "--target", "y", "--predictions", "p")
    recall = (probability[is_positive] > 0.5).mean()
    assert page.inner_text("h1") == f'The model finds {recall:.0%} of the rows where "y" is "1".'
    headings = get_headings(page)
    assert headings.index("Precision and recall") < headings.index("Models")
    rows = [text.split() for text in page.locator(".thresholds tbody tr:not(.current)").all_inner_texts()]
    assert len(rows) >= 6
    for threshold, flagged, *figures in rows:
        top = np.argsort(-probability)[: round(20 * float(flagged.rstrip("%")))]
        precision = is_positive[top].mean()
        assert float(threshold) == pytest.approx(probability[top].min(), abs=0.01)
        assert figures == [
            f"{is_positive[top].sum() / is_positive.sum():.2f}",
            f"{precision:.2f}",
            f"{precision / is_positive.mean():.1f}×",  # noqa: RUF001
        ]


def test_a_forecasts_page_leads_with_its_median_error_and_plots_it_over_time(report, tmp_path):
    sales = pd.read_csv(ROOT / "examples" / "synthetic-sales.csv")
    sales["orders"] = sales.units + np.random.default_rng(0).normal(0, 20, len(sales))
    sales.to_csv(tmp_path / "sales.csv", index=False)
    options = "--target units --model ridge:alpha=1 --time week --group store --horizon 13w --keep orders"
    page = report(
        "compare", tmp_path / "sales.csv", *options.split(), "--out-of-fold", tmp_path / "held-out.csv"
    )
    held_out = pd.read_csv(tmp_path / "held-out.csv")
    median = float(re.search(r"off by ([\d.]+),", page.inner_text("h1"))[1])
    assert median == pytest.approx((held_out.actual - held_out.prediction).abs().median(), rel=0.02)
    assert get_headings(page)[:2] == ["Over time", "Actual and predicted"]
    assert {"By steps ahead", 'By "store"'} <= set(get_headings(page))
    last_week = sales.groupby("week").units.mean().tail(1)
    tooltip = page.locator("figure").first.locator("circle").last.text_content()
    assert tooltip.startswith(f"{last_week.index[0]}: actual {last_week.iloc[0]:.1f},")
    for width in (320, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(LAYOUT_CHECK_SCRIPT) == [], f"at {width} pixels"
