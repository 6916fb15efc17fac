"""Writes the bundled tables. Every value is made up, from a fixed seed."""

import csv
import math
import sys
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from random import Random

Record = dict[str, object]


def generate_patients(random: Random) -> Iterator[Record]:
    """A disease whose risk rises with age, smoking and pressure, and at both ends of body mass."""
    for number in range(1, 601):
        age = random.randint(30, 79)
        body_mass = random.gauss(27, 4.5)
        pressure = random.gauss(100 + 0.5 * age, 14)
        cholesterol = random.gauss(5.3, 1.0)
        smoker = random.choices(["never", "former", "current"], [5, 3, 2])[0]
        logit = (
            0.07 * (age - 55)
            + 0.05 * (pressure - 128)
            + 0.9 * (cholesterol - 5.3)
            + 0.06 * (body_mass - 26) ** 2
            + {"never": -2.4, "former": -1.6, "current": 0.2}[smoker]
        )
        yield {
            "patient_id": number,
            "age": age,
            "sex": random.choice(["female", "male"]),
            "body_mass_index": round(body_mass, 1),
            "blood_pressure": round(pressure),
            "cholesterol": round(cholesterol, 1) if random.random() > 0.04 else "",
            "smoker": smoker,
            "disease": "yes" if random.random() < 1 / (1 + math.exp(-logit)) else "no",
        }


def generate_houses(random: Random) -> Iterator[Record]:
    """A skewed price that curves with area and falls with age."""
    for _ in range(800):
        area = random.uniform(35, 240)
        age = random.randint(0, 90)
        district = random.choice(["centre", "harbour", "hills", "suburb"])
        premium = {"centre": 0.5, "harbour": 0.3, "hills": 0.15, "suburb": 0.0}[district]
        log_price = 11.3 + 0.011 * area - 0.004 * age + premium + random.gauss(0, 0.12)
        yield {
            "area": round(area),
            "rooms": max(1, round(area / 32 + random.gauss(0, 0.6))),
            "age": age,
            "district": district,
            "price": int(round(math.exp(log_price), -2)),
        }


def generate_sales(random: Random) -> Iterator[Record]:
    """Three years of weekly sales in eight stores, each with a season and a slow drift of its own."""
    for store in "ABCDEFGH":
        level = random.uniform(400, 1200)
        drift = 0.0
        for week in range(156):
            drift = 0.95 * drift + random.gauss(0, 0.025)
            promotion = random.random() < 0.15
            season = 0.2 * math.sin(2 * math.pi * week / 52)
            yield {
                "store": store,
                "week": date(2022, 1, 3) + timedelta(weeks=week),
                "promotion": "yes" if promotion else "no",
                "units": round(level * math.exp(season + drift + 0.2 * promotion + random.gauss(0, 0.04))),
            }


def write_tables(output_directory: Path) -> None:
    generators = {"patients": generate_patients, "houses": generate_houses, "sales": generate_sales}
    for seed, (name, generate_records) in enumerate(generators.items()):
        records = list(generate_records(Random(seed)))
        with open(output_directory / f"synthetic-{name}.csv", "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(records[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(records)


if __name__ == "__main__":
    write_tables(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
