"""SciPy's sparse matrices to the engine's, in memory that follows the number of non-zeros."""

import sys
from typing import Any

import numpy as np

from foldwise import _engine
from foldwise._engine import InputError

# A whole matrix is one column of the engine's table.
SPARSE_COLUMN_NAME = "X"
MAX_SPARSE_COLUMNS = 2**32 - 1


def is_sparse(data: object) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and bool(module.issparse(data))


def to_canonical_rows(matrix: Any) -> Any:
    """Doubles in CSR format, with sorted indices and no duplicates or zeros. `matrix` is not modified."""
    from scipy import sparse

    matrix = matrix if is_sparse(matrix) else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiub" or not all(matrix.shape):
        raise InputError(
            "a sparse matrix must have rows and columns of real numbers,"
            f" not shape {matrix.shape} and dtype {matrix.dtype}."
        )
    if matrix.shape[1] > MAX_SPARSE_COLUMNS:
        raise InputError(
            f"the sparse matrix has {matrix.shape[1]:,} columns. The limit is {MAX_SPARSE_COLUMNS:,}."
        )
    rows = sparse.csr_array(matrix, dtype=np.float64)
    if not rows.has_canonical_format or not rows.data.all():
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return rows


def add_sparse_matrix(table: _engine.Table, name: str, matrix: Any) -> None:
    """`matrix` may also be a dense array."""
    rows = to_canonical_rows(matrix)
    table.add_sparse_matrix(
        name,
        rows.indptr.astype(np.uintp),
        rows.indices[: rows.nnz].astype(np.uint32),
        np.ascontiguousarray(rows.data[: rows.nnz]),
        rows.shape[1],
    )
