"""Which path a call took, and why."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from foldwise import _engine

MAX_LISTED_REASONS = 3
RANDOMIZED_NOTE = (
    "random draws and tie-breaks are foldwise's own, so scores differ from scikit-learn's as two of its seeds"
    " do; exact_random_state=True gives scikit-learn's"
)


@dataclass(frozen=True)
class Route:
    """What scored the candidates, and why. A fitted search has one as `route_`."""

    # "scikit-learn" only if the whole call ran unchanged.
    path: Literal["foldwise", "scikit-learn"]
    # The algorithms that ran, and why any candidate was not on the engine.
    reason: str
    # The candidates that the engine scored on every split.
    engine_candidate_count: int = 0
    # The candidates that their own library fitted on some split, and the invalid ones.
    library_candidate_count: int = 0
    # Whether some scores rest on foldwise's random draws or tie-breaks.
    is_randomized: bool = False


class FallbackRequired(Exception):
    """The engine cannot be sure to give scikit-learn's result. The message says why."""


# Bad input is rejected too, so that the error, or the `error_score`, is the library's own.
REJECTION_ERRORS = (FallbackRequired, _engine.FitError, ValueError, TypeError)


def require_or_fall_back(condition: object, reason: str) -> None:
    if not condition:
        raise FallbackRequired(reason)


@dataclass
class RouteLog:
    """What one call has run so far. The dicts are ordered sets."""

    engine_notes: dict[str, None] = field(default_factory=dict)
    library_notes: dict[str, None] = field(default_factory=dict)
    reasons: dict[str, None] = field(default_factory=dict)
    engine_candidate_count: int = 0
    library_candidate_count: int = 0
    is_randomized: bool = False

    def add_library_notes(self, notes: Iterable[str]) -> None:
        self.library_notes |= dict.fromkeys(notes)

    def make_route(self) -> Route:
        parts = [*self.engine_notes, *[RANDOMIZED_NOTE] * self.is_randomized]
        if self.library_candidate_count:
            total = self.engine_candidate_count + self.library_candidate_count
            notes = f" ({', '.join(self.library_notes)})" if self.library_notes else ""
            reasons = list(self.reasons)[:MAX_LISTED_REASONS] + ["..."] * (
                len(self.reasons) > MAX_LISTED_REASONS
            )
            parts.append(
                f"{self.library_candidate_count} of {total} candidates went to their own library{notes}:"
                f" {'; '.join(reasons)}"
            )
        counts = self.engine_candidate_count, self.library_candidate_count
        return Route("foldwise", "; ".join(parts), *counts, self.is_randomized)


_latest = threading.local()


def last_route() -> Route | None:
    """The route of this thread's latest call, for the functions, whose results have no attribute for it."""
    return getattr(_latest, "route", None)


def record_route(route: Route) -> Route:
    _latest.route = route
    return route
