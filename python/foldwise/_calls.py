"""A study's call as Python code, for its report."""

import os
from collections.abc import Mapping
from typing import Any

from foldwise._arguments import ROLES

# A longer list is taken for a column's values.
MAX_LISTED_ITEMS = 50


def _format_value(value: Any, name: str) -> str:
    """`name` stands for any rows, which a report must not disclose."""
    if isinstance(value, os.PathLike):
        return repr(os.fsdecode(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_format_value(item, '...')}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple) and len(value) <= MAX_LISTED_ITEMS:
        items = ", ".join(_format_value(item, "...") for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    has_rows = (
        isinstance(value, list | tuple)
        or hasattr(value, "__arrow_c_stream__")
        or getattr(value, "ndim", 0) > 0
    )
    return name if has_rows else " ".join(repr(value).split())


def format_call(command: str, data: Any, y: Any, options: Mapping[str, Any]) -> str:
    def format_rows(value: Any, name: str) -> str:
        return _format_value(value, name) if isinstance(value, str | int | os.PathLike) else name

    arguments = (
        ["model"] * (command == "test")
        + [format_rows(data, "data")]
        + [format_rows(y, "y")] * (y is not None)
    )
    for name, value in options.items():
        if value is not None:
            arguments.append(f"{name}={(format_rows if name in ROLES else _format_value)(value, name)}")
    return f"foldwise.{command}({', '.join(arguments)})"
