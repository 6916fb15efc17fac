"""A drop-in function: scikit-learn's signature and checks of the arguments, and the route that it records."""

import inspect
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec

from sklearn import get_config
from sklearn.metrics._scorer import _SCORERS, _MultimetricScorer, check_scoring
from sklearn.utils._param_validation import make_constraint, validate_parameter_constraints

from foldwise._sklearn.scored_fits import FitSettings
from foldwise.model_selection._context import CallContext, find_unsupported_setting
from foldwise.model_selection._evaluation import Evaluation
from foldwise.model_selection._families import Candidates
from foldwise.model_selection._results import Results
from foldwise.model_selection._route import Route, record_route
from foldwise.model_selection._splits import Split, draw_splits, make_indexable, make_splitter

P = ParamSpec("P")

# Call reads these. `pre_dispatch` has no effect, since a task holds no copy of the rows until it runs.
COMMON = {"estimator", "X", "y", "groups", "cv", "params", "n_jobs", "pre_dispatch", "verbose", "error_score"}


class Call:
    """The arguments that all the functions take."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self._arguments = arguments
        self.estimator, self.verbose = arguments["estimator"], arguments["verbose"]
        self.error_score = arguments.get("error_score", "raise")
        self.X, self.y, self.groups = make_indexable(arguments["X"], arguments["y"], arguments["groups"])
        self._splitter = make_splitter(arguments["cv"], self.y, self.estimator)

    def get_scorer(self, scoring: Any) -> Any:
        """No scorer is returned to the user, so scikit-learn's need no copy."""
        if isinstance(scoring, str) and scoring in _SCORERS:
            return _SCORERS[scoring]
        raise_exc = self.error_score == "raise"
        if (
            isinstance(scoring, list | tuple)
            and scoring
            and all(isinstance(name, str) and name in _SCORERS for name in scoring)
            and len(set(scoring)) == len(scoring)
        ):
            return _MultimetricScorer(scorers={name: _SCORERS[name] for name in scoring}, raise_exc=raise_exc)
        return check_scoring(self.estimator, scoring, raise_exc=raise_exc)

    def draw_splits(self, y: Any) -> Sequence[Split]:
        return draw_splits(self._splitter, self.X, y, self.groups)

    @contextmanager
    def open_context(self, prints_fits: bool = True, **options: Any) -> Iterator[CallContext]:
        """`options` are fields of FitSettings."""
        arguments, start = self._arguments, time.perf_counter()
        settings = FitSettings(
            self.estimator, arguments["params"] or {}, error_score=self.error_score, **options
        )
        with CallContext(
            self.X, settings, arguments["n_jobs"], self.verbose if prints_fits else 0
        ) as context:
            yield context
        route = record_route(context.log.make_route())
        if self.verbose:
            print(f"[foldwise] Done in {time.perf_counter() - start:.1f}s: {route.reason}", file=sys.stderr)

    def evaluate(self, splits: Sequence[Split], candidates: Candidates = ({},), **options: Any) -> Results:
        if not len(splits):
            raise ValueError("cv gave no splits. If it is a generator, it may be exhausted.")
        with self.open_context(**options) as context:
            return Evaluation(context, candidates, self.y, splits).run()


def _make_validator(sklearn_function: Any) -> Callable[[dict[str, Any]], None]:
    """scikit-learn's check of the arguments. It would rebuild the constraints in every call."""
    declared = sklearn_function._skl_parameter_constraints
    constraints = {
        name: list(map(make_constraint, options))
        for name, options in declared.items()
        if not isinstance(options, str)
    }

    def validate_arguments(arguments: dict[str, Any]) -> None:
        for name, value in arguments.items():
            is_valid = name not in constraints or any(
                option.is_satisfied_by(value) for option in constraints[name]
            )
            if not is_valid and not get_config()["skip_parameter_validation"]:
                validate_parameter_constraints(declared, {name: value}, sklearn_function.__name__)

    return validate_arguments


def replace_sklearn_function(
    sklearn_function: Callable[P, Any],
    find_unsupported: Callable[[dict[str, Any]], str | None] = lambda _: None,
) -> Callable[[Callable[..., Any]], Callable[P, Any]]:
    """Decorates a function of a Call and other arguments by name.

    `sklearn_function` runs instead if an argument is unknown to it, or `find_unsupported` gives a reason.
    """
    signature = inspect.signature(sklearn_function)
    validate_arguments = _make_validator(sklearn_function)

    def decorate(function: Callable[..., Any]) -> Callable[P, Any]:
        _, *parameters = inspect.signature(function).parameters

        @wraps(function, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        def call_drop_in(*args: P.args, **kwargs: P.kwargs) -> Any:
            bound = signature.bind(*args, **kwargs)
            unknown = sorted(bound.arguments.keys() - {*COMMON, *parameters})
            validate_arguments(bound.arguments)
            bound.apply_defaults()
            arguments = bound.arguments
            reason = find_unsupported_setting(arguments["n_jobs"]) or find_unsupported(arguments)
            if unknown or reason:
                result = sklearn_function(*args, **kwargs)
                record_route(Route("scikit-learn", reason or f"the argument {', '.join(unknown)} is unknown"))
                return result
            return function(Call(arguments), **{name: arguments[name] for name in parameters})

        vars(call_drop_in)["__signature__"] = signature
        return call_drop_in

    return decorate
