"""Columns of free text, through the program."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, get_findings, run_benchmark, run_program
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import accuracy_score, log_loss, mean_squared_error, roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

SAMPLES = ROOT / "tests" / "serialization" / "format_2"
FILLERS = [
    "the",
    "item",
    "was",
    "it",
    "and",
    "we",
    "very",
    "this",
    "box",
    "came",
    "for",
    "my",
    "after",
    "two",
]
TOPICS = [["awful", "broken"], ["okay", "plain"], ["superb", "lovely"]]


def make_reviews(row_count=150, seed=0):
    random = np.random.default_rng(seed)
    topic, price = random.integers(0, 3, row_count), random.normal(20, 5, row_count).round(1)
    reviews = [
        " ".join(random.permutation([*random.choice(FILLERS, 7), *random.choice(TOPICS[index], 2)]))
        for index in topic
    ]
    signal = topic + (price - 20) / 20 + random.normal(0, 0.4, row_count)
    return pd.DataFrame(
        {
            "review": reviews,
            "price": price,
            "shop": random.choice(["north", "south"], row_count),
            "stars": signal.round(2),
            "liked": np.where(signal > 1.4, "yes", "no"),
            "grade": np.array(list("abc"))[np.digitize(signal, [0.5, 1.5])],
            "part": np.arange(row_count) % 2,
        }
    )


def encode_split(training, held_out, has_dense):
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(training.review)
    steps = [(vectorizer, "review")]
    if has_dense:
        steps += [(StandardScaler().fit(training[["price"]]), ["price"])]
        steps += [(OneHotEncoder().fit(training[["shop"]]), ["shop"])]
    return [
        sparse.hstack([sparse.csr_matrix(step.transform(rows[columns])) for step, columns in steps], "csr")
        for rows in (training, held_out)
    ]


def compute_score(metric, model, X, y):
    if metric == "log_loss":
        return log_loss(y, model.predict_proba(X))
    if metric == "roc_auc":
        return roc_auc_score(y, model.decision_function(X))
    return {"mse": mean_squared_error, "accuracy": accuracy_score}[metric](y, model.predict(X))


TIGHT = {"tol": 1e-10, "max_iter": 100_000}


@pytest.mark.parametrize(
    ("spec", "target", "metric", "estimator"),
    [
        ("logistic:C=30", "liked", "log_loss", LogisticRegression(C=30, **TIGHT)),
        (
            "logistic:C=3:class_weight=balanced",
            "grade",
            "log_loss",
            LogisticRegression(C=3, class_weight="balanced", **TIGHT),
        ),
        (
            "logistic:C=3:l1_ratio=1:intercept_scaling=1",
            "liked",
            "log_loss",
            LogisticRegression(C=3, l1_ratio=1, solver="liblinear", tol=1e-8, max_iter=10_000),
        ),
        ("linear_svm:C=0.5", "grade", "accuracy", LinearSVC(C=0.5, **TIGHT)),
        ("linear_svm:C=0.5:loss=hinge", "liked", "roc_auc", LinearSVC(C=0.5, loss="hinge", **TIGHT)),
        (
            "linear_svm:C=1:loss=squared_error:intercept_scaling=none",
            "liked",
            "roc_auc",
            RidgeClassifier(0.5, **TIGHT),
        ),
        ("ridge:alpha=0.5", "stars", "mse", Ridge(0.5, **TIGHT)),
        ("lasso:alpha=0.005", "stars", "mse", Lasso(0.005, **TIGHT)),
        ("elastic_net:alpha=0.005:l1_ratio=0.3", "stars", "mse", ElasticNet(0.005, l1_ratio=0.3, **TIGHT)),
        ("naive_bayes:alpha=0.2", "grade", "log_loss", MultinomialNB(alpha=0.2)),
    ],
)
def test_a_linear_model_of_text_scores_as_scikit_learns_does(
    spec, target, metric, estimator, foldwise_json, write_table
):
    table, has_dense = make_reviews(), not isinstance(estimator, MultinomialNB)
    result = foldwise_json(
        *("compare", write_table(table), "--target", target, "--model", spec, "--metric", metric),
        *(
            "--features",
            "review,price,shop" if has_dense else "review",
            "--fold-column",
            "part",
            "--no-checks",
        ),
    )
    expected = []
    for part in (0, 1):
        training, held_out = table[table.part != part], table[table.part == part]
        X, X_held_out = encode_split(training, held_out, has_dense)
        expected.append(
            compute_score(metric, estimator.fit(X, training[target]), X_held_out, held_out[target])
        )
    assert result["models"][0]["candidates"][0]["split_scores"] == pytest.approx(expected, rel=1e-4)


def run_successfully(*arguments):
    process = run_program(*arguments)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.parametrize("model", ["logistic", "naive_bayes", "forest:n_estimators=20"])
def test_a_saved_model_reads_new_texts(model, write_table, tmp_path):
    path = write_table(make_reviews()[["review", "price", "liked"]])
    run_successfully("compare", path, "--target", "liked", "--model", model, "--save", tmp_path / "m.model")
    new = pd.DataFrame({"review": ["SUPERB, lovely zebra!", "awful and broken", "", "42"], "price": 20})
    predicted = pd.read_csv(
        io.StringIO(run_successfully("predict", tmp_path / "m.model", write_table(new, "n.csv")))
    )
    assert len(predicted) == 4 and predicted.prediction[:2].tolist() == ["yes", "no"]


def test_a_saved_model_tells_its_training_texts_from_new_ones(foldwise_json, write_table, tmp_path):
    training, model = write_table(make_reviews()[["review", "liked"]]), tmp_path / "m.model"
    run_successfully("compare", training, "--target", "liked", "--model", "naive_bayes", "--save", model)
    assert get_findings(foldwise_json("test", model, training), "duplicates")[0]["copies"] == 150
    assert not get_findings(foldwise_json("test", model, write_table(make_reviews(seed=1))), "duplicates")


@pytest.mark.parametrize("name", ["text_logistic", "text_naive_bayes", "text_tree"])
def test_a_stored_sample_predicts_as_when_it_was_saved(name):
    printed = run_successfully("predict", SAMPLES / f"{name}.model", SAMPLES / "text_rows.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(printed)), pd.read_csv(SAMPLES / f"{name}_predictions.csv")
    )


def test_a_default_run_learns_from_reviews_and_shows_their_strongest_words(write_table, tmp_path):
    path = write_table(make_reviews(300)[["review", "price", "stars"]])
    printed = run_successfully(
        *("compare", path, "--target", "stars", "--preset", "fast"),
        *("--json", tmp_path / "r.json", "--report", tmp_path / "r.html"),
    )
    result = json.loads((tmp_path / "r.json").read_text())
    # The noise has a deviation of 0.4, and the target one of 0.95.
    assert result["winner"]["score"] < 0.5
    assert 'Read "review" as free text' in printed and "Strongest words" in printed
    strongest = {ranking["outcome"]: set(ranking["terms"][:2]) for ranking in result["text_terms"]}
    assert strongest == {"higher": set(TOPICS[2]), "lower": set(TOPICS[0])}


def test_words_that_are_noise_score_chance(foldwise_json, write_table):
    random = np.random.default_rng(1)
    texts = [" ".join(f"w{word}" for word in random.integers(0, 3000, 40)) for _ in range(400)]
    path = write_table(pd.DataFrame({"text": texts, "y": random.choice(["a", "b"], 400)}))
    result = foldwise_json(
        "compare", path, "--target", "y", "--text", "text", "--model", "lda", "--metric", "roc_auc"
    )
    assert result["models"][0]["candidates"][0]["score"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    "alphabet", ["的一是不了人我在有他这中大来上", "あいうえおかきくけこさしすせそ", "กขคงจฉชซญดตถทธน"]
)
def test_text_without_spaces_is_inferred_and_learned(alphabet, foldwise_json, write_table):
    random, y = np.random.default_rng(2), np.arange(120) % 2
    # The classes have the same characters, in a different order.
    words = [alphabet[:2], alphabet[1::-1]]
    texts = [
        "".join([*random.choice(list(alphabet[2:]), 8), words[label], *random.choice(list(alphabet[2:]), 8)])
        for label in y
    ]
    path = write_table(pd.DataFrame({"text": texts, "y": np.where(y, "a", "b")}))
    result = foldwise_json("compare", path, "--target", "y", "--model", "logistic", "--metric", "accuracy")
    assert result["winner"]["score"] > 0.95


def test_identifiers_names_and_categories_are_not_text(foldwise_json, write_table):
    table, random = make_reviews()[["review", "liked"]], np.random.default_rng(3)
    parts = random.choice(
        ["Anna", "Maria", "Owen", "Harris", "Lee", "Costa", "Novak", "Berg"], (len(table), 4)
    )
    table["passenger"] = ["{}, Mr. {} {} {}".format(*row) for row in parts]
    table["delivery"] = [f"{index} {row[0]} Street, Port {row[1]}" for index, row in enumerate(parts)]
    table["link"] = [f"https://example.org/a/page/of/the/shop/{index}" for index in range(len(table))]
    table["answer"] = random.choice(["I agree with all of this", "I do not agree with this"], len(table))
    result = foldwise_json("check", write_table(table), "--target", "liked")
    assert {finding["column"] for finding in get_findings(result, "identifier")} == {
        "passenger",
        "delivery",
        "link",
    }
    assert [note.split('"')[1] for note in result["notes"] if "free text" in note] == ["review"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--text", "code"], 'no word of "code" occurs in 2 or more rows'),
        (["--text", "liked"], '"liked" cannot be both --target and --text'),
        (["--text", "review", "--categorical", "review"], '"review" cannot be both --categorical and --text'),
        (["--text", "reveiw"], 'Did you mean "review"?'),
    ],
)
def test_an_unusable_text_column_gets_one_clear_message(flags, message, write_table):
    table = make_reviews(30).assign(code=[f"k{index}" for index in range(30)])
    process = run_program("compare", write_table(table), "--target", "liked", *flags)
    assert process.returncode == 2 and message in process.stderr


def test_the_sms_messages_reach_the_known_accuracy(foldwise_json, shared_table):
    arguments = ["--target", "type", "--preset", "fast", "--metric", "accuracy"]
    assert foldwise_json("compare", shared_table("sms-spam.csv"), *arguments)["winner"]["score"] >= 0.98


def test_the_text_benchmark_agrees_with_its_references():
    process = run_benchmark("text", "--rows", 200, "--folds", 2, "--repeats", 1, "--jobs", 1)
    assert process.returncode == 0, process.stdout + process.stderr
    assert [line.split()[1] for line in process.stdout.splitlines()[2:]] == ["text", "text-drop-in"]
