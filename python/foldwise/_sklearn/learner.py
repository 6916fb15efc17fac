"""The object that the engine calls for an external estimator. python/binding/learners.h has the protocol."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.pipeline import Pipeline

from foldwise import _engine
from foldwise._engine import InputError
from foldwise._runtime.session import Session
from foldwise._sklearn import traits
from foldwise._sklearn.context import StudyContext
from foldwise._sklearn.features import EngineFeatures, Representation, fill_missing_values
from foldwise._sklearn.grid import make_axes, sample_candidates
from foldwise._sklearn.inputs import EstimatorInputs
from foldwise._sklearn.pipelines import CandidatePipeline, clone_estimator
from foldwise._sklearn.responses import ResponseSpec, current_block
from foldwise._sklearn.source import SourceTable, take_input_rows, take_rows
from foldwise._sklearn.step_tree import call_methods, describe_shared_work, partition_candidates
from foldwise._sklearn.sweep import Job, format_error, sweep_split
from foldwise._types import Array, Block, Codes, FeatureArrays, Floats, Item, Params, Request, Rows

T = TypeVar("T")

# The attributes that refer to the study's table, which a pickle leaves out.
STUDY_ATTRIBUTES = ("_context", "_inputs", "_latest_input", "_out_of_fold_blocks")


@dataclass(frozen=True, eq=False)
class FittedPipeline:
    steps: list[tuple[str, Any]]
    schema: _engine.Schema
    representation: Representation
    labels: Array
    kernel_columns: Rows | None
    # Of the training columns, if the representation imputes new rows.
    means: Floats | None

    @property
    def estimator(self) -> Any:
        """It takes the user's rows."""
        steps = self.steps
        if isinstance(self.representation, EngineFeatures):
            steps = [("read", self.representation.reader), *steps]
        return steps[0][1] if len(steps) == 1 else Pipeline(steps)

    def predict(self, X: Any, rows: Rows, spec: ResponseSpec) -> Floats:
        X = take_input_rows(X, rows, self.kernel_columns)
        if self.means is not None:
            X = fill_missing_values(X, self.means)
        for _, transformer in self.steps[:-1]:
            X = transformer.transform(X)
        final = self.steps[-1][1]
        methods = spec.select_methods(final)
        outputs = zip(methods, call_methods(final, methods, X), strict=True)
        return spec.encode_responses(spec.to_responses(final, outputs, len(rows)))


