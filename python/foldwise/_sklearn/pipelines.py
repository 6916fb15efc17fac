"""One candidate as a sequence of steps, each with a key that tells it apart from other candidates' steps."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from foldwise._sklearn.equivalence import find_unused_parameters, get_iteration_parameter, has_restarts
from foldwise._sklearn.rounds import get_rounds_parameter
from foldwise._types import Floats

# It differs between releases of scikit-learn.
_DEFAULT_TRANSFORM_INPUT = Pipeline([]).transform_input


def is_plain_pipeline(estimator: Any) -> bool:
    # A subclass may run its steps in its own way, as imbalanced-learn's does.
    if type(estimator) is not Pipeline or not estimator.steps or estimator.verbose:
        return False
    return not estimator.transform_input or estimator.transform_input == _DEFAULT_TRANSFORM_INPUT


class Step(NamedTuple):
    name: str
    estimator: Any
    # After the same earlier steps, steps with equal keys learn the same.
    key: Hashable

    @property
    def is_skipped(self) -> bool:
        return self.estimator is None or (isinstance(self.estimator, str) and self.estimator == "passthrough")


@dataclass(frozen=True)
class CandidatePipeline:
    transformers: tuple[Step, ...]
    # Its key leaves out unused parameters, and whichever of the next two values is set.
    final: Step
    # The boosting rounds or trees, if one fit can serve several numbers of them.
    rounds: int | None = None
    # The limit on the solver's iterations or restarts, if fits under several limits can share work.
    max_iterations: int | None = None

    @staticmethod
    def from_template(
        template: Any, keys: Mapping[str, Hashable], values: Mapping[str, Any], shares_fits: bool = True
    ) -> "CandidatePipeline":
        """`keys` identify `values`. Without `shares_fits`, only equal candidates have equal final steps."""
        estimator = make_candidate(template, values)
        if is_plain_pipeline(estimator) and "steps" not in keys:
            parts = [(name, step, f"{name}__") for name, step in estimator.steps]
        else:
            parts = [("model", estimator, "")]
        *transformers, (name, final, prefix) = parts

        def make_key(prefix: str, excluded: Collection[str] = ()) -> Hashable:
            return frozenset(excluded), frozenset(
                (name, key)
                for name, key in keys.items()
                if f"{name}__".startswith(prefix) and name.removeprefix(prefix) not in excluded
            )

        steps = tuple(Step(name, step, make_key(prefix)) for name, step, prefix in transformers)
        if not shares_fits:
            return CandidatePipeline(steps, Step(name, final, make_key(prefix)))
        rounds_name = get_rounds_parameter(final)
        limit_name = rounds_name or get_iteration_parameter(final)
        limit = getattr(final, limit_name) if limit_name else None
        excluded = find_unused_parameters(final)
        min_limit = 0 if has_restarts(final) else 1
        if limit_name in (None, *excluded) or not isinstance(limit, Integral) or int(limit) < min_limit:
            return CandidatePipeline(steps, Step(name, final, make_key(prefix, excluded)))
        step = Step(name, final, make_key(prefix, {*excluded, str(limit_name)}))
        if rounds_name:
            return CandidatePipeline(steps, step, rounds=int(limit))
        return CandidatePipeline(steps, step, max_iterations=int(limit))

    @property
    def fit_key(self) -> Hashable:
        """Candidates with equal keys can share one fit."""
        return tuple(step.key for step in (*self.transformers, self.final))

    def get_branch_key(self, depth: int) -> Hashable:
        is_final = depth == len(self.transformers)
        return is_final, (self.final if is_final else self.transformers[depth]).key

    def prepend_encoder(self, encoder: Any) -> "CandidatePipeline":
        return (
            self
            if encoder is None
            else replace(self, transformers=(Step("encode", encoder, ()), *self.transformers))
        )

    def fit_steps(self, X: Any, y: Any, weights: Floats | None, seed: int) -> list[tuple[str, Any]]:
        used = [step for step in (*self.transformers, self.final) if not step.is_skipped]
        steps = [(step.name, clone_with_seed(step.estimator, seed)) for step in used]
        for _, transformer in steps[:-1]:
            X = fit_transformer(transformer, X, y, make_weight_params(transformer, weights, is_final=False))
        steps[-1][1].fit(X, y, **make_weight_params(steps[-1][1], weights, is_final=True))
        return steps


def clone_estimator(value: Any) -> Any:
    """As `clone`, but it accepts CatBoost with a list parameter, which CatBoost's get_params copies."""
    try:
        return clone(value, safe=False)
    except RuntimeError as error:
        if "CatBoost" not in str(error):
            raise
    if isinstance(value, dict):
        return {name: clone_estimator(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(clone_estimator, value))
    return type(value)(**clone_estimator(value.get_params(deep=False)))


def make_candidate(template: Any, values: Mapping[str, Any]) -> Any:
    """An unfitted copy of `template` with copies of `values` as parameters."""
    estimator = clone_estimator(template)
    return estimator.set_params(**clone_estimator(dict(values))) if values else estimator


def clone_with_seed(estimator: Any, seed: int) -> Any:
    """An unfitted copy, in which `seed` replaces every `random_state` that is None."""
    copy = clone_estimator(estimator)
    params = copy.get_params()
    unseeded = [
        name for name in params if name.rpartition("__")[2] == "random_state" and params[name] is None
    ]
    return copy.set_params(**dict.fromkeys(unseeded, seed % 2**31)) if unseeded else copy


def fit_transformer(transformer: Any, X: Any, y: Any, extra: Mapping[str, Any]) -> Any:
    """Returns the transformed training rows."""
    if hasattr(transformer, "fit_transform"):
        return transformer.fit_transform(X, y, **extra)
    return transformer.fit(X, y, **extra).transform(X)


def make_weight_params(estimator: Any, weights: Floats | None, is_final: bool) -> dict[str, Any]:
    """A final step without `sample_weight` fails, since its score would not be comparable."""
    if weights is None or not (is_final or has_fit_parameter(estimator, "sample_weight")):
        return {}
    prefix = ""
    while is_final and isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return {f"{prefix}sample_weight": weights}
