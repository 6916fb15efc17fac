"""The public tables that the benchmarks of model choice run on, and how to run foldwise on them."""

import argparse
import io
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = ROOT / "build" / "bin" / "foldwise"


@dataclass(frozen=True)
class RealTable:
    path: Path
    target: str
    # Columns that leak the target, or that mark a split.
    dropped: str

    def get_arguments(self) -> list[str]:
        return [str(self.path), "--target", self.target, *(["--drop", self.dropped] if self.dropped else [])]


TABLES = [
    ("heart.csv", "AHD", ""),
    ("auto.csv", "mpg", ""),
    ("hitters.csv", "Salary", ""),
    ("prostate.csv", "lpsa", "train"),
    ("penguins.csv", "species", ""),
    ("penguins-raw.csv", "Species", ""),
    ("titanic.csv", "Survived", ""),
    ("smarket.csv", "Direction", "Today"),
    ("bike-day.csv", "cnt", "casual,registered"),
    ("spambase.csv", "spam", "test"),
    ("wine-white.csv", "quality", ""),
    ("parkinsons.data", "total_UPDRS", "motor_UPDRS"),
    ("walmart.csv", "Weekly_Sales", ""),
    ("default.xlsx", "default", ""),
    ("bike-hour.csv", "cnt", "casual,registered"),
    ("letter.csv", "letter", ""),
    ("housing.csv", "median_house_value", ""),
    ("adult.csv", "15", ""),
]


def read_frame(path: Path) -> pd.DataFrame:
    if path.suffix == ".xlsx":
        return pd.read_excel(path)
    text = path.read_text(encoding="utf-8-sig")
    has_header = not text[0].isdigit()
    separator = max(",;\t", key=text.partition("\n")[0].count)
    frame = pd.read_csv(
        io.StringIO(text),
        sep=separator,
        na_values="?",
        skipinitialspace=True,
        header=0 if has_header else None,
    )
    return frame if has_header else frame.rename(columns=lambda index: f"column {index + 1}")


def parse_table_arguments(description: str | None) -> list[RealTable]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "directory", metavar="DIRECTORY", type=Path, help="the directory that holds the tables"
    )
    parser.add_argument("names", nargs="*", help="the tables' file names (default: all)")
    options = parser.parse_args()
    return [
        RealTable(options.directory / name, target, dropped)
        for name, target, dropped in TABLES
        if name in options.names or not options.names
    ]


def run_foldwise(*arguments: str | Path) -> str:
    return subprocess.run(
        [PROGRAM, *arguments, "--quiet"], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def run_foldwise_json(*arguments: str | Path) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(run_foldwise(*arguments, "--json", "-"))
    return result