class ExternalLearner:
    def __init__(self, name: str, estimator: Any, grid: Mapping[str, Any], context: StudyContext) -> None:
        self.name = name
        self.axes = make_axes(grid)
        self.algorithm = ""
        self.is_bare = traits.is_bare(estimator)
        self._template = clone_estimator(estimator)
        self._stored: list[FittedPipeline] = []
        self._sampled_pipelines = list(map(self._make_pipeline, sample_candidates(self.axes)))

        finals = [pipeline.final.estimator for pipeline in self._sampled_pipelines]
        types = set(map(traits.get_estimator_type, finals))
        if not types <= {None, "classifier", "regressor"} or not all(
            hasattr(item, "predict") for item in finals
        ):
            raise InputError(f"{name} is neither a classifier nor a regressor, so it cannot be scored.")
        self.regression = "classifier" not in types
        self.classification = "regressor" not in types
        self._uses_threshold = context.metrics.uses_threshold
        self._has_ensemble = context.has_ensemble
        self._has_predict_proba = not self.classification or all(
            hasattr(item, "predict_proba") for item in finals
        )
        # With probabilities, the engine reports a threshold of 0.5, which is not such an estimator's.
        self._has_own_threshold = any(map(traits.has_own_threshold, finals)) and not (
            self._uses_threshold or context.metrics.needs_probabilities
        )
        self.probabilities = self._has_predict_proba and not self._has_own_threshold
        self._needs_class_indices = any(traits.get_library_name(final) == "xgboost" for final in finals)

        self._context = context
        self._dispatcher = context.dispatcher
        self._inputs = EstimatorInputs(name, estimator, context)
        self._latest_input: tuple[FeatureArrays, Any] | None = None
        self._out_of_fold_blocks: list[Block] = []
        # Set by bind_rows: the new rows, and the method to call on them.
        self._new_rows: tuple[SourceTable, str] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in STUDY_ATTRIBUTES}

    @property
    def final_estimator(self) -> Any:
        """The one that was last stored."""
        return self._stored[-1].estimator

    def get_settings(self) -> Any:
        """Everything that can change its predictions."""
        return self._template, [(axis.name, list(axis.values.values())) for axis in self.axes]

    def get_user_params(self, params: Params) -> dict[str, Any]:
        """The user's own values for the engine's keys."""
        return {axis.name: axis.values[params[axis.name]] for axis in self.axes}

    def bind_rows(self, data: Any, table: _engine.Table, session: Session, method: str) -> Self:
        """A copy whose stored estimators call `method` on `data`, which the engine read as `table`."""
        bound = copy.copy(self)
        bound._dispatcher, bound._latest_input = session.dispatcher, None
        bound._new_rows = SourceTable(data, table), method
        bound.probabilities = self._has_predict_proba
        return bound

    def predict_splits(self, request: Request) -> Iterator[Item]:
        # With a threshold, every metric reads the probabilities, which the engine may calibrate first.
        shares_responses = bool(request.data.schema.classes) and not self._uses_threshold
        self._out_of_fold_blocks = []
        for item in self._dispatcher.stream_items(self._sweep_candidates(request)):
            if shares_responses and isinstance(item, Block):
                current_block.responses = item.responses or {}
                current_block.has_probabilities = self.probabilities
                self._out_of_fold_blocks += [item] * self._context.is_finished
            try:
                # The engine scores a block on this thread before it resumes the generator.
                yield item
            finally:
                current_block.responses = {}

    def restore_probabilities(self, table: _engine.Table) -> _engine.Table:
        """Puts the estimator's own probabilities in the out-of-fold table.

        The engine derives a class from them, so they were changed wherever `predict` is not their argmax.
        """
        blocks = sorted(self._out_of_fold_blocks, key=lambda block: block.split or 0)
        if not blocks or not self.probabilities:
            return table
        # Both list the predictions for one row in the order of the splits.
        order = np.argsort(np.concatenate([block.rows for block in blocks]), kind="stable")
        ranks = np.argsort(np.argsort(table.get_column("row")[0], kind="stable"))
        probabilities = np.vstack([(block.responses or {})["predict_proba"] for block in blocks])
        columns = iter(probabilities[order[ranks]].T)
        restored = _engine.Table("")
        for name in table.names:
            values, levels = table.get_column(name)
            if levels is not None:
                restored.add_category(name, values, levels)
            else:
                values = next(columns) if name.startswith("probability_") else values
                restored.add_numeric_columns(
                    [name], np.array(values.reshape(-1, 1), np.float64), _engine.Run()
                )
        return restored

    def fit(self, data: _engine.Dataset, rows: Rows, params: Params, seed: int) -> FittedPipeline:
        def fit_candidate() -> FittedPipeline:
            representation, X, y = self._prepare_inputs(data, rows, seed)
            columns = self._inputs.find_kernel_columns(data)
            columns = None if columns is None else columns[rows]
            X = take_input_rows(X, rows, columns)
            means = np.asarray(X, np.float64).mean(axis=0) if representation.imputes_new_rows else None
            pipeline = self._make_pipeline(params).prepend_encoder(representation.encoder)
            steps = pipeline.fit_steps(
                X, take_rows(y, rows), data.weights[rows] if data.weights.size else None, seed
            )
            return FittedPipeline(
                steps, data.schema, representation, self._make_labels(data.schema), columns, means
            )

        return self._call_on_main_thread(fit_candidate)

    def predict(
        self,
        fitted: FittedPipeline,
        numeric_features: Floats,
        codes: Codes,
        sparse_keys: tuple[Floats, ...],
        rows: Rows,
    ) -> Floats:
        def predict_rows() -> Floats:
            arrays = FeatureArrays(numeric_features, codes, sparse_keys)
            # The engine asks for one table's rows in blocks.
            if self._latest_input is None or self._latest_input[0].address != arrays.address:
                self._latest_input = arrays, self._restore_features(fitted, arrays)
            return fitted.predict(self._latest_input[1], rows, self._make_spec(fitted.labels, is_sweep=False))

        return self._call_on_main_thread(predict_rows)

    def store(self, fitted: FittedPipeline) -> int:
        """Returns the index for `load`."""
        if fitted not in self._stored:
            self._stored.append(fitted)
        return self._stored.index(fitted)

    def load(self, index: int) -> FittedPipeline:
        return self._stored[index]

    def _make_pipeline(self, params: Params) -> CandidatePipeline:
        try:
            return CandidatePipeline.from_template(self._template, params, self.get_user_params(params))
        except ValueError as error:
            raise InputError(f"{self.name}: {error}") from None

    def _call_on_main_thread(self, function: Callable[[], T]) -> T:
        try:
            return self._dispatcher.call(function)
        except (_engine.Interrupted, InputError):
            raise
        except Exception as error:
            raise _engine.FitError(format_error(error)) from error

    def _sweep_candidates(self, request: Request) -> Iterator[Item]:
        data, plan, splits = request.data, request.plan, request.splits
        representation, X, y = self._prepare_inputs(data, plan.get_training_rows(splits[0]), request.seed)
        pipelines = [
            self._make_pipeline(params).prepend_encoder(representation.encoder)
            for params in request.candidates
        ]
        self.algorithm = "; ".join(describe_shared_work(pipelines)) or "separate refits"
        job = Job(
            pipelines=pipelines,
            spec=self._make_spec(self._make_labels(data.schema), is_sweep=True),
            y=y,
            weights=data.weights,
            plan=plan,
            row_orders=self._inputs.find_row_orders(data, plan, splits),
            kernel_columns=self._inputs.find_kernel_columns(data),
            max_training_rows=request.max_training_rows,
            seed=request.seed,
        )
        executor = self._dispatcher.executor
        parts = partition_candidates(dict(enumerate(pipelines)), len(splits), executor.get_worker_count())
        yield from executor.map(sweep_split, X, job, list(product(splits, parts)))

    def _prepare_inputs(
        self, data: _engine.Dataset, rows: Rows, seed: int
    ) -> tuple[Representation, Any, Any]:
        """With X and y for all of `data`. Any trial fit is on `rows`, and is discarded."""
        labels = self._make_labels(data.schema)

        def can_fit(X: Any) -> bool:
            y = self._inputs.make_target(data, labels, X)
            tried_rows = np.append(rows[:10], np.flatnonzero(np.isnan(data.numeric_features).any(axis=1))[:1])
            for pipeline in self._sampled_pipelines:
                with suppress(Exception):
                    ((_, fitted),) = pipeline.fit_steps(take_rows(X, rows), take_rows(y, rows), None, seed)
                    fitted.predict(take_rows(X, tried_rows))
                    return True
            return False

        representation = self._inputs.choose_representation(data, can_fit)
        X = self._inputs.make_features(representation, data)
        return representation, X, self._inputs.make_target(data, labels, X)

    def _restore_features(self, fitted: FittedPipeline, arrays: FeatureArrays) -> Any:
        representation = fitted.representation
        if isinstance(representation, EngineFeatures):
            return representation.reader.convert_arrays(arrays)
        if self._new_rows is not None:
            return representation.shape_input(representation.layout.select_columns(self._new_rows[0]))
        return representation.shape_input(self._inputs.locator.restore_rows(fitted.schema, arrays))

    def _make_labels(self, schema: _engine.Schema) -> Array:
        if self._needs_class_indices:
            return np.arange(len(schema.classes))
        return self._context.metadata.get_sklearn_labels(schema.classes)

    def _make_spec(self, labels: Array, is_sweep: bool) -> ResponseSpec:
        margin_methods = ("decision_function", "predict_proba") if len(labels) == 2 else ()
        scores = ResponseSpec(
            labels, self.probabilities, ("predict_proba",) if self.probabilities else margin_methods
        )
        # For an ensemble, the engine calibrates the margins of an estimator without probabilities.
        if self._uses_threshold or not labels.size or (self._has_ensemble and not self.probabilities):
            return scores
        if self._new_rows is not None:
            return replace(scores, primary=(self._new_rows[1],))

        metrics = self._context.metrics
        primary, *secondary = metrics.methods.values()
        reads_labels = "predict" in primary
        if self._context.is_finished:
            # For out-of-fold predictions and the report, which show both classes and scores.
            return replace(scores, aligns_labels=is_sweep or reads_labels)
        if len(primary) > 1 and reads_labels:
            # A plain function may call any method.
            secondary += [("predict_proba",), margin_methods]
        spec = replace(scores, secondary=tuple(secondary) if is_sweep else ())
        if self._has_ensemble or (reads_labels and set(secondary) - {primary}):
            # An ensemble averages probabilities, whichever response the primary metric reads.
            return replace(spec, aligns_labels=reads_labels)
        aligns_labels = is_sweep and self._has_own_threshold and metrics.primary_name is not None
        return replace(
            spec,
            primary=primary,
            aligns_labels=aligns_labels,
            is_for_scorer=metrics.primary_name is None,
            is_for_log_loss=metrics.primary_name == "log_loss",
        )
