"""A result's JSON as a pandas frame."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]


def format_model_label(model: Json) -> str:
    name = model.get("name") or model["model"]
    return f"{name} [{model['variant']}]" if "variant" in model else str(name)


def _iterate_candidates(result: Json) -> Iterator[Json]:
    for model in result["models"] + result.get("baselines", []):
        for index, candidate in enumerate(model["candidates"]):
            row = {
                "model": format_model_label(model),
                "params": candidate["params"],
                "best": index == model["best"],
            }
            row |= {key: candidate[key] for key in ("score", "train_score", "error") if key in candidate}
            row |= {name: scores["score"] for name, scores in candidate.get("metrics", {}).items()}
            row |= {f"param_{name}": value for name, value in candidate["params"].items()}
            yield row | {
                f"split{split}_score": score for split, score in enumerate(candidate.get("split_scores", []))
            }


def _iterate_curve_points(curve: Json) -> Iterator[Json]:
    keys = ("train", "validation", "train_spread", "validation_spread", "params")
    for model in curve["models"]:
        for index, rows in enumerate(curve["rows"]):
            yield {"model": format_model_label(model), "rows": rows} | {
                key: model[key][index] for key in keys
            }


def make_frame(result: Json) -> Any:
    import pandas as pd

    if "curve" in result:
        return pd.DataFrame(_iterate_curve_points(result["curve"]))
    if "models" not in result:
        return pd.DataFrame(result["findings"], columns=["kind", "column", "message", "serious"])
    frame = pd.DataFrame(_iterate_candidates(result))
    return frame[sorted(frame.columns, key=lambda name: name.startswith("split"))]
