"""A pandas index: it identifies rows, so that separately given columns can be aligned with the table."""

import sys
from typing import Any

from foldwise._engine import InputError


def is_pandas(data: object, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, tuple(getattr(pandas, kind) for kind in kinds))


def get_index(data: Any) -> Any:
    """None unless `data` is a pandas DataFrame or Series."""
    return data.index if is_pandas(data, "DataFrame", "Series") else None


def align_values(values: Any, index: Any, name: str) -> Any:
    """`values` in the order of `index`, if their own index is a permutation of it; otherwise unchanged."""
    own_index = get_index(values)
    if index is None or own_index is None or own_index.equals(index):
        return values
    if len(own_index) != len(index) or own_index.nlevels != index.nlevels:
        return values
    if own_index.is_unique and index.is_unique:
        positions = own_index.get_indexer(index)
        return values.iloc[positions] if (positions >= 0).all() else values
    if own_index.value_counts().to_dict() == index.value_counts().to_dict():
        raise InputError(
            f'the index of "{name}" has the table\'s labels in another order, and duplicate labels prevent'
            " aligning them. Make the index unique, or pass an array in the table's row order."
        )
    return values
