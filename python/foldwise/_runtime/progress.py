"""A progress bar for terminals and notebooks."""

import math
import sys
import time
from typing import Protocol

WIDTH = 30
SECONDS_BEFORE_SHOWING = 1.0
MIN_FRACTION_FOR_ESTIMATE = 0.02


class ProgressDisplay(Protocol):
    def update(self, fraction: float) -> None: ...

    def clear(self) -> None: ...


class ProgressBar:
    """Appears after SECONDS_BEFORE_SHOWING, and only in a terminal or notebook."""

    def __init__(self, is_enabled: bool) -> None:
        is_interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._is_visible = is_enabled and is_interactive
        self._start = time.monotonic()
        self._line = ""

    def update(self, fraction: float) -> None:
        elapsed = time.monotonic() - self._start
        if not self._is_visible or elapsed < SECONDS_BEFORE_SHOWING:
            return
        line = f"[{'#' * int(fraction * WIDTH):{WIDTH}}] {fraction:4.0%}"
        if MIN_FRACTION_FOR_ESTIMATE < fraction < 1:
            seconds = math.ceil(elapsed * (1 - fraction) / fraction)
            line += (
                f"  about {seconds} s left" if seconds < 100 else f"  about {round(seconds / 60)} min left"
            )
        self._draw_line(line)

    def clear(self) -> None:
        self._draw_line("")

    def _draw_line(self, line: str) -> None:
        if line != self._line:
            print(f"\r{line:{len(self._line)}}", end="" if line else "\r", file=sys.stderr, flush=True)
            self._line = line
