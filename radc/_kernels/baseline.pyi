from collections.abc import Callable, Sequence
from typing import Any, disjoint_base, final

import numpy as np
from numpy.typing import NDArray

type _Floats = NDArray[np.float64]
type _Values = NDArray[Any] | tuple[NDArray[Any], NDArray[Any], NDArray[Any], range, range]

POINTS_PER_WORD: int
VECTORS_PER_BATCH: int

@disjoint_base
class Kernel:
    @property
    def work_ns(self) -> float: ...
    @property
    def scratch_bytes(self) -> int: ...
    @property
    def max_threads(self) -> int: ...
    def run_worker(self, on_progress: Callable[[float], object] | None, n_threads: int) -> None: ...

@disjoint_base
class SignOperator: ...

@final
class HadamardOperator(SignOperator):
    def __init__(self, words: list[NDArray[np.uint64]], n_vectors: int) -> None: ...

@final
class LookupTableOperator(SignOperator):
    def __init__(self, words: NDArray[np.uint64], n_vectors: int) -> None: ...

@final
class SharedMaxima:
    def __new__(cls, n_vectors: int) -> SharedMaxima: ...
    @property
    def n_prefiltered(self) -> int: ...
    @property
    def n_unfiltered(self) -> int: ...

@final
class SignedSums(Kernel):
    def __init__(
        self,
        values: _Values,
        sign_operator: SignOperator,
        scale: float,
        absolute: bool,
        center: _Floats | None = None,
        center_residual: _Floats | None = None,
        offsets: _Floats | None = None,
        per_row: bool = False,
        shared: SharedMaxima | None = None,
    ) -> None: ...
    def get_result(self) -> dict[str, Any]: ...

@final
class PrefixScan(Kernel):
    def __init__(
        self, orders: NDArray[np.int64], is_cut: NDArray[np.uint8], codes: NDArray[np.uint16], n_draws: int, name: str
    ) -> None: ...
    def get_result(self) -> _Floats: ...

@final
class BranchAndBound(Kernel):
    def __init__(
        self,
        values: NDArray[Any],
        scale: float,
        absolute: bool,
        center: _Floats | None,
        offsets: _Floats | None,
        prefix: int | None = None,
        n_fixed: int = 0,
    ) -> None: ...
    def get_result(self) -> dict[str, Any]: ...

@final
class Hamming(Kernel):
    def __init__(self, codes: NDArray[np.uint64], n_points: int, limits: Sequence[int] | None) -> None: ...
    def get_result(self) -> tuple[int, int]: ...

@final
class RowMoments(Kernel):
    def __init__(
        self, values: _Values, baseline: Any, low: float, high: float, as_accumulators: bool, with_counts: bool
    ) -> None: ...
    def get_result(self) -> tuple[_Floats, float, float, float]: ...

@final
class LogCosh(Kernel):
    def __init__(
        self,
        values: _Values,
        center: _Floats | None,
        center_residual: _Floats | None,
        scale: float,
        rates: _Floats,
        is_selected: Any = None,
    ) -> None: ...
    def get_result(self) -> _Floats: ...

@final
class PowerSums(Kernel):
    def __init__(
        self, values: _Values, center: _Floats | None, center_residual: _Floats | None, scale: float
    ) -> None: ...
    def get_result(self) -> _Floats: ...

@final
class SparseSumNorms(Kernel):
    def __init__(self, values: _Values, words: Any, scale: float, order: float) -> None: ...
    def get_result(self) -> _Floats: ...

def compute_row_powers(values: _Values, scale: float, order: float) -> _Floats: ...

@final
class RowSolver(Kernel):
    def __init__(self, name: str, *columns: _Floats | float) -> None: ...
    def get_result(self) -> _Floats: ...

def compute_mean_and_error(vector: _Floats) -> tuple[float, float]: ...
def select_center_rows(n_rows: int) -> range: ...
def finalize_accumulators(states: _Floats, with_counts: bool) -> tuple[_Floats, float, float, float]: ...
def compute_draws(sums: _Floats, absolute: bool, n_points: int, scale_factor: float) -> _Floats: ...
def solve_catoni_interval(
    sums: _Floats, counts: _Floats, variance: float, alpha: float, planned_draws: float
) -> tuple[float, float]: ...
def compute_group_moments(draws: _Floats, mean: float, scale: float) -> _Floats: ...
def compute_mean_row(values: _Values, center: _Floats | None = None) -> _Floats: ...
def merge_accumulators(left: _Floats, right: _Floats) -> _Floats: ...
def is_canonical_csr(indices: NDArray[Any], indptr: NDArray[Any], n_points: int) -> bool: ...
def densify_csr(values: tuple[Any, ...]) -> NDArray[Any]: ...
def copy_csr(values: tuple[Any, ...]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]: ...
def poison_memory(byte: int | None) -> None: ...
def find_autocorrelated_row(
    values: NDArray[Any],
    baseline: _Floats | None,
    n_segments: int,
    segment_length: int,
    min_score: float,
    min_correlation: float,
) -> tuple[int, float] | None: ...
def compute_signed_totals(terms: _Floats, codes: NDArray[np.uint16]) -> _Floats: ...
def standardize_rows(
    values: NDArray[Any],
    baseline: _Floats | None,
    means: _Floats,
    residuals: _Floats,
    sds: _Floats,
    flips: _Floats | None,
    fill_value: float,
) -> _Floats: ...
def describe_tails(scores: _Floats) -> _Floats: ...
def sum_blocks(
    scores: _Floats, counts: _Floats, n_blocks: _Floats, width: int, floors: _Floats
) -> tuple[_Floats, _Floats]: ...
