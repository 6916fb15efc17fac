"""A result's plots, drawn with matplotlib from its JSON."""

from typing import Any

import numpy as np

from foldwise._engine import InputError
from foldwise._frames import Json, format_model_label
from foldwise._types import Floats

# A parameter whose values span more than this factor gets a log scale.
LOG_SCALE_RATIO = 100
MAX_PANELS_PER_ROW = 3
MAX_PLOTTED_CLASSES = 6


def plot_result(result: Json, ax: Any) -> Any:
    if "winner" not in result:
        raise InputError(f"{result['command']} has nothing to plot. See the result's findings.")
    if ax is None:
        ax = _make_figure().subplots()
    if "curve" in result:
        _plot_learning_curve(result, ax)
    elif not (result["command"] == "tune" and _plot_validation_curve(result, ax)):
        _plot_models(result, ax)
    ax.legend()
    return ax


def plot_effects(result: Json, axes: Any) -> Any:
    effects = result.get("winner", {}).get("effects")
    if not effects:
        raise InputError(
            "there are no effects to plot. They need a winner that beats the baseline,"
            " and a numeric or categorical column that matters to it."
        )
    if axes is None:
        column_count = min(len(effects), MAX_PANELS_PER_ROW)
        row_count = -(-len(effects) // column_count)
        figure = _make_figure(figsize=(3.6 * column_count, 2.9 * row_count))
        axes = figure.subplots(row_count, column_count, sharey=True, squeeze=False).ravel()
        for unused in axes[len(effects) :]:
            unused.remove()
    axes = np.ravel(axes)[: len(effects)]
    for effect, ax in zip(effects, axes, strict=False):
        _plot_effect(result, effect, ax)
    return axes


def plot_segments(result: Json, ax: Any) -> Any:
    segments = result.get("segments")
    if not segments:
        raise InputError("there are no segments to plot. Name their columns with by=.")
    if ax is None:
        ax = _make_figure(figsize=(6.4, min(1.5 + 0.25 * len(segments), 40))).subplots()
    positions = np.arange(len(segments))
    lows, highs = _to_floats(segment["interval"] or (None, None) for segment in segments).T
    colors = ["C1" if segment["weak"] else "C0" for segment in segments]
    ax.hlines(positions, lows, highs, colors=colors, alpha=0.5, linewidth=3, label="95% interval")
    ax.scatter(_to_floats(segment["score"] for segment in segments), positions, c=colors)
    overall = result.get("winner") or result["test"]
    ax.axvline(_to_floats([overall["score"]])[0], color="0.6", linestyle=":", label="all rows")
    labels = [f"{segment['column']}: {segment['value']}" for segment in segments]
    ax.set_yticks(positions, labels, parse_math=False)
    ax.set(xlabel=result["metric"], ylim=(len(segments) - 0.5, -0.5))
    ax.legend()
    return ax


def _make_figure(**options: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained", **options)


def _plot_effect(result: Json, effect: Json, ax: Any) -> None:
    values = effect["values"]
    predictions = _to_floats(effect["predictions"]).reshape(len(values), -1)
    is_categorical = isinstance(values[0], str)
    positions = range(len(values)) if is_categorical else values
    classes = result.get("classes", [])
    outputs = np.argsort(-np.ptp(predictions, axis=0), kind="stable")[:MAX_PLOTTED_CLASSES]
    for output in sorted(outputs):
        label = classes[output] if len(classes) > 2 else None
        ax.plot(positions, predictions[:, output], "o" if is_categorical else ".-", label=label)
    if is_categorical:
        ax.set_xticks(positions, values, rotation=30, horizontalalignment="right", parse_math=False)
    if len(classes) > 2:
        ax.legend()
    response = f"probability of {result.get('positive', 'a class')}" if classes else result["target"]
    ax.set_xlabel(effect["column"], parse_math=False)
    ax.set_ylabel(response, parse_math=False)


def _to_floats(values: Any) -> Floats:
    """A score that does not exist becomes NaN, which leaves a gap."""
    return np.array(list(values), dtype=float)


def _plot_models(result: Json, ax: Any) -> None:
    models = [model for model in result["models"] + result.get("baselines", []) if model["best"] is not None]
    best = [model["candidates"][model["best"]] for model in models]
    for index, candidate in enumerate(best):
        scores = _to_floats(candidate.get("split_scores", []))
        ax.plot(scores, np.full(len(scores), index), "|", color="0.6", label=None if index else "each split")
    ax.plot([candidate["score"] for candidate in best], range(len(best)), "o", label="best candidate")
    if result["winner"]["interval"]:
        ax.axvspan(*result["winner"]["interval"], alpha=0.15, label="95% interval of the winner's estimate")
    ax.set_yticks(range(len(models)), list(map(format_model_label, models)))
    ax.set(xlabel=result["metric"], ylim=(len(models) - 0.5, -0.5))


def _plot_validation_curve(result: Json, ax: Any) -> bool:
    """Along the hyperparameter with the most values, with the others at their best. False if none varies."""
    winner = result["winner"]
    model = next(
        model for model in result["models"] if format_model_label(model) == format_model_label(winner)
    )

    def select_candidates(name: str) -> list[Json]:
        return [
            candidate
            for candidate in model["candidates"]
            if isinstance(candidate["params"].get(name), int | float)
            and candidate["params"] == winner["params"] | {name: candidate["params"][name]}
        ]

    name = max(winner["params"], key=lambda name: len(select_candidates(name)), default="")
    points = sorted(select_candidates(name), key=lambda candidate: candidate["params"][name])
    if len(points) < 2:
        return False
    values = _to_floats(candidate["params"][name] for candidate in points)
    ax.plot(values, _to_floats(candidate.get("train_score") for candidate in points), "--", label="training")
    ax.plot(values, _to_floats(candidate["score"] for candidate in points), ".-", label="validation")
    if isinstance(winner["params"][name], int | float):
        ax.axvline(winner["params"][name], color="0.6", label="selected")
    is_wide = values[0] > 0 and values[-1] > LOG_SCALE_RATIO * values[0]
    ax.set(
        xlabel=name,
        ylabel=result["metric"],
        title=format_model_label(model),
        xscale="log" if is_wide else "linear",
    )
    return True


def _plot_learning_curve(result: Json, ax: Any) -> None:
    curve = result["curve"]
    for model in curve["models"]:
        validation, spread = _to_floats(model["validation"]), _to_floats(model["validation_spread"])
        (line,) = ax.plot(curve["rows"], validation, ".-", label=f"{format_model_label(model)}, validation")
        color = line.get_color()
        ax.fill_between(curve["rows"], validation - spread, validation + spread, color=color, alpha=0.15)
        ax.plot(
            curve["rows"],
            _to_floats(model["train"]),
            "--",
            color=color,
            label=f"{format_model_label(model)}, training",
        )
    if curve["goal"] is not None:
        ax.axhline(curve["goal"], color="0.6", label="goal")
    ax.set(xlabel="training rows", ylabel=result["metric"])
