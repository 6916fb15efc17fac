"""Candidates, grouped into families that have the same preprocessing and the same kind of final step."""

import traceback
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn import get_config
from sklearn.utils._param_validation import InvalidParameterError, validate_parameter_constraints

from foldwise._sklearn.equivalence import make_value_key
from foldwise._sklearn.pipelines import is_plain_pipeline, make_candidate
from foldwise.model_selection import _mappings, _tree_mappings
from foldwise.model_selection._mapping import EstimatorMapping, Settings, get_defaults
from foldwise.model_selection._route import REJECTION_ERRORS, require_or_fall_back
from foldwise.model_selection._sparse_mappings import SPARSE_MAPPINGS

MAPPINGS = SPARSE_MAPPINGS | _mappings.MAPPINGS | _tree_mappings.MAPPINGS

Candidates = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Family:
    # They belong to the user's estimator, and must not be fitted or modified.
    transformers: list[Any]
    final: Any
    # Of the final step's parameters, as in "ridge__".
    prefix: str
    mapping: EstimatorMapping
    # The final step's parameters, by index into the call's candidates.
    settings: dict[int, Settings]

    @property
    def sparse_mapping(self) -> EstimatorMapping | None:
        """It replaces `mapping` where the engine gets a sparse matrix."""
        return SPARSE_MAPPINGS.get(type(self.final))


@dataclass
class Grouping:
    families: list[Family] = field(default_factory=list)
    # Why a candidate is in no family.
    reasons: dict[int, str] = field(default_factory=dict)
    # For the candidates among those that break a parameter constraint, the traceback that `fit` would give.
    tracebacks: dict[int, str] = field(default_factory=dict)


class _ConstraintChecker:
    """Checks each distinct value of each parameter once."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind
        self._errors: dict[Hashable, tuple[str, str] | None] = {}

    def find_errors(self, params: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
        """The message and the traceback of each invalid parameter."""
        errors = {}
        for name, value in params.items():
            key = name, make_value_key(value)
            if key not in self._errors:
                self._errors[key] = self._check_value(name, value)
            if error := self._errors[key]:
                errors[name] = error
        return errors

    def _check_value(self, name: str, value: Any) -> tuple[str, str] | None:
        try:
            validate_parameter_constraints(
                self._kind._parameter_constraints, {name: value}, self._kind.__name__
            )
        except InvalidParameterError as error:
            return str(error).rstrip("."), traceback.format_exc()
        return None


def _add_family(
    grouping: Grouping, estimator: Any, prefix: str, tails: Mapping[int, Mapping[str, Any]]
) -> None:
    *transformers, final = [step for _, step in estimator.steps] if prefix else [estimator]
    kind: Any = type(final)
    require_or_fall_back(kind in MAPPINGS, f"the engine does not implement {kind.__name__}")
    if prefix:
        estimator._validate_steps()
    defaults, checker = get_defaults(kind), _ConstraintChecker(kind)
    base = {name: getattr(final, name) for name in defaults}
    base_errors = checker.find_errors(
        {name: value for name, value in base.items() if value is not defaults[name]}
    )
    members: dict[int, Settings] = {}
    for index, tail in tails.items():
        if tail.keys() <= base.keys():
            settings = {**base, **tail}
        else:
            settings = make_candidate(final, tail).get_params(deep=False)
        errors = {name: error for name, error in base_errors.items() if name not in tail}
        errors |= checker.find_errors(tail)
        if not errors:
            members[index] = settings
            continue
        grouping.reasons[index], text = errors[min(errors)]
        if not get_config()["skip_parameter_validation"]:
            grouping.tracebacks[index] = text
    used = [step for step in transformers if step is not None and not isinstance(step, str)]
    if members:
        grouping.families.append(Family(used, final, prefix, MAPPINGS[kind], members))


def group_families(estimator: Any, candidates: Candidates) -> Grouping:
    grouping = Grouping()
    prefix = f"{estimator.steps[-1][0]}__" if is_plain_pipeline(estimator) else ""
    groups: dict[Hashable, tuple[dict[str, Any], dict[int, dict[str, Any]]]] = {}
    for index, params in enumerate(candidates):
        head = {name: value for name, value in params.items() if not name.startswith(prefix)}
        key = frozenset((name, make_value_key(value)) for name, value in head.items())
        tail = {name.removeprefix(prefix): value for name, value in params.items() if name not in head}
        groups.setdefault(key, (head, {}))[1][index] = tail
    for head, tails in groups.values():
        try:
            require_or_fall_back("steps" not in head, "the grid replaces the pipeline's steps")
            _add_family(grouping, make_candidate(estimator, head) if head else estimator, prefix, tails)
        except (*REJECTION_ERRORS, AttributeError) as error:
            grouping.reasons |= dict.fromkeys(tails, str(error))
    return grouping
