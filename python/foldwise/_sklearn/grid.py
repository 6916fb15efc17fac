"""An external estimator's grid. The engine knows each value by a key: a number, or a string that names it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from foldwise._distributions import DRAWN_AXIS_MARKER, Draws
from foldwise._engine import InputError
from foldwise._types import Params, Value

# Parameters whose direction is the same in every library: larger values make a larger model, or a smaller.
COMPLEXITY_INCREASING = {
    *("n_estimators", "max_iter", "iterations", "max_depth", "depth", "max_leaf_nodes", "num_leaves"),
    *("max_leaves", "C", "degree", "n_components", "k"),
}
COMPLEXITY_DECREASING = {
    *("alpha", "ccp_alpha", "reg_alpha", "reg_lambda", "l2_regularization", "n_neighbors"),
    *("min_samples_leaf", "min_samples_split", "min_child_samples", "min_child_weight"),
}


@dataclass(frozen=True)
class Axis:
    name: str
    values: dict[Value, Any]
    # Of a distribution: the key of each draw.
    drawn_keys: tuple[Value, ...] = ()

    @property
    def keys(self) -> list[Value]:
        return [*self.drawn_keys, DRAWN_AXIS_MARKER] if self.drawn_keys else list(self.values)

    @property
    def complexity_direction(self) -> int:
        """1 if a larger value makes a larger model, -1 if a smaller one, and 0 if that is not known."""
        parameter = self.name.rpartition("__")[2]
        if not all(isinstance(key, float) or key == "none" for key in self.values):
            return 0
        return (parameter in COMPLEXITY_INCREASING) - (parameter in COMPLEXITY_DECREASING)


def _format_value(value: Any) -> str:
    return "none" if value is None else " ".join(str(value).split())


def _make_key(value: Any) -> Value:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and np.isfinite(float(value))
    return float(value) if is_number else _format_value(value)


def _make_axis(name: str, values: Any) -> Axis:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable) or not (listed := list(values)):
        raise InputError(f"the grid's {name!r} must be a list of values to try, not {values!r}.")
    listed = [value.item() if isinstance(value, np.generic) else value for value in listed]
    keys = [_make_key(value) for value in listed]
    counts = Counter(keys)
    by_key: dict[Value, Any] = {}
    for key, value in zip(keys, listed, strict=True):
        # 1 and 1.0 are different values of max_features, and two estimators may print alike.
        if counts[key] > 1:
            key = _format_value(value)
        while key in by_key:
            key = f"{key}'"
        by_key[key] = value
    return Axis(name, by_key)


def _make_drawn_axis(name: str, draws: Draws) -> Axis:
    # Equal draws share a key, so that a candidate that is drawn twice is evaluated once.
    identities = [
        (type(value), value if isinstance(value, Hashable) else id(value)) for value in draws.values
    ]
    distinct_values = dict(zip(identities, draws.values, strict=True))
    axis = _make_axis(name, distinct_values.values())
    keys = dict(zip(distinct_values, axis.values, strict=True))
    return Axis(name, axis.values, tuple(keys[identity] for identity in identities))


def make_axes(grid: Mapping[str, Any]) -> list[Axis]:
    return [
        _make_drawn_axis(name, values) if isinstance(values, Draws) else _make_axis(name, values)
        for name, values in grid.items()
    ]


def sample_candidates(axes: list[Axis]) -> list[Params]:
    """Candidates that between them have every value of every axis, without expanding the grid."""
    keys = {axis.name: list(axis.values) for axis in axes}
    count = max(map(len, keys.values()), default=1)
    return [{name: values[index % len(values)] for name, values in keys.items()} for index in range(count)]
