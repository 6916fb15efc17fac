"""The interface between one scikit-learn estimator class and the engine's learners.

A mapping translates one candidate at a time. Whatever it rejects runs as a fit of the estimator itself, and
the other candidates stay on the engine.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.utils._param_validation import validate_parameter_constraints

from foldwise._sklearn.responses import decode_response
from foldwise._types import Array, Floats, Params
from foldwise.model_selection._route import FallbackRequired, require_or_fall_back

if TYPE_CHECKING:
    from foldwise.model_selection._sweeps import SweepGroup

Settings = Mapping[str, Any]
# The reason, by index into SweepGroup.candidates.
Rejections = dict[int, str]


class SplitSizesDiffer(Exception):
    """The translation needs the training row count, so it is repeated for each split."""


@dataclass(frozen=True)
class DataTraits:
    """What the final step is given, after any transformers."""

    feature_count: int
    # The sorted labels. Empty for regression.
    classes: Array
    min_training_rows: int
    max_training_rows: int
    dtype: np.dtype[Any]
    # Whether scikit-learn would get a sparse matrix. The engine's copy may be dense.
    is_sparse: bool
    has_missing: bool
    has_sample_weights: bool
    # The response methods that the call reads of this candidate.
    methods: frozenset[str]
    # Replaces random_state=None. It draws once a call from NumPy's global generator.
    get_default_seed: Callable[[], int]

    def get_training_row_count(self) -> int:
        """For a parameter that is a fraction of the rows."""
        if self.min_training_rows != self.max_training_rows:
            raise SplitSizesDiffer
        return self.min_training_rows

    def get_seed(self, random_state: Any) -> int:
        """A RandomState is not advanced, since scikit-learn fits clones."""
        if random_state is None:
            return self.get_default_seed()
        if isinstance(random_state, np.random.RandomState):
            _, key, position, *_ = random_state.get_state()
            return int(np.random.SeedSequence([*map(int, key), int(position)]).generate_state(1)[0])
        return int(random_state)


@dataclass(frozen=True)
class EngineCandidate:
    """Equal candidates are scored once. Those that differ only in `params` share one sweep."""

    model: str
    params: Params
    # A wrapper of the learner, such as "calibrated".
    variant: str = ""
    # None if the result does not depend on random draws or tie-breaks.
    seed: int | None = None
    # Factors on the rows' weights in the fit, never in the scores: one for each of DataTraits.classes, or
    # "balanced", which is computed on each split's training rows as compute_class_weight does.
    class_weights: tuple[float, ...] | Literal["balanced"] | None = None
    # The methods that EstimatorMapping.compute_response reproduces.
    methods: tuple[str, ...] = ("predict", "predict_proba")
    # Any hashable value that compute_response needs.
    response_options: Any = None
    # Why the scores may differ from scikit-learn's, for `route_.reason`.
    note: str = field(default="", compare=False)


class EstimatorMapping:
    """Subclasses override `translate`, and whichever defaults do not hold."""

    # Whether the learner imputes means and standardizes by itself, so that a default SimpleImputer and
    # StandardScaler before it need no pass of their own.
    uses_encoder = True
    # Whether a column that is constant in training, but not in held-out rows, changes predictions.
    is_sensitive_to_constants = True
    # Whether the estimator casts X to float32. The engine then gets the rounded values.
    rounds_to_float32 = False
    # Whether NaN may reach the learner. `translate` can still reject DataTraits.has_missing.
    accepts_missing = False
    # Whether the learner needs a sparse matrix, to which a dense one is converted.
    requires_sparse = False
    # Whether the learner reproduces `sample_weight`.
    accepts_weights = False
    # Whether the learner's outputs are probabilities, as opposed to margins or votes.
    has_probabilities = True
    # Whether the engine's metrics apply to its outputs: `predict` is their argmax, `predict_proba` equals
    # them, and a binary `decision_function` ranks the rows as they do.
    has_standard_responses = True

    def translate(self, settings: Settings, data: DataTraits) -> EngineCandidate:
        """Raises FallbackRequired to reject the candidate.

        `settings` are all of get_params(deep=False), and satisfy the class's parameter constraints.
        """
        raise NotImplementedError

    def compute_response(
        self, candidate: EngineCandidate, method: str, values: Floats, class_count: int
    ) -> Array:
        """From the engine's rows by outputs, in the form that _sklearn/responses.py describes."""
        return decode_response(method, values, class_count, self.has_probabilities)

    def get_min_probability(self, metrics: Sequence[str]) -> float:
        """For two classes the engine holds one probability, where scikit-learn may use a margin, or two.

        A candidate is rejected if the probability of a row's own class falls below this.
        """
        return 0

    def is_dense_faster(self, row_count: int, column_count: int, nonzero_count: int, fit_count: int) -> bool:
        """Whether one sweep of a dense copy should take less time than `fit_count` sparse fits."""
        return True

    def check_data(self, group: "SweepGroup") -> Rejections:
        """Runs before each sweep. A rejection applies to the splits of `group.batch`."""
        return {}

    def check_results(self, group: "SweepGroup", indices: Sequence[int]) -> Rejections:
        """Runs once on every group that has its candidates' first split, after all the sweeps.

        A rejection applies to every split. `indices` are the candidates that decide the result: a search's
        best, if it is in this group, or else all of them. Any candidate of the group may be rejected.
        """
        return {}


@cache
def get_defaults(kind: Any) -> dict[str, Any]:
    return dict(kind().get_params(deep=False))


def is_same_value(value: Any, other: Any) -> bool:
    return value is other or (isinstance(value, str | Real) and bool(value == other))


def has_defaults(estimator: Any, ignored: set[str]) -> bool:
    defaults = get_defaults(estimator.__class__)
    return all(
        name in ignored or is_same_value(getattr(estimator, name), value) for name, value in defaults.items()
    )


def require_defaults(kind: Any, settings: Settings, handled: set[str] | frozenset[str]) -> None:
    """Rejects any other parameter that is set, so that one which a later release adds is safe."""
    for name, default in get_defaults(kind).items():
        if name not in handled and not is_same_value(settings[name], default):
            raise FallbackRequired(
                f"the engine does not reproduce {kind.__name__}({name}={settings[name]!r})"
            )


def get_valid_settings(estimator: Any) -> Settings:
    """For a nested estimator. An invalid parameter raises ValueError, which rejects the candidate."""
    settings: Settings = estimator.get_params(deep=False)
    validate_parameter_constraints(estimator._parameter_constraints, settings, type(estimator).__name__)
    return settings


def translate_class_weight(
    class_weight: Any, data: DataTraits
) -> tuple[float, ...] | Literal["balanced"] | None:
    """The value of EngineCandidate.class_weights for scikit-learn's `class_weight`."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        return "balanced"
    labels = data.classes.tolist()
    require_or_fall_back(
        isinstance(class_weight, dict) and class_weight.keys() <= set(labels),
        f"the engine does not reproduce class_weight={class_weight!r}",
    )
    weights = tuple(float(class_weight.get(label, 1)) for label in labels)
    require_or_fall_back(all(0 < weight < np.inf for weight in weights), "a class weight is not positive")
    return None if set(weights) == {1} else weights
