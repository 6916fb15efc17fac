"""Distributions in a grid. They are sampled here, and src/learners/drawn_axis.h combines the draws."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise import _engine, _settings
from foldwise._engine import InputError

# The engine's drawn_axis_marker, max_candidates and SearchOptions::candidate_count.
DRAWN_AXIS_MARKER = "(drawn)"
MAX_CANDIDATES = 100_000
DEFAULT_CANDIDATE_COUNT = 20


@dataclass(frozen=True)
class Draws:
    """One parameter's value for each candidate of a random search."""

    values: list[Any]


def is_long_range(values: Any) -> bool:
    return isinstance(values, range) and bool(values[MAX_CANDIDATES:])


def _make_sampler(values: Any, seed: np.random.SeedSequence) -> Callable[[], Any] | None:
    """A function that draws one value, or None if `values` is to be listed."""
    if hasattr(values, "rvs"):
        # scikit-learn passes a RandomState, so a user's own `rvs` may need one.
        state = np.random.RandomState(seed.generate_state(4))
        return lambda: values.rvs(random_state=state)
    generator = np.random.default_rng(seed)
    if hasattr(values, "sample") and hasattr(values, "icdf"):
        return lambda: values.sample(rng=generator)
    if is_long_range(values):
        return lambda: values[generator.integers(len(values))]
    return None


def _draw_values(subject: str, draw_value: Callable[[], Any], count: int) -> Draws:
    try:
        values = [draw_value() for _ in range(count)]
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{subject} cannot be sampled: {error}. Give a distribution with its parameters, such as"
            " scipy.stats.loguniform(0.01, 10)."
        ) from error
    return Draws([value.item() if getattr(value, "shape", None) == () else value for value in values])


def sample_distributions(
    model_name: str, grid: Mapping[str, Any], options: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns `grid` with each distribution, and each range too long to list, replaced by its Draws.

    A parameter's draws depend on its name and the seed alone, and more candidates extend them.
    """
    if not any(_make_sampler(values, np.random.SeedSequence(0)) for values in grid.values()):
        return dict(grid)
    # The engine validates these settings before they are read here.
    for keyword in ("search", "candidates", "seed"):
        if keyword in options:
            _settings.apply_setting(_engine.Run(), keyword, options[keyword])
    search = options.get("search", "grid")
    count = int(options.get("candidates", DEFAULT_CANDIDATE_COUNT))
    sampled_grid = dict(grid)
    for name, values in grid.items():
        seed = np.random.SeedSequence([int(options.get("seed", 0)), zlib.crc32(str(name).encode())])
        if (draw_value := _make_sampler(values, seed)) is None:
            continue
        subject = f"{name} of {model_name}"
        if str(search).lower() != "random":
            kind = f"a range of over {MAX_CANDIDATES:,} values" if is_long_range(values) else "a distribution"
            raise InputError(
                f'{subject} is {kind}, which search="{search}" cannot enumerate. Use search="random", or'
                " list the values to try."
            )
        if count > MAX_CANDIDATES:
            raise InputError(f"candidates is {count:,}, and the limit is {MAX_CANDIDATES:,}. Draw fewer.")
        sampled_grid[name] = _draw_values(subject, draw_value, count)
    return sampled_grid
