"""A study accepts any scikit-learn scorer, and gives its split scores and a valid confidence interval."""

import pickle

import numpy as np
import pytest
from sklearn import metrics
from sklearn import model_selection as selection
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldwise

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(150, 3))
Y = 10 + X @ [1, -1, 0.5] + RANDOM.normal(size=150)
BINARY_TARGET = (Y > 10.5).astype(int)
# In neither the order of their first rows nor that of their numbers.
MULTICLASS_TARGET = np.array(["c10", "c9", "B"])[np.digitize(Y, [9.3, 10.7])]
FOLDS = selection.KFold(4, shuffle=True, random_state=0)


def compute_profit(truth, predicted):
    return 50 * np.sum((predicted == 1) & (truth == 1)) - 20 * np.sum(predicted == 1)


def get_sign(scorer):
    return -1 if "greater_is_better=False" in repr(metrics.get_scorer(scorer)) else 1


def get_split_scores(result):
    return [model["candidates"][0]["split_scores"] for model in result.to_dict()["models"]]


@pytest.mark.parametrize(
    ("y", "scorer"),
    [
        (Y, "neg_median_absolute_error"),
        (Y, "explained_variance"),
        (Y, metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)),
        (Y, lambda model, x, y: -np.abs(model.predict(x) - y).max()),
        (BINARY_TARGET, "f1_macro"),
        (BINARY_TARGET, metrics.make_scorer(compute_profit)),
        (BINARY_TARGET, metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label=0)),
        (
            BINARY_TARGET,
            metrics.make_scorer(metrics.roc_auc_score, max_fpr=0.2, response_method="predict_proba"),
        ),
        (np.where(BINARY_TARGET, "no", "yes"), "d2_log_loss_score"),
        (MULTICLASS_TARGET, "f1_macro"),
        (MULTICLASS_TARGET, "f1_weighted"),
        (MULTICLASS_TARGET, "roc_auc_ovo"),
        (MULTICLASS_TARGET, "top_k_accuracy"),
        (MULTICLASS_TARGET, metrics.get_scorer("average_precision")),
    ],
)
def test_split_scores_are_scikit_learns(y, scorer):
    name, final = ("ridge:alpha=3", Ridge(3)) if y is Y else ("naive_bayes:var_smoothing=1e-9", GaussianNB())
    reference = make_pipeline(StandardScaler(), final)
    result = foldwise.compare(
        X, y, models=[name, reference], metric=scorer, cv=FOLDS, target_transform="none"
    )
    expected = get_sign(scorer) * selection.cross_val_score(reference, X, y, scoring=scorer, cv=FOLDS)
    np.testing.assert_allclose(get_split_scores(result), [expected, expected], rtol=1e-8)
    assert result.winner.interval[0] < result.winner.estimate < result.winner.interval[1]


