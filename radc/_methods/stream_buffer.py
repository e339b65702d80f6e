"""A buffer for a stream's small batches, since rewriting the whole state costs more than reading one of them."""

from typing import Any, NamedTuple

import numpy as np
lazy import scipy.sparse

from radc import _tuning
from radc._inputs import Matrix, SparseMatrix, to_matrix
from radc._inputs.arrays import MAX_EXACT_INTEGER
from radc._typing import Range
from radc._validation import MAX_SPARSE_POINTS


class BatchBuffer(NamedTuple):
    """Copies of batches, all dense or all sparse. Their entries are validated, so a flush cannot reject them."""

    batches: tuple[Any, ...] = ()
    n_points: int = 0
    n_bytes: int = 0

    @classmethod
    def from_batch(
        cls, matrix: Matrix, value_range: Range, state_bytes: int, needs_zero_one: bool
    ) -> BatchBuffer | None:
        """Copy `matrix` into a new buffer. Return None if accumulating it directly is cheaper, or could raise."""
        csr = matrix.csr if isinstance(matrix, SparseMatrix) else None
        if csr is None:
            n_bytes = matrix.n_functions * matrix.n_points * matrix.dtype.itemsize
        else:
            n_bytes = csr.data.nbytes + csr.indices.nbytes + csr.indptr.nbytes
        if n_bytes > min(state_bytes + _tuning.UPDATE_BYTES, _tuning.STREAM_BUFFER_BYTES):
            return None
        values: Any
        if isinstance(matrix, SparseMatrix):
            values = matrix.slice_sparse(matrix.rows, matrix.points)
        else:
            values = np.copy(matrix.read_dense(matrix.rows, matrix.points))
        low, high = value_range
        # Larger integers could be rounded by concatenation, or be too close for their means to be resolved.
        low, high = max(low, -MAX_EXACT_INTEGER / 2), min(high, MAX_EXACT_INTEGER / 2)
        is_valid = low <= float(values.min()) and float(values.max()) <= high
        if needs_zero_one:
            is_valid &= bool(np.isin(values if isinstance(values, np.ndarray) else values.data, (0, 1)).all())
        return cls((values,), matrix.n_points, n_bytes) if is_valid else None

    @property
    def is_full(self) -> bool:
        return len(self.batches) >= _tuning.STREAM_BUFFER_BATCHES or self.n_bytes > _tuning.STREAM_BUFFER_BYTES

    def can_append(self, other: BatchBuffer) -> bool:
        is_within_limit = self.n_points + other.n_points < MAX_SPARSE_POINTS
        return not self.batches or (is_within_limit and type(self.batches[0]) is type(other.batches[0]))

    def append_buffer(self, other: BatchBuffer) -> BatchBuffer:
        return BatchBuffer(self.batches + other.batches, self.n_points + other.n_points, self.n_bytes + other.n_bytes)

    def concatenate_batches(self) -> Matrix:
        if isinstance(self.batches[0], np.ndarray):
            return to_matrix(np.concatenate(self.batches, axis=1), 1)
        return to_matrix(scipy.sparse.hstack(self.batches, format="csr"), 1)
