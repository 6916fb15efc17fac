"""The samples of the optional model fields, the journal and the JSON result that 0.3.0 writes."""

import io
import json
import shutil

import pandas as pd
import pytest
from conftest import ROOT, get_findings, run_program

SAMPLES = ROOT / "tests" / "serialization" / "format_2"
RUN = [
    *(
        "compare",
        SAMPLES.with_name("format_1") / "training.csv",
        "--target",
        "answer",
        "--drop",
        "amount,grade",
    ),
    *(
        "--model",
        "logistic:C=0.1,1:class_weight=balanced",
        "--model",
        "lda:n_features=1,2",
        "--model",
        "ensemble",
    ),
    *("--folds", 3, "--repeats", 1, "--threshold", "recall=0.8", "--by", "colour", "--test", 0.2),
]


@pytest.mark.parametrize(
    ("name", "rows", "fields"),
    [
        ("recalibrated", "recalibrated_rows.csv", ["identifiers", "intervals", "recalibration", "texts"]),
        ("intervals", "series_rows.csv", ["intervals"]),
    ],
)
def test_a_model_with_optional_fields_still_predicts_what_it_did(name, rows, fields):
    model = SAMPLES / f"{name}.model"
    assert [field for field in fields if field.encode() in model.read_bytes()] == fields
    process = run_program("predict", model, SAMPLES / rows, "--interval", 0.9)
    assert process.returncode == 0, process.stderr
    expected = pd.read_csv(SAMPLES / f"{name}_predictions.csv", dtype={"code": str})
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(process.stdout), dtype={"code": str}), expected, rtol=1e-9
    )


def test_a_stored_text_profile_still_detects_drift(foldwise_json, write_table):
    rows = pd.concat([pd.read_csv(SAMPLES / "recalibrated_rows.csv")] * 20)
    result = foldwise_json("test", SAMPLES / "recalibrated.model", write_table(rows.assign(note="outage")))
    assert "note" in [finding["column"] for finding in get_findings(result, "drift")]


def list_json_fields(value, path=()):
    """The path of every field of a JSON value, without the indices of lists."""
    if isinstance(value, list):
        return set().union(*(list_json_fields(member, path) for member in value))
    members = value.items() if isinstance(value, dict) else ()
    return {path}.union(*(list_json_fields(member, (*path, key)) for key, member in members))


def test_the_journal_resumes_whole_and_its_result_keeps_every_field(tmp_path, foldwise_json):
    journal = shutil.copy(SAMPLES / "run.journal", tmp_path / "run.journal")
    result, stored = foldwise_json(*RUN, "--resume", journal), json.loads((SAMPLES / "run.json").read_text())
    assert journal.read_bytes() == (SAMPLES / "run.journal").read_bytes()
    # The ensemble is computed again, and is last.
    assert [model["candidates"] for model in result["models"][:2]] == [
        model["candidates"] for model in stored["models"][:2]
    ]
    assert result["schema"] == stored["schema"]
    assert list_json_fields(stored) <= list_json_fields(result)
