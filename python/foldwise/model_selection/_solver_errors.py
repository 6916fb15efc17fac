"""Estimates how far scikit-learn's solvers for linear classifiers stop from the optimum.

Along each eigenvector of the loss's Hessian at the optimum, a solver starts at zero and approaches the
optimal coefficient. What remains is bounded by its stopping rule, plus what its iterations cannot remove at
its rate of convergence, and never exceeds the coefficient itself. The constants err towards a larger error,
which only costs a reference fit.
"""

from dataclasses import dataclass

import numpy as np

from foldwise._types import Floats, Params
from foldwise.model_selection._convergence import MAX_PROBABILITY_ERROR, MAX_RELATIVE_ERROR, Risk
from foldwise.model_selection._mapping import Settings
from foldwise.model_selection._training_sample import TrainingSample

# Beyond this condition number, neither the eigenvalues nor a solver's arithmetic can be relied on.
MAX_CONDITION_NUMBER = 1e11
# Of log-odds, where a scorer reads probabilities.
MAX_LOG_ODDS_ERROR = 0.3


@dataclass(frozen=True)
class Optimum:
    """A candidate's solution, for the class nearest to separable, with the loss as a weighted mean."""

    # For each eigenvector: the loss's curvature, that plus the L2 penalty's, the coefficient's absolute
    # value, and the root mean square of the rows' coordinates.
    curvatures: Floats
    penalized_curvatures: Floats
    coefficients: Floats
    spreads: Floats
    # Over all classes.
    max_curvature: float
    max_coefficient: float
    score_deviation: float
    # The change in a typical uncertain row's probability for each unit of its score. Zero for a margin.
    probability_slope: float
    # The norm of the gradient at zero, times the fraction of rows in the smaller class.
    gradient_scale: float
    # The step of SAG, times the total weight, is the inverse of this.
    max_row_curvature: float
    # How many of the table's columns each sampled one stands for.
    column_factor: float


def _compute_row_weights(sample: TrainingSample, class_weight: float | str) -> Floats:
    labels = sample.y.astype(np.intp)
    if class_weight == "balanced":
        totals = np.bincount(labels, sample.weights)
        return np.asarray(sample.weights * totals.mean() / totals[labels])
    return sample.weights * np.where(labels == 1, 1.0 if class_weight == "none" else float(class_weight), 1)


def _to_scores(outputs: Floats, has_probabilities: bool, y: Floats) -> tuple[Floats, Floats]:
    """Rows by outputs: the linear scores, and the loss's second derivatives."""
    is_binary = outputs.shape[1] == 1
    if not has_probabilities:
        signs = np.where(y[:, None] == np.arange(outputs.shape[1]) + is_binary, 1, -1)
        return outputs, np.where(signs * outputs < 1, 2.0, 0.0)
    probabilities = np.clip(outputs, 1e-100, 1 - 1e-16)
    scores = np.log(probabilities)
    scores -= np.log1p(-probabilities) if is_binary else scores.mean(axis=1, keepdims=True)
    return scores, probabilities * (1 - probabilities)


