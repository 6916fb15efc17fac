"""`metric=`: the engine's names, and scikit-learn's scorers and their names, alone or in a list or dict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from foldwise import _engine
from foldwise._runtime.session import Session
from foldwise._sklearn.metric_mapping import PROBABILITY_METRICS, RANKING_METRICS, find_engine_metric
from foldwise._sklearn.responses import METHODS, clip_probabilities, current_block, encode_response
from foldwise._tables import InputMetadata
from foldwise._types import Floats

if TYPE_CHECKING:
    from foldwise._sklearn.scorers import SklearnScorerAdapter

ENGINE_METRICS = _engine.get_metric_names()


def _is_scorer(item: Any) -> bool:
    """Any other string goes to the engine, which knows it or suggests a name."""
    if not isinstance(item, str):
        return True
    is_engine_metric = item.lower() in ENGINE_METRICS or item.lower().startswith("pinball_")
    if "," in item or is_engine_metric or find_spec("sklearn") is None:
        return False
    from sklearn.metrics import get_scorer_names

    names = get_scorer_names()
    if item not in names and (hint := _engine.format_suggestion(item, ENGINE_METRICS + names)):
        raise _engine.InputError(f'there is no metric "{item}".{hint}')
    return item in names


@dataclass(frozen=True)
class SecondaryMetric:
    """One of the engine's metrics, on another response of an external estimator than the primary metric's."""

    name: str
    methods: tuple[str, ...]
    class_count: int

    def get_predictions(self) -> Floats | None:
        """None while a built-in model is scored."""
        responses = current_block.responses
        method = next((name for name in self.methods if name in responses), None)
        if method is None:
            return None
        response = clip_probabilities(responses[method]) if self.name == "log_loss" else responses[method]
        return encode_response(method, response, self.class_count, current_block.has_probabilities)


class StudyMetrics:
    """Replaces the scorers in `options["metric"]` with keys, and resolves those keys for the engine."""

    def __init__(self, session: Session, metadata: InputMetadata, options: dict[str, Any]) -> None:
        self._metadata = metadata
        self._adapters: dict[str, SklearnScorerAdapter] = {}
        self._separates_responses = False
        # Whether the user asks for classes from a threshold on the probabilities, in place of `predict`.
        self.uses_threshold = "threshold" in options or "cost" in options
        # For each metric of a classification, the response methods in order of preference; primary first.
        self.methods: dict[str, tuple[str, ...]] = {}
        # The name of the primary metric if it is one of the engine's, and None for any other scorer.
        self.primary_name: str | None = None

        given = options.get("metric", ())
        if isinstance(given, str) or not isinstance(given, Iterable):
            given = [given]
        entries = list(given.items()) if isinstance(given, Mapping) else [(None, item) for item in given]
        keys = [None if _is_scorer(item) else item for _, item in entries]
        for index, (name, item) in enumerate(entries):
            if keys[index] is None:
                keys[index] = self._add_scorer(session, item, name, index, keys, options)
        if "metric" in options:
            options["metric"] = keys
        if self._adapters:
            session.run.set_metric_resolver(self._resolve_metric)
        names = ",".join(map(str, keys)).lower()
        self.needs_probabilities = any(name in names for name in PROBABILITY_METRICS) or any(
            adapter.methods in (METHODS, ("predict_proba",)) for adapter in self._adapters.values()
        )

    @property
    def scorers(self) -> dict[str, Any]:
        """The scorers that their keys do not identify, by name."""
        return {item.name: item.scorer for key, item in self._adapters.items() if key not in ENGINE_METRICS}

    def register_classifiers(self, run: _engine.Run, has_single_row_splits: bool) -> None:
        """From now on, `methods` records what the engine's metrics need of external classifiers."""
        # The engine pools such splits, which it cannot do for a metric that Python feeds.
        self._separates_responses = not has_single_row_splits and not self.uses_threshold
        for adapter in self._adapters.values():
            adapter.takes_any_output |= adapter.takes_margins
        run.set_metric_resolver(self._resolve_metric)

    def _add_scorer(
        self,
        session: Session,
        item: Any,
        name: str | None,
        index: int,
        keys: list[Any],
        options: dict[str, Any],
    ) -> str:
        from foldwise._sklearn.scorers import SklearnScorerAdapter

        adapter = SklearnScorerAdapter(item, name, index == 0, "weight" in options, session.dispatcher)
        while adapter.name in [*ENGINE_METRICS, *(other.name for other in self._adapters.values())]:
            adapter.name += "_"
        metric = find_engine_metric(adapter.scorer)
        # With more than two classes, average precision has no positive one.
        if (
            metric
            and metric.positive is not None
            and (metric.name, metric.positive) != ("average_precision", 1)
        ):
            options.setdefault("positive", metric.positive)
        key = metric.name if metric and metric.name not in keys else f"scorer {index}"
        self._adapters[key] = adapter
        return key

    def _resolve_metric(self, key: str, classes: list[str], positive: int) -> Any:
        adapter = self._adapters.get(key)
        metric = key.lower() if adapter is None else adapter.bind_target(self._metadata, classes, positive)
        if not classes or (adapter is None and metric not in ENGINE_METRICS):
            return metric if adapter else key
        if adapter is not None and (metric is adapter or len(classes) == 2):
            methods = adapter.methods
        elif metric in RANKING_METRICS and len(classes) == 2:
            methods = ("decision_function", "predict_proba")
        else:
            methods = ("predict_proba",) if metric in RANKING_METRICS + PROBABILITY_METRICS else ("predict",)
        if not self.methods:
            self.primary_name = metric if isinstance(metric, str) else None
        self.methods[key] = methods
        primary_methods = next(iter(self.methods.values()))
        shares_predictions = metric == self.primary_name or (
            methods == primary_methods
            and self.primary_name is not None
            and "log_loss" not in (metric, self.primary_name)
        )
        if isinstance(metric, str) and self._separates_responses and not shares_predictions:
            return SecondaryMetric(metric, methods, len(classes))
        return metric