@pytest.mark.parametrize("scorer", ["neg_median_absolute_error", "explained_variance"])
def test_the_winner_is_scikit_learns_on_any_number_of_threads(scorer):
    alphas = [1, 30, 1000]
    reference = selection.GridSearchCV(Ridge(), {"alpha": alphas}, scoring=scorer, cv=FOLDS).fit(X, Y)
    options = {"model": ("ridge", {"alpha": alphas}), "scale": "none", "metric": scorer, "cv": FOLDS}
    one, two = (foldwise.tune(X, Y, threads=threads, **options).winner for threads in (1, 2))
    assert one == two
    assert (one.params, one.score) == (
        reference.best_params_,
        pytest.approx(get_sign(scorer) * reference.best_score_),
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("y", [BINARY_TARGET, MULTICLASS_TARGET])
def test_scores_from_counts_are_scikit_learns_where_splits_lack_a_class(y):
    functions = [metrics.precision_score, metrics.recall_score, metrics.f1_score, metrics.jaccard_score]
    averages = [{"average": average} for average in ("weighted", "macro", "micro")]
    averages += [{"pos_label": 0}, {"pos_label": 1}] * (y is BINARY_TARGET)
    scorers = [metrics.make_scorer(function, **average) for function in functions for average in averages]
    scorers += [metrics.make_scorer(metrics.fbeta_score, beta=0.5, **average) for average in averages]
    weights = np.linspace(0.5, 2, len(y))
    cv = list(selection.ShuffleSplit(8, test_size=3, random_state=0).split(X))
    predictions = [
        GaussianNB().fit(X[rows], y[rows], weights[rows]).predict(X[held_out]) for rows, held_out in cv
    ]
    for scorer in scorers:
        result = foldwise.compare(
            X, y, models=[GaussianNB()], metric=scorer, cv=cv, weight=weights, checks=False
        )
        # The engine's own metrics skip a split on which they are not defined.
        if result.to_dict()["metric"] in ("precision", "recall", "f1"):
            continue
        expected = [
            scorer._score_func(y[held_out], predicted, sample_weight=weights[held_out], **scorer._kwargs)
            for predicted, (_, held_out) in zip(predictions, cv, strict=True)
        ]
        np.testing.assert_allclose(get_split_scores(result)[0], expected, atol=1e-12, err_msg=repr(scorer))


def test_several_scorers_stay_distinct_and_take_weights():
    weights = RANDOM.uniform(0.5, 2, len(Y))
    predicted = (X[:, 0] > 0).astype(int)
    scorers = {f"f{beta}": metrics.make_scorer(metrics.fbeta_score, beta=beta) for beta in (2, 3)}
    result = foldwise.score(
        {"guess": predicted}, BINARY_TARGET, metric=scorers | {"own": "accuracy"}, weight=weights
    )
    actual = result.to_dict()["models"][0]["candidates"][0]["metrics"]
    assert list(actual) == ["f2", "f3", "accuracy"]
    for beta in (2, 3):
        expected = metrics.fbeta_score(BINARY_TARGET, predicted, beta=beta, sample_weight=weights)
        assert actual[f"f{beta}"]["score"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "options", [{"folds": 10}, {"folds": 2, "repeats": 15}, {"folds": 5, "repeats": 10}, {"holdout": 0.3}]
)
def test_the_interval_of_a_mean_loss_is_as_wide_as_the_engines_own(options):
    """The scorer is a black box, and the engine's mae is summed by row. Repeats must not narrow it."""
    black_box = metrics.make_scorer(
        lambda y, predicted: np.abs(y - predicted).mean(), greater_is_better=False
    )
    ratios = []
    for seed in range(8):
        built_in, custom = (
            foldwise.compare(X, Y, models="linear", metric=metric, seed=seed, checks=False, **options).winner
            for metric in ("mae", black_box)
        )
        assert custom.score == pytest.approx(built_in.score)
        ratios.append(np.ptp(custom.interval) / np.ptp(built_in.interval))
    assert 0.9 < np.mean(ratios) < 1.4


def test_selection_bias_among_random_predictors_is_removed():
    scorer = metrics.make_scorer(lambda truth, predicted: np.mean(truth == predicted))
    winners = []
    for seed in range(10):
        truth, *random_predictions = np.random.default_rng(seed).integers(2, size=(41, 200))
        winners.append(foldwise.score(dict(enumerate(random_predictions)), truth, metric=scorer).winner)
    assert np.mean([winner.score for winner in winners]) > 0.56
    assert np.mean([winner.estimate for winner in winners]) == pytest.approx(0.5, abs=0.025)


def test_a_curve_takes_a_scorer_with_no_bound():
    scorer = metrics.make_scorer(compute_profit)
    result = foldwise.curve(
        X, BINARY_TARGET, model="naive_bayes:var_smoothing=1e-9", metric=scorer, cv=FOLDS, goal=50
    )
    expected = selection.cross_validate(
        GaussianNB(), X, BINARY_TARGET, scoring=scorer, cv=FOLDS, return_train_score=True
    )
    last = result.to_frame().iloc[-1]
    assert last["validation"] == pytest.approx(expected["test_score"].mean())
    assert last["train"] == pytest.approx(expected["train_score"].mean())


def test_the_winner_is_tested_reported_saved_and_pickled(tmp_path):
    options = {"models": "ridge:alpha=1,9", "metric": "neg_median_absolute_error", "nested": True, "folds": 3}
    result = foldwise.compare(X[:100], Y[:100], test=(X[100:], Y[100:]), save=tmp_path / "m", **options)
    errors = result.predict(X[100:]) - Y[100:]
    assert result.to_dict()["test"]["score"] == pytest.approx(np.median(np.abs(errors)))
    assert "median_absolute_error" in pickle.loads(pickle.dumps(result)).to_html()
    del result
    tested = foldwise.test(tmp_path / "m", X[100:], Y[100:])
    assert tested.to_dict()["test"]["score"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert "Expected " not in tested.to_html()


def test_a_candidate_that_the_scorer_cannot_score_fails_with_the_cause():
    counts = np.maximum(0, np.round(Y - 10))
    options = {"models": ["linear", "baseline"], "task": "regression", "target_transform": "none", "folds": 3}
    result = foldwise.compare(X, counts, metric="neg_mean_poisson_deviance", **options)
    assert result.winner.model == "baseline"
    assert "strictly positive" in str(result)
    with pytest.warns(UserWarning, match="mean_poisson_deviance failed"):
        result = foldwise.compare(X, counts, metric=["mae", "neg_mean_poisson_deviance"], **options)
    assert result.winner.model == "linear"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": lambda model, x, y: model.coef_[0]}, "asks for the fitted estimator's coef_"),
        ({"metric": lambda model, x, y: x[:, 0].mean()}, "asks for the features"),
        ({"metric": metrics.max_error}, r"make_scorer\(max_error\)"),
        ({"metric": "explained_variance", "folds": "loo"}, "one row in each"),
        ({"metric": "explained_variance", "folds": 150}, "one row in each"),
        ({"metric": "explaned_variance"}, 'Did you mean "explained_variance"'),
        ({"metric": "f1_weighted", "task": "regression"}, "scores classes"),
    ],
)
def test_what_cannot_be_scored_is_rejected_with_the_cause(options, message):
    with pytest.raises(foldwise.InputError, match=message):
        foldwise.compare(X, Y, models="linear", **options)
