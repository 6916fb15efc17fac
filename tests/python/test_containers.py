"""A seeded property test: a model trained on any form of a table predicts the same on any other form."""

import csv
import datetime as dt
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import foldwise

ZONES = ["Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Sydney"]
LEVEL_EFFECTS = {
    "town": {"Århus": 3, "Rome, NY": -2, 'The "Old" Town': 0},
    "postcode": {"00501": 4, "01234": -3, "90210": 0},
    "region": {"NA": 5, "EU": 1, "AS": 0},
    "version": {"1.1": 6, "1.10": -6, "2.5": 0},
}
OPTIONS = {"target": "y", "models": "linear", "categorical": ["region", "version"], "checks": False}


def generate_rows(seed, row_count, zone):
    """Rows of Python values. The target is linear in them, so it is also the expected prediction."""
    random = np.random.default_rng(seed)

    def draw_integer(bound):
        return int(random.integers(bound))

    rows = []
    for _ in range(row_count):
        start = dt.datetime(2022, 1, 1)
        # Clocks change between 01:00 and 04:00, where a wall-clock time is ambiguous.
        local_time = start + dt.timedelta(days=draw_integer(700), hours=[0, 5, 12, 23][draw_integer(4)])
        row = {
            "dose": draw_integer(5000) / 1000,
            "area": draw_integer(900_000) / 100,
            "count": draw_integer(9),
            "price": draw_integer(500_000) / 100,
            "mass": draw_integer(1000) / 10,
            "rate": (5 + draw_integer(90)) / 100,
            "day": start.date() + dt.timedelta(days=draw_integer(700)),
            "logged": start + dt.timedelta(milliseconds=draw_integer(10**10)),
            "local": local_time.replace(tzinfo=zone),
            "opens": dt.time(draw_integer(24), draw_integer(60)),
            "wait": dt.timedelta(seconds=draw_integer(200_000)),
            "member": bool(draw_integer(2)),
            "noise": None if draw_integer(5) == 0 else draw_integer(1000) / 10,
        } | {name: list(effects)[draw_integer(len(effects))] for name, effects in LEVEL_EFFECTS.items()}
        terms = [
            3 * row["dose"] + row["area"] / 1000 + row["count"] + row["price"] / 500 + row["mass"] / 10,
            20 * row["rate"] + row["day"].month + row["day"].day / 3 + row["logged"].weekday(),
            2 * local_time.weekday() + local_time.hour / 2 + row["opens"].hour + row["opens"].minute / 60,
            row["wait"].total_seconds() / 10_000 + 7 * row["member"],
            *(effects[row[name]] for name, effects in LEVEL_EFFECTS.items()),
        ]
        rows.append(row | {"y": round(sum(terms), 9)})
    return rows


@dataclass(frozen=True)
class Locale:
    separator: str
    decimal_mark: str
    thousands_mark: str
    date_format: str
    time_format: str
    price_format: str
    booleans: tuple

    def format_number(self, number, precision):
        marks = {ord(","): self.thousands_mark, ord("."): self.decimal_mark}
        return f"{number:,.{precision}f}".translate(marks)

    def format_field(self, name, value):
        precisions = {"dose": 3, "area": 2, "noise": 1, "y": 9}
        if value is None:
            return ""
        if name in precisions:
            return self.format_number(value, precisions[name])
        formatters = {
            "price": lambda: self.price_format.format(self.format_number(value, 2)),
            "mass": lambda: self.format_number(value, 1) + " kg",
            "rate": lambda: f"{100 * value:.0f}%",
            "day": lambda: value.strftime(self.date_format),
            "opens": lambda: value.strftime(self.time_format),
            "member": lambda: self.booleans[value],
        }
        return formatters.get(name, lambda: str(value))()

    def __call__(self, rows, path):
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, delimiter=self.separator)
            writer.writerow(rows[0])
            writer.writerows([self.format_field(*field) for field in row.items()] for row in rows)
        return path


def write_workbook(rows, path):
    workbook = openpyxl.Workbook()
    names = list(rows[0])
    workbook.active.append(names)
    for row_number, row in enumerate(rows, 2):
        workbook.active.append(list((row | {"local": row["local"].replace(tzinfo=None)}).values()))
        workbook.active.cell(row_number, names.index("rate") + 1).number_format = "0%"
    workbook.save(path)
    return path


def make_arrow_table(rows, _path):
    return pa.Table.from_pylist(rows)


FORMS = {
    "ISO": Locale(",", ".", "", "%Y-%m-%d", "%H:%M:%S", "{}", ("0", "1")),
    "American": Locale(",", ".", ",", "%m/%d/%Y", "%I:%M %p", "${}", ("FALSE", "TRUE")),
    "German": Locale(";", ",", ".", "%d.%m.%Y", "%H:%M", "{} $", ("false", "true")),
    "French": Locale("\t", ",", "\u202f", "%d/%m/%Y", "%H:%M", "{} $", ("False", "True")),
    "workbook": write_workbook,
    "pandas": lambda rows, _path: pd.DataFrame(rows),
    "Arrow-backed pandas": lambda *arguments: make_arrow_table(*arguments).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "pyarrow": make_arrow_table,
    "polars": lambda *arguments: pl.from_arrow(make_arrow_table(*arguments)),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(len(ZONES)))
def test_a_model_of_any_form_predicts_the_true_values_on_every_form(seed, tmp_path):
    zone = ZoneInfo(ZONES[seed])
    training_rows, new_rows = generate_rows(seed, 90, zone), generate_rows(100 + seed, 20, zone)
    # Nothing can tell a single 03/04 of another locale from one of training's.
    single_row = next(row for row in new_rows if row["day"].day > 12)
    new_tables = [
        (
            f"{len(rows)} rows as {name}",
            write(rows, tmp_path / f"{name} {len(rows)}"),
            [row["y"] for row in rows],
        )
        for name, write in FORMS.items()
        for rows in (new_rows, [single_row])
    ]
    for name, write in FORMS.items():
        foldwise.compare(write(training_rows, tmp_path / name), folds=2, **OPTIONS).save(tmp_path / "model")
        model = foldwise.load(tmp_path / "model")
        for description, table, expected in new_tables:
            message = f"trained on {name}, predicted {description}"
            np.testing.assert_allclose(model.predict(table), expected, atol=1e-4, err_msg=message)
