"""CountVectorizer and TfidfVectorizer as array operations, for the engine's input.

The texts are tokenized once, by the vectorizer's own analyzer. Each split's vocabulary and document
frequencies then come from its training rows' counts.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import count
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import normalize

from foldwise._sklearn.equivalence import make_value_key
from foldwise._types import Array
from foldwise.model_selection._mapping import has_defaults
from foldwise.model_selection._preprocessing import Features, Transform, flatten_steps
from foldwise.model_selection._route import REJECTION_ERRORS, require_or_fall_back

ANALYZER_PARAMETERS = (
    *("analyzer", "lowercase", "ngram_range", "preprocessor"),
    *("stop_words", "strip_accents", "token_pattern", "tokenizer"),
)
VOCABULARY_PARAMETERS = {"binary", "dtype", "max_df", "max_features", "min_df"}
WEIGHTING_PARAMETERS = {"norm", "smooth_idf", "sublinear_tf", "use_idf"}
# The counts of this many analyzers are kept. A grid repeats each for every setting of the other parameters.
MAX_CACHED_COUNTS = 4


def _count_terms(vectorizer: Any, texts: Sequence[str]) -> Any:
    """Texts by terms, in the terms' alphabetical order."""
    analyze = vectorizer.build_analyzer()
    index_by_term: dict[str, int] = defaultdict(count().__next__)
    occurrences: list[int] = []
    row_starts = [0]
    for text in texts:
        occurrences += map(index_by_term.__getitem__, analyze(text))
        row_starts.append(len(occurrences))
    require_or_fall_back(occurrences, "the vocabulary is empty")
    ranks = np.argsort([index_by_term[term] for term in sorted(index_by_term)])
    counts = sparse.csr_array(
        (np.ones(len(occurrences)), ranks[occurrences], row_starts), shape=(len(texts), len(ranks))
    )
    counts.sum_duplicates()
    return counts


def _select_vocabulary(vectorizer: Any, counts: Any, training_count: int) -> tuple[Array, Array]:
    """The columns that a fit on the first rows keeps, and their document frequencies."""
    end = counts.indptr[training_count]
    frequencies = np.bincount(counts.indices[:end], minlength=counts.shape[1])
    low, high = (
        float(limit) * (1 if isinstance(limit, Integral) else training_count)
        for limit in (vectorizer.min_df, vectorizer.max_df)
    )
    columns = np.flatnonzero((frequencies > 0) & (frequencies >= low) & (frequencies <= high))
    require_or_fall_back(columns.size, "the vocabulary is empty")
    if vectorizer.max_features is not None and len(columns) > vectorizer.max_features:
        totals = np.bincount(counts.indices[:end], counts.data[:end], counts.shape[1])[columns]
        # Ties fall as in scikit-learn only with its unstable sort, on its dtype.
        columns = np.sort(columns[np.argsort(-totals.astype(vectorizer.dtype))[: vectorizer.max_features]])
    return columns, frequencies[columns]


def _weight_terms(step: Any, values: Any, frequencies: Array, training_count: int) -> Any:
    if step.sublinear_tf:
        values.data = np.log(values.data) + 1
    if step.use_idf:
        smoothing = int(step.smooth_idf)
        values.data *= (np.log((training_count + smoothing) / (frequencies + smoothing)) + 1)[values.indices]
    return values if step.norm is None else normalize(values, step.norm, copy=False)


class VectorizerCompiler:
    """For the candidates of one call."""

    def __init__(self, X: Any) -> None:
        self._X = X
        self._counts: dict[Hashable, Any] = {}

    def compile_steps(self, steps: Sequence[Any]) -> Transform | None:
        """None unless they are a vectorizer, and perhaps a TfidfTransformer after a CountVectorizer."""
        try:
            return self._compile_flat_steps(flatten_steps(steps))
        except REJECTION_ERRORS:
            return None

    def _compile_flat_steps(self, steps: list[Any]) -> Transform | None:
        kinds = list(map(type, steps))
        if kinds not in ([CountVectorizer], [TfidfVectorizer], [CountVectorizer, TfidfTransformer]):
            return None
        vectorizer, weighting = steps[0], None if kinds == [CountVectorizer] else steps[-1]
        for step in steps:
            step._validate_params()
            handled = {*ANALYZER_PARAMETERS, *VOCABULARY_PARAMETERS, *WEIGHTING_PARAMETERS}
            require_or_fall_back(has_defaults(step, handled), "the vectorizer has other settings")
        require_or_fall_back(vectorizer.dtype is type(vectorizer)().dtype, "the vectorizer has another dtype")
        counts = self._get_counts(vectorizer)

        def transform(rows: Array, training_count: int) -> Features:
            values = counts[rows]
            if vectorizer.binary:
                values.data[:] = 1
            columns, frequencies = _select_vocabulary(vectorizer, values, training_count)
            values = values[:, columns]
            if weighting is not None:
                values = _weight_terms(weighting, values, frequencies, training_count)
            return Features(values, is_sparse=True)

        return transform

    def _get_counts(self, vectorizer: Any) -> Any:
        settings = [getattr(vectorizer, name) for name in ANALYZER_PARAMETERS]
        key = make_value_key(settings)
        if key not in self._counts:
            X = self._X
            is_vector = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
            texts = list(X) if is_vector and not sparse.issparse(X) else []
            require_or_fall_back(texts and all(isinstance(text, str) for text in texts), "X is not texts")
            vectorizer._validate_ngram_range()
            vectorizer._warn_for_unused_params()
            if len(self._counts) == MAX_CACHED_COUNTS:
                self._counts.popitem()
            # The key holds some settings by address, so they must stay alive.
            self._counts[key] = _count_terms(clone(vectorizer), texts), settings
        return self._counts[key][0]
