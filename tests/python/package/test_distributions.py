"""SciPy distributions in the grid of a random search."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeRegressor

import foldwise

X = np.random.default_rng(0).normal(size=(40, 2))
Y = X @ [1, 2] + np.random.default_rng(1).normal(size=40)


def search_candidates(model, grid, **options):
    options = {"search": "random", "cv": KFold(2), "metric": "mse", "checks": False, "quiet": True} | options
    return foldwise.compare(X, Y, models=[(model, grid)], **options).to_dict()["models"][0]["candidates"]


def draw_values(model, grid, name, **options):
    return [candidate["params"][name] for candidate in search_candidates(model, grid, **options)]


@pytest.mark.parametrize("model", ["ridge", Ridge()], ids=["built-in", "external"])
def test_draws_follow_the_distribution_and_the_seed(model):
    distribution = stats.loguniform(0.01, 100)
    values = draw_values(model, {"alpha": distribution}, "alpha", candidates=60)
    assert len(set(values)) == 60
    assert stats.kstest(values, distribution.cdf).pvalue > 0.01
    assert draw_values(model, {"alpha": distribution}, "alpha") == values[:20]
    assert not set(draw_values(model, {"alpha": distribution}, "alpha", seed=1)) & set(values)


def test_each_candidate_has_its_own_draw_of_each_parameter():
    grid = {"alpha": stats.uniform(0.1, 0.9), "l1_ratio": stats.uniform(0.1, 0.9)}
    params = [candidate["params"] for candidate in search_candidates("elastic_net", grid, candidates=50)]
    alphas, ratios = ([entry[name] for entry in params] for name in grid)
    assert len(set(alphas)) == len(set(ratios)) == 50
    assert abs(np.corrcoef(alphas, ratios)[0, 1]) < 0.4


def test_an_external_candidate_scores_as_a_refit_with_its_values():
    grid = {"alpha": stats.Uniform(a=1, b=50), "fit_intercept": [True, False]}
    candidates = search_candidates(Ridge(), grid, candidates=8)
    assert {str(candidate["params"]["fit_intercept"]) for candidate in candidates} == {"True", "False"}
    for candidate in candidates:
        params = candidate["params"]
        refit = Ridge(params["alpha"], fit_intercept=str(params["fit_intercept"]) == "True")
        expected = -cross_val_score(refit, X, Y, cv=KFold(2), scoring="neg_mean_squared_error")
        np.testing.assert_allclose(candidate["split_scores"], expected)


@pytest.mark.parametrize("model", ["tree", DecisionTreeRegressor()], ids=["built-in", "external"])
def test_repeated_draws_are_evaluated_once_and_long_ranges_are_not_listed(model):
    assert sorted(draw_values(model, {"max_depth": stats.randint(1, 4)}, "max_depth")) == [1, 2, 3]
    for depths in (range(1, 10**9), range(2, 10**9, 2)):
        values = draw_values(
            model, {"max_depth": depths, "min_samples_leaf": stats.randint(1, 4)}, "max_depth"
        )
        assert len(set(values)) == 20
        assert all(int(value) in depths for value in values)


def test_layer_sizes_may_be_tuples():
    grid = {"hidden_layer_sizes": [(4, 3), (5,)], "max_iter": 2, "alpha": stats.uniform()}
    assert set(draw_values("mlp", grid, "hidden_layer_sizes")) == {"4x3", 5}


@pytest.mark.parametrize(
    ("model", "grid", "options", "message"),
    [
        (
            "ridge",
            {"alpha": stats.expon()},
            {"search": "race"},
            'alpha of ridge is a distrib.*search="random"',
        ),
        (Ridge(), {"alpha": stats.expon()}, {"search": "grid"}, "alpha of Ridge is a distribution"),
        (Ridge(), {"alpha": range(10**12)}, {"search": "grid"}, "a range of over 100,000 values"),
        ("ridge", {"alpha": stats.norm()}, {}, r"alpha must be a number .* its distribution drew -\d"),
        ("tree", {"max_depth": stats.uniform(1, 5)}, {}, "max_depth must be a whole number.*randint"),
        ("ridge", {"alpha": stats.loguniform}, {}, "alpha of ridge cannot be sampled"),
        ("ridge", {"alpha": stats.expon()}, {"candidates": 10**9}, "the limit is 100,000"),
        ("ridge", {"alpha": stats.expon()}, {"seed": -1}, "seed must be a whole number"),
        (DecisionTreeRegressor(), {"max_depth": stats.uniform(1, 5)}, {}, "'max_depth' parameter .* an int"),
    ],
)
def test_an_unusable_distribution_is_named(model, grid, options, message):
    with pytest.raises(foldwise.InputError, match=message):
        search_candidates(model, grid, **options)
