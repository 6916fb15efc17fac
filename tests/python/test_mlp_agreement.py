"""Scores against scikit-learn's MLP. Two networks never have equal weights, so the scores agree loosely."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("class_count", "activation", "alpha"),
    [(0, "relu", 1e-4), (0, "tanh", 1e-4), (0, "identity", 100), (2, "relu", 0.1), (3, "tanh", 0.1)],
)
def test_scores_are_close_to_those_of_scikit_learn(foldwise_json, tmp_path, class_count, activation, alpha):
    random = np.random.default_rng(0)
    X = random.normal(size=(2400, 3))
    y = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(scale=0.8, size=len(X))
    y = np.digitize(y, [-0.5, 0.5][: class_count - 1]) if class_count else y / y.std()
    folds = np.arange(len(X)) % 2
    pd.DataFrame(X, columns=list("abc")).assign(y=y, fold=folds).to_csv(tmp_path / "t.csv", index=False)

    params = {"activation": activation, "alpha": alpha, "learning_rate_init": 0.01, "max_iter": 30}
    spec = "mlp:hidden_layer_sizes=16x16" + "".join(f":{name}={value}" for name, value in params.items())
    kind, task, metric, scorer = (
        (MLPClassifier, "classification", "log_loss", "neg_log_loss")
        if class_count
        else (MLPRegressor, "regression", "mse", "neg_mean_squared_error")
    )
    arguments = ["--target", "y", "--task", task, "--fold-column", "fold", "--metric", metric, "--no-checks"]
    result = foldwise_json("compare", tmp_path / "t.csv", *arguments, "--model", spec)

    peer = make_pipeline(StandardScaler(), kind(hidden_layer_sizes=(16, 16), random_state=0, **params))
    expected = -cross_val_score(peer, X, y, cv=PredefinedSplit(folds), scoring=scorer)
    np.testing.assert_allclose(result["models"][0]["candidates"][0]["split_scores"], expected, rtol=0.08)
