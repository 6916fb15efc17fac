"""A case's learner and metric in scikit-learn's terms."""

from typing import Any

import lightgbm
import numpy as np
from sklearn import ensemble, linear_model, metrics, neighbors, svm, tree
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from benchmarks.wide.cases import Case

# (regressor, classifier) for each learner.
ESTIMATORS: dict[str, tuple[Any, Any]] = {
    "linear": (linear_model.LinearRegression(), None),
    "ridge": (linear_model.Ridge(), None),
    "lasso": (linear_model.Lasso(), None),
    "elastic_net": (linear_model.ElasticNet(), None),
    "polynomial": (make_pipeline(PolynomialFeatures(), linear_model.LinearRegression()), None),
    "logistic": (None, linear_model.LogisticRegression()),
    "lda": (None, LinearDiscriminantAnalysis()),
    "naive_bayes": (None, GaussianNB()),
    "knn": (neighbors.KNeighborsRegressor(), neighbors.KNeighborsClassifier()),
    "svm": (svm.SVR(), svm.SVC()),
    "tree": (tree.DecisionTreeRegressor(), tree.DecisionTreeClassifier()),
    "forest": (ensemble.RandomForestRegressor(), ensemble.RandomForestClassifier()),
    "boosting": (lightgbm.LGBMRegressor(verbose=-1), lightgbm.LGBMClassifier(verbose=-1)),
}
PARAMETERS = {"degree": "polynomialfeatures__degree", "max_iter": "n_estimators"}


def compute_specificity(truth: Any, predicted: Any) -> float:
    """LogisticRegressionCV relabels the classes, and with them a scorer's own `pos_label`."""
    return float(metrics.recall_score(truth, predicted, pos_label=np.min(truth)))


ERROR_RATE_SCORER = metrics.make_scorer(metrics.zero_one_loss, greater_is_better=False)
SCORERS = {
    "mse": "neg_mean_squared_error",
    "rmse": "neg_root_mean_squared_error",
    "rmsle": "neg_root_mean_squared_log_error",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "error_rate": ERROR_RATE_SCORER,
    # Cases give both kinds of mistake a cost of one.
    "cost": ERROR_RATE_SCORER,
    "specificity": metrics.make_scorer(compute_specificity),
    "mcc": "matthews_corrcoef",
    "log_loss": "neg_log_loss",
    "brier": "neg_brier_score",
}


def make_estimator(case: Case) -> Any:
    return clone(ESTIMATORS[case.learner][case.shape.class_count > 0])


def translate_params(case: Case, candidate: dict[str, Any]) -> dict[str, Any]:
    """`candidate` under scikit-learn's names, without the parameters that `case` leaves at defaults."""
    return {
        PARAMETERS.get(name, name): value for name, value in candidate.items() if f":{name}=" in case.model
    }


def get_case_scorer(case: Case) -> Any:
    metric = case.primary_metric
    return metrics.get_scorer(
        "roc_auc_ovr" if metric == "roc_auc" and case.shape.class_count > 2 else SCORERS.get(metric, metric)
    )
