"""Writes the two reference pages from the declarations: the program's help, and the package's docstrings."""

import dataclasses
import inspect
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import foldwise
from foldwise import _settings, estimators, model_selection, studies

ROOT = Path(__file__).resolve().parents[1]
COMMANDS_INTRODUCTION = """# Command reference

This page has every command, flag, [model](#models) and [metric](#metrics), as `--help` prints them.
Flags that several commands share are shown under the first. `scripts/reference.py` writes the page.
"""
PYTHON_INTRODUCTION = """# Python reference

This page has every public name and [option](#options). [Python](python.md) shows them in use.
`scripts/reference.py` writes the page from the package's source.
"""
OPTIONS_INTRODUCTION = """
## Options
These are the keywords that `**options` stands for. `None` leaves one unset, and a switch takes `True`.
The `predict` methods take those marked "all".

| Keyword | Meaning | Taken by |
|---|---|---|
"""
# The keywords that the command line lacks, or that take more in Python.
PYTHON_KEYWORDS = {
    "models": "A list of specs, estimators, and pairs of either with a grid; or a dict that names them.",
    "test": "The fraction of the rows to hold out for testing; or a table, or `(X, y)`, of test rows.",
    "metric": "Names of metrics, or [scikit-learn's scorers](python.md#any-scorer). The first is primary.",
    "checks": "`False` skips the checks, as `no_checks=True` does.",
    "cv": "A scikit-learn splitter, or pairs of training and held-out positions.",
    "client": "A Dask client. The splits are spread over its cluster.",
    "n_jobs": "How many joblib workers fit scikit-learn estimators.",
    "json": "A file for the whole result, as JSON.",
    "quiet": "`True` shows no progress.",
}


def read_help(program: Path, *command: str) -> str:
    return subprocess.run([program, *command, "--help"], capture_output=True, text=True, check=True).stdout


def read_command_helps(program: Path) -> dict[str, str]:
    commands = re.findall(r"^  ([a-z]+)  ", read_help(program).partition("Subcommands:")[2], re.MULTILINE)
    return {command: read_help(program, command).strip() for command in commands}


def format_command_reference(helps: dict[str, str]) -> str:
    page = COMMANDS_INTRODUCTION
    shown_under: dict[str, str] = {}
    catalogues: dict[str, str] = {}
    for command, text in helps.items():
        purpose, *blocks = re.split(r"\n+(?=\S)", text)
        new = []
        shared: dict[str, list[str]] = {}
        for block in blocks:
            title, _, body = block.partition(":\n")
            if title in ("Model names", "Metric names"):
                catalogues[title.replace(" names", "s")] = body
            elif title == "Options":
                continue
            elif shown_under.setdefault(block, command) != command:
                shared.setdefault(shown_under[block], []).append(title)
            else:
                new.append(block)
        page += f"\n## {command}\n{purpose}\n\n```text\n" + "\n\n".join(new) + "\n```\n"
        if shared:
            links = [f"As for [{owner}](#{owner}): {'; '.join(titles)}." for owner, titles in shared.items()]
            page += "\n" + "\n".join(links) + "\n"
    return page + "".join(f"\n## {title}\n```text\n{body}\n```\n" for title, body in catalogues.items())


def format_signature(function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    # The table of options lists the keywords of the studies and the estimators.
    if {"encoding", "quiet"} <= signature.parameters.keys():
        parameters = [parameter for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY]
        parameters.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
    text = str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return re.sub(r"\s+", " ", text)


def get_description(name: str, public_object: Any) -> str:
    if not public_object.__doc__:
        raise SystemExit(f"{name} is public, so it needs a docstring.")
    return inspect.cleandoc(public_object.__doc__)


def iterate_members(cls: type) -> Iterator[tuple[str, str]]:
    if dataclasses.is_dataclass(cls):
        source = inspect.getsource(cls)
        for field in dataclasses.fields(cls):
            comment = re.search(rf"((?: +# .*\n)+) +{field.name}:", source)
            if comment is None:
                raise SystemExit(f"{cls.__name__}.{field.name} is public, so it needs a comment above it.")
            yield field.name, re.sub(r" +# ", "", comment[1])
    for name, member in vars(cls).items():
        if not name.startswith("_") and isinstance(member, property):
            yield name, get_description(name, member)
        elif not name.startswith("_") and inspect.isfunction(member):
            yield name + format_signature(member), get_description(name, member)


def format_module_reference(module: ModuleType, introduction: str) -> str:
    text = f"\n## {module.__name__}\n{introduction}\n"
    public = {name: getattr(module, name) for name in module.__all__ if not name.startswith("_")}
    for name, public_object in sorted(public.items(), key=lambda item: inspect.isclass(item[1])):
        is_called = inspect.isfunction(public_object) or hasattr(public_object, "fit")
        text += f"\n### {name}\n" + (f"`{name}{format_signature(public_object)}`\n\n" if is_called else "")
        text += get_description(name, public_object) + "\n"
        if inspect.isclass(public_object) and (members := list(iterate_members(public_object))):
            text += "\n| Member | Meaning |\n|---|---|\n"
            text += "".join(
                f"| `{member}` | {' '.join(description.split())} |\n" for member, description in members
            )
    return text


def format_options_reference(helps: dict[str, str]) -> str:
    descriptions = {
        flag.replace("-", "_"): re.sub(r"--([a-z-]+)", lambda match: f"`{match[1].replace('-', '_')}`", text)
        for flag, text in re.findall(r"^  --([a-z-]+)(?: \S+)?  +(.*)", "\n".join(helps.values()), re.M)
    } | PYTHON_KEYWORDS
    commands_by_keyword = {keyword: list(setting.commands) for keyword, setting in _settings.SETTINGS.items()}
    commands_by_keyword["checks"] = commands_by_keyword["no_checks"]
    for function, keywords in studies.KEYWORDS.items():
        for keyword in [*keywords, "quiet"]:
            commands_by_keyword.setdefault(keyword, []).append(function)
    text = OPTIONS_INTRODUCTION
    for keyword, functions in commands_by_keyword.items():
        named = "all" if set(functions) == set(helps) else ", ".join(functions)
        text += f"| `{keyword}` | {descriptions[keyword]} | {named} |\n"
    return text


def build_reference_pages(program: Path) -> dict[Path, str]:
    helps = read_command_helps(program)
    python = [
        PYTHON_INTRODUCTION,
        format_module_reference(
            foldwise, f"{get_description('studies', studies)}\n`__version__` is the version."
        ),
        format_options_reference(helps),
        format_module_reference(estimators, get_description("estimators", estimators)),
        format_module_reference(model_selection, get_description("model_selection", model_selection)),
    ]
    return {
        ROOT / "docs" / "reference.md": format_command_reference(helps),
        ROOT / "docs" / "python-reference.md": "".join(python),
    }


if __name__ == "__main__":
    for path, contents in build_reference_pages(ROOT / "build" / "bin" / "foldwise").items():
        path.write_text(contents)
