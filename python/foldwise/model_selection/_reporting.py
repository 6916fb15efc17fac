"""A drop-in's progress bar, and the lines that `verbose` prints, in scikit-learn's format."""

import multiprocessing
import threading
from collections.abc import Mapping, Sequence
from typing import Any

from joblib.logger import short_format_time

from foldwise._runtime.progress import ProgressBar

LINE_WIDTH = 80

# Its `depth` counts this thread's nested calls. Only the outermost one draws a bar.
_calls = threading.local()


class Reporter:
    def __init__(self, verbose: int) -> None:
        self.verbose = verbose
        self._bar = ProgressBar(False)
        self._total_count = self._completed_count = 0
        # The fits that the engine is running.
        self.running_count = 0

    def open(self) -> None:
        depth = getattr(_calls, "depth", 0)
        self._bar = ProgressBar(depth == 0 and multiprocessing.parent_process() is None)
        _calls.depth = depth + 1

    def close(self) -> None:
        _calls.depth -= 1
        self._bar.clear()

    def add_expected_fits(self, count: int) -> None:
        self._total_count += count

    def add_completed_fits(self, count: int) -> None:
        self._completed_count += count
        self.update(0)

    def update(self, fraction: float) -> None:
        """`fraction` is the completed part of the running fits."""
        count = self._completed_count + fraction * self.running_count
        self._bar.update(min(1, count / max(1, self._total_count)))

    def clear(self) -> None:
        """The bar stays between the engine's runs."""

    def print_line(self, line: str) -> None:
        self._bar.clear()
        print(line)

    def print_fit(
        self,
        params: Mapping[str, Any],
        position: tuple[int, int, int, int] | None,
        sides: Sequence[Any],
        seconds: float,
    ) -> None:
        """In a search, `position` is the split's index and count, and the candidate's index and count."""
        label = "CV"
        if position and self.verbose > 2:
            split, split_count, candidate, candidate_count = position
            label += f" {split + 1}/{split_count}"
            label += f"; {candidate + 1}/{candidate_count}" if self.verbose > 9 else ""
        text = ", ".join(f"{name}={params[name]}" for name in sorted(params))
        if self.verbose > 9:
            self.print_line(f"[{label}] START {text}".ljust(LINE_WIDTH, "."))
        text += ";" * bool(text) + (_format_scores(*sides) if self.verbose > 2 else "")
        prefix = f"[{label}] END "
        text += f" total time={short_format_time(seconds)}"
        self.print_line(prefix + text.rjust(LINE_WIDTH - len(prefix), "."))


def _format_scores(held_out: Any, training: Any = None) -> str:
    if not isinstance(held_out, dict):
        return (
            f", score={held_out:.3f}"
            if training is None
            else f", score=(train={training:.3f}, test={held_out:.3f})"
        )
    return "".join(
        f" {name}: ({'' if training is None else f'train={training[name]:.3f}, '}test={held_out[name]:.3f})"
        for name in sorted(held_out)
    )