def analyze_optimum(
    sample: TrainingSample, params: Params, outputs: Floats, has_probabilities: bool
) -> Optimum | None:
    """`outputs` are the engine's for the sample's rows. None if the engine's fit failed."""
    if not np.isfinite(outputs).all():
        return None
    weights = _compute_row_weights(sample, params["class_weight"])
    total_weight = weights.sum()
    weights = weights / total_weight
    scores, row_curvatures = _to_scores(outputs, has_probabilities, sample.y)
    mean_curvatures = weights @ row_curvatures
    output = int(mean_curvatures.argmin())
    scores, row_curvatures = scores[:, output], row_curvatures[:, output]

    is_intercept_free = params["intercept_scaling"] == "none"
    constant = (params["fit_intercept"] == "true") * (
        1 if is_intercept_free else float(params["intercept_scaling"])
    )
    design = np.column_stack([sample.X, np.full(len(weights), constant)])
    weighted = design.T * (weights * row_curvatures)
    curvatures, directions = np.linalg.eigh(weighted @ design)
    curvatures = np.maximum(curvatures, 1e-15 * curvatures[-1] + 1e-100)
    coefficients = (weighted @ scores) @ directions / curvatures
    coordinates = design @ directions
    squared_spreads = np.einsum("ij,ij->j", coordinates, coordinates) / len(design)

    l2_fraction = 1 - float(params.get("l1_ratio", params.get("penalty") == "l1"))
    penalty = 0 if params["C"] == "none" else l2_fraction / (float(params["C"]) * total_weight)
    column_factor = sample.column_count / sample.X.shape[1]
    # Rows that the sampled columns do not separate may be separable by all of them.
    may_separate = column_factor > 1 and 5 * sample.column_count > sample.row_count
    penalties = penalty * (1 - is_intercept_free * directions[-1] ** 2) + 1e-100
    is_positive = sample.y == (1 if outputs.shape[1] == 1 else output)
    gradient = (weights * (is_positive - 0.5)) @ design * (1 if has_probabilities else 4)
    max_squared_norm = np.einsum(
        "ij,ij,i->i", design, design, np.maximum(weights * len(weights) / 3, 1)
    ).max()
    return Optimum(
        curvatures=curvatures,
        penalized_curvatures=curvatures * (not may_separate) + penalties,
        coefficients=np.abs(coefficients),
        spreads=np.sqrt(squared_spreads),
        max_curvature=max(curvatures[-1], squared_spreads.max() * mean_curvatures.max()) + penalty,
        max_coefficient=np.abs(directions @ coefficients).max(),
        score_deviation=scores.std(),
        probability_slope=has_probabilities
        * (weights @ row_curvatures**2)
        / (mean_curvatures[output] + 1e-100),
        gradient_scale=np.linalg.norm(gradient) * min(is_positive.mean(), 1 - is_positive.mean()),
        max_row_curvature=(max_squared_norm * column_factor / 2 + 2 * penalty) / total_weight,
        column_factor=column_factor,
    )


def _estimate_coefficient_errors(optimum: Optimum, solver: str, tolerance: float, max_iter: int) -> Floats:
    curvatures = optimum.penalized_curvatures
    if solver in ("sag", "saga"):
        # They stop when an epoch changes no coefficient by more than `tol` times the largest.
        rates = np.minimum(curvatures / optimum.max_row_curvature, 0.3)
        stopping_errors = tolerance * optimum.max_coefficient / rates
        exponents = rates * max_iter
    else:
        stopping_errors = tolerance * (optimum.gradient_scale if solver == "liblinear" else 1) / curvatures
        if solver == "lbfgs":
            exponents = np.minimum(1.5 * np.sqrt(curvatures / optimum.max_curvature), 0.5) * max(
                max_iter - 5, 0
            )
        else:
            # A Newton step from zero adds about a unit to the scores, until it converges quadratically.
            exponents = np.full_like(curvatures, max(max_iter - 4 - optimum.score_deviation, 0) / 2)
            exponents[curvatures < 1e-7 * optimum.max_curvature] = 0
    return np.asarray(
        np.minimum(stopping_errors + optimum.coefficients * np.exp(-exponents), optimum.coefficients)
    )


def estimate_solver_risk(optimum: Optimum | None, settings: Settings, reads_probabilities: bool) -> Risk:
    """`settings` are LogisticRegression's or LinearSVC's, for a solver of the primal problem."""
    if optimum is None:
        return Risk(np.inf)
    # A direction in which no row varies changes no score.
    is_relevant = optimum.spreads > 1e-12 * optimum.spreads.max()
    if optimum.max_curvature > MAX_CONDITION_NUMBER * optimum.penalized_curvatures[is_relevant].min(
        initial=np.inf
    ):
        return Risk(np.inf)
    solver = settings.get("solver", "liblinear")
    errors = _estimate_coefficient_errors(optimum, solver, settings["tol"], settings["max_iter"])
    squared_errors = optimum.column_factor * errors**2
    score_error = np.sqrt(squared_errors @ optimum.spreads**2)
    probability_error = np.sqrt(optimum.probability_slope * (squared_errors @ optimum.curvatures))
    # A margin has no probability whose error would bound the fraction of changed labels.
    relative_limit = MAX_RELATIVE_ERROR if optimum.probability_slope else MAX_RELATIVE_ERROR / 2
    ratio = max(
        score_error / (relative_limit * optimum.score_deviation + 1e-12),
        probability_error / MAX_PROBABILITY_ERROR,
        reads_probabilities * score_error / MAX_LOG_ODDS_ERROR,
    )
    is_penalty_dominant = optimum.penalized_curvatures.max() > 10 * optimum.curvatures[-1]
    return Risk(float(ratio), bool(is_penalty_dominant))
