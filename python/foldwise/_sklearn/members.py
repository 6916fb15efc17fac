"""The external estimators among an ensemble's members."""

from dataclasses import dataclass
from typing import Any

from foldwise import _engine
from foldwise._runtime.session import Session
from foldwise._sklearn.learner import ExternalLearner


@dataclass(frozen=True)
class ExternalMembers:
    """What a fitted `Model` needs of an `ExternalLearner`, for several."""

    # By name.
    learners: dict[str, ExternalLearner]
    is_classifier: bool
    # No single estimator makes the ensemble's predictions.
    final_estimator = None

    @property
    def is_bare(self) -> bool:
        return all(learner.is_bare for learner in self.learners.values())

    def bind_rows(self, data: Any, table: _engine.Table, session: Session, method: str) -> "ExternalMembers":
        """The ensemble averages probabilities, whichever `method` it is called with."""
        method = "predict_proba" if self.is_classifier else method
        bound = {name: item.bind_rows(data, table, session, method) for name, item in self.learners.items()}
        return ExternalMembers(bound, self.is_classifier)
