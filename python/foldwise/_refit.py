"""A study's selected candidate as arguments that fit it again, on other rows."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, NotRequired, TypedDict

from foldwise import _engine
from foldwise._arguments import StudyInputs, is_label, prepare_inputs
from foldwise._engine import InputError
from foldwise._runtime.remote import open_session
from foldwise._settings import translate_error_flags
from foldwise.model import Model

# The study's arguments that change a fit, and hold on any table.
COPIED_KEYWORDS = (
    *("scale", "seed", "threads", "n_jobs", "cost", "threshold", "drop_incomplete", "train_from"),
    *("missing", "decimal", "date_order"),
)
TIME_PLAN_KEYWORDS = ("horizon", "gap", "window")


class Member(TypedDict):
    """A candidate, or one member of an ensemble."""

    # A built-in model's name, or an unfitted estimator.
    model: Any
    params: NotRequired[dict[str, Any]]
    variant: NotRequired[str]
    weight: NotRequired[float]


def capture_refit_arguments(
    engine_result: _engine.Result, record: Mapping[str, Any], inputs: StudyInputs
) -> dict[str, Any] | None:
    """The constructor arguments of the winner's estimator. None if the JSON `record` has no fitted winner."""
    if "winner" not in record or record["command"] == "score":
        return None
    members = [_make_member(item, inputs) for item in record["winner"].get("members", [record["winner"]])]
    arguments = inputs.context.arguments
    columns = _engine.get_columns_by_role(engine_result, inputs.table)
    used_names = set(columns["features"])
    if not all(isinstance(member["model"], str) for member in members):
        used_names.update(inputs.context.make_layout(keeps_positions=False).names)
    table_names = inputs.metadata.names + [record["target"]] * is_label(arguments["target"])
    options = {keyword: arguments[keyword] for keyword in COPIED_KEYWORDS if keyword in arguments}
    options["drop"] = [name for name in table_names if name not in used_names]
    for keyword in ("keep", "categorical", "text"):
        options[keyword] = [name for name in columns[keyword] if name in used_names]
    for keyword in ("time", "group", "weight"):
        for name in columns[keyword]:
            # Values that were passed beside the table belong to its rows alone.
            is_in_table = name in table_names or is_label(arguments.get(keyword, name))
            # An external estimator may read the column as a feature, which these roles would prevent.
            if is_in_table and (columns["time"] or name not in used_names):
                options[keyword] = name
    if "time" in options:
        options |= {keyword: arguments[keyword] for keyword in TIME_PLAN_KEYWORDS if keyword in arguments}
    options = {key: value for key, value in options.items() if not isinstance(value, list) or value}
    if record["plan"].get("automatic") and not record["plan"]["column"]:
        # Only the checks keep duplicate rows in one fold.
        options["checks"] = True
    if "positive" in record:
        options["positive"] = record["positive"]
    if inputs.metadata.is_sparse:
        options["sparse"] = True
    elif not inputs.metadata.is_array:
        options["column_names"] = list(inputs.metadata.names)
    return {"members": members, **options}


def rename_columns(options: Mapping[str, Any], new_names: Mapping[str, str]) -> dict[str, Any]:
    """`options`, with each column that they name replaced by its entry in `new_names`, if it has one."""
    renamed = dict(options)
    for keyword in options.keys() & {"drop", "keep", "categorical", "text", "time", "group", "weight"}:
        if isinstance(value := options[keyword], list):
            renamed[keyword] = [new_names.get(name, name) for name in value]
        elif isinstance(value, str):
            renamed[keyword] = new_names.get(value, value)
    return renamed


def _make_member(record: Mapping[str, Any], inputs: StudyInputs) -> Member:
    member = Member(model=record["model"], params=record["params"])
    if (learner := inputs.external_learners.get(record["model"])) is not None:
        member = Member(model=learner.get_settings()[0], params=learner.get_user_params(record["params"]))
    if "variant" in record:
        member["variant"] = record["variant"]
    if "weight" in record:
        member["weight"] = record["weight"]
    return member


def refit_members(
    members: Sequence[Member], data: Any, options: dict[str, Any], computes_intervals: bool
) -> Model:
    """Fits `members` on `data`. `options` have the target and the task."""
    if not (isinstance(members, list | tuple) and members and all(map(_is_member, members))):
        example = [{"model": "ridge", "params": {"alpha": 1}}]
        raise InputError(f"members must be a list such as {example}, not {members!r}.")
    variants = [member.get("variant", "") for member in members]
    options = options | {
        "models": [
            (member["model"], {name: [value] for name, value in member.get("params", {}).items()})
            for member in members
        ],
        # An external classifier must then supply probabilities or margins, and not only labels.
        "ensemble": len(members) > 1 or "calibrated" in variants[0].split("+"),
    }
    # The checks could take a feature for the group or the time, which would change the candidate.
    options.setdefault("checks", False)
    is_classification = options["task"] == "classification"
    session = open_session(
        options.pop("client", None), options.pop("n_jobs", None), options.pop("quiet", False)
    )
    with translate_error_flags(), closing(session):
        inputs = prepare_inputs(session, data, options, has_exact_labels=is_classification)
        # No metric selects anything, so external estimators predict as they do for out-of-fold output.
        inputs.context.is_finished = True
        weights = [member.get("weight", 1.0) for member in members]
        engine_model = session.run_interruptibly(
            lambda: _engine.refit_members(session.run, inputs.table, variants, weights, computes_intervals)
        )
    learners = inputs.external_learners
    if len(members) == 1 or not learners:
        return Model(engine_model, inputs.metadata, next(iter(learners.values()), None))
    from foldwise._sklearn.members import ExternalMembers

    return Model(engine_model, inputs.metadata, ExternalMembers(learners, is_classification))


def _is_member(member: Any) -> bool:
    return isinstance(member, Mapping) and "model" in member
