"""The tables that cases run on. Each is cached as numbers x0, x1, ..., categories c0, c1, ..., and `y`."""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Literal

MIN_ROWS_PER_CLASS = 200


@dataclass(frozen=True)
class Shape:
    row_count: int
    numeric_count: int
    # 0 for regression.
    class_count: int = 0
    # The level count of each categorical feature.
    level_counts: tuple[int, ...] = ()
    missing_percent: int = 0
    # A column that is no feature, named after the flag that takes it. `series` comes with a `time`, in which
    # the target is autocorrelated.
    extra: Literal["", "weight", "group", "time", "series"] = ""
    # Of a column of free text, if there is one.
    mean_word_count: int = 0

    def __str__(self) -> str:
        parts = (
            f"{self.row_count:,} × {self.numeric_count:,}",
            f"{self.class_count} classes" if self.class_count else "",
            f"{len(self.level_counts)} categories of up to {max(self.level_counts):,}"
            if self.level_counts
            else "",
            f"{self.missing_percent}% missing" if self.missing_percent else "",
            "a text" if self.mean_word_count else "",
            f"by {self.extra}" if self.extra else "",
        )
        return ", ".join(part for part in parts if part)

    def get_path(self, directory: Path) -> Path:
        level_counts = (f"{len(list(group))}x{count}" for count, group in groupby(self.level_counts))
        parts = (
            self.row_count,
            self.numeric_count,
            self.class_count,
            self.missing_percent,
            *level_counts,
            self.extra + (f"text{self.mean_word_count}" if self.mean_word_count else ""),
        )
        return directory / f"wide-{'-'.join(map(str, parts)).rstrip('-')}.csv"

    def shrink(self, factor: int) -> "Shape":
        """Its longer side divided by `factor`."""
        if self.numeric_count > self.row_count:
            return replace(self, numeric_count=max(2, self.numeric_count // factor))
        min_row_count = min(self.row_count, MIN_ROWS_PER_CLASS * max(1, self.class_count))
        return replace(self, row_count=max(min_row_count, self.row_count // factor))


@dataclass(frozen=True)
class RealShape:
    """One of benchmarks/real_tables.py."""

    file: str
    class_count: int = 0
    extra: Literal[""] = ""

    def __str__(self) -> str:
        return self.file

    def get_path(self, directory: Path) -> Path:
        return directory / f"real-{Path(self.file).stem}.csv"

    def shrink(self, _factor: int) -> "RealShape":
        return self
