"""Bounds on a sample that keeps growing."""

import itertools
import os
import threading
from collections.abc import Iterable
from typing import Any, Literal

from radc._api.validation import validate_bound_options
from radc._docstrings import insert_shared_docs
from radc._inputs import to_matrix
from radc._inputs.matrix import BOOL_RANGE
from radc._methods import stream
from radc._methods.registry import filter_methods, is_streamable, resolve_method_name, select_method
from radc._results.bounds import Bounds, MaxDeviation
from radc._results.complexity import Complexity, build_complexity
from radc._typing import Alternative, Axis, Functions, Range, Seed
from radc._validation import MAX_LOOKS, MAX_POINTS, check_count, check_workers

DEFAULT_LOOKS = tuple(-(-100 * 5**k // 4**k) for k in range(104))  # ceil(100 * 1.25^k), up to MAX_POINTS


@insert_shared_docs
class Stream:
    """An accumulator of batches of points for the same functions, with bounds that are valid under any stopping rule.

    The bounds are updated at a list of sample sizes, called the looks. With probability at least `confidence_level`
    they hold at all the looks at once, if the points are i.i.d.

    Parameters
    ----------
    $functions
    $value_range
        Other data need it.
    method : {"auto", "rademacher", "counting", "union"}, default "auto"
        All hold if no function was fitted, tuned or picked on these points, and "union" is then the narrowest. "auto"
        is as in `radc.bounds`.
    $n_patterns
        It bounds the patterns of the whole class at every look, and is not the number of functions in the batches.
    looks : sequence of int, optional
        Increasing sample sizes, fixed before the data. Each gets an equal fraction of the failure probability, so
        fewer give narrower bounds. By default there are 104, from 100 on, each 25% above the last.
    $independent
        The check runs at each look, on the first 4,096 points and on later ones that repeat their labels.
    $confidence_level
    $alternative
    n_resamples : int, default 256
        The number of Monte Carlo draws of the signs.
    $rng
    $workers

    Attributes
    ----------
    n_points : int
        The number of points added so far.

    Raises
    ------
    ValueError
        If the looks do not increase, `functions` is needed and missing, or an option is out of range.

    See Also
    --------
    radc.bounds : The same bounds for one sample of a fixed size. It describes the methods.

    Notes
    -----
    This is progressive sampling, as in [1]_. Memory does not grow with the points: it is about
    ``8 * n_resamples + 200`` bytes for each function, up to 4 MB of small batches that are buffered, and
    about 2 MB of points for the autocorrelation check.

    References
    ----------
    .. [1] M. Riondato and E. Upfal, "Mining frequent itemsets through progressive sampling with Rademacher
           averages", KDD, 2015.

    Examples
    --------
    >>> import numpy as np
    >>> import radc
    >>> rng = np.random.default_rng(0)
    >>> stream = radc.Stream(functions="whole-class", value_range=(0, 1), rng=0)
    >>> while stream.max_deviation().bound > 0.05:
    ...     stream.update(rng.random((1000, 1)) < np.linspace(0, 1, 50), axis=0)
    >>> stream.n_points, stream.bounds().n_points
    (4000, 3553)
    """

    def __init__(
        self,
        *,
        functions: Functions | None = None,
        value_range: Range | None = None,
        method: Literal["auto", "rademacher", "counting", "union"] = "auto",
        n_patterns: int | None = None,
        looks: Iterable[int] | None = None,
        autocorrelated: bool | None = None,
        confidence_level: float = 0.95,
        alternative: Alternative = "two-sided",
        n_resamples: int = 256,
        rng: Seed = None,
        workers: int | None = None,
    ) -> None:
        look_sizes = _check_looks(looks)
        workers = check_workers(workers)
        limits = BOOL_RANGE if value_range is None else value_range
        options = validate_bound_options(
            None,
            limits,
            confidence_level,
            n_resamples,
            rng,
            method,
            alternative=alternative,
            autocorrelated=autocorrelated,
            functions=functions,
            n_patterns=n_patterns,
        )
        options = options._replace(delta=options.delta / len(look_sizes), n_looks=len(look_sizes))
        methods = filter_methods(is_streamable)
        select_method(methods, options, 0)
        method_name = resolve_method_name(methods, options)
        self._config = stream.StreamConfig(
            options, method_name, look_sizes, has_range=value_range is not None, workers=workers
        )
        self._state = stream.create_state(options)
        self._locks: dict[int, threading.Lock] = {}

    @property
    def _lock(self) -> threading.Lock:
        """The current process's lock. A fork can copy an acquired lock, but not the thread that would release it."""
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _flush_state(self, n_points: int) -> stream.StreamState:
        """Return the state, after flushing the buffer if fewer than `n_points` points are accumulated."""
        with self._lock:
            if self._state.running.n_points < n_points:
                self._state = stream.commit_state(stream.flush_buffer(self._state, self._config))
            return self._state

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_state": self._flush_state(self.n_points), "_locks": {}}

    def __repr__(self) -> str:
        shape = f"{len(self._state.labels)} functions x {self.n_points} points"
        return ". ".join(
            [f"Stream of {shape}, method {self._config.method_name}", *self._config.get_notes(self.n_points)]
        )

    @property
    def n_points(self) -> int:
        return self._state.n_points

    @insert_shared_docs
    def update(self, batch: Any, *, axis: Axis = None) -> None:
        """Add the points in `batch`. If the call raises or is interrupted, the stream is unchanged.

        Parameters
        ----------
        batch : array_like, shape (n_new_points, n_functions) or (n_functions, n_new_points)
            The same functions' values at the new points, in any container that `radc.complexity` takes.
        $axis

        Raises
        ------
        $bad_input
        TypeError
            If the first batch was bool and this one is not.
        ValueError
            If the batch has other functions or labels than the first, or a value outside the range. Also if it passes
            a look at which the order of the points shows dependence, or which a count from `radc.growth` does not
            cover.

        Examples
        --------
        >>> import radc
        >>> stream = radc.Stream(functions="fixed-list", value_range=(0, 1))
        >>> stream.update([[0.2, 0.9], [0.4, 0.1], [0.3, 0.3]], axis=0)
        >>> stream.n_points
        3
        """
        matrix = to_matrix(batch, axis, "batch", allow_empty=True, allow_1d=False)
        if matrix.n_points:
            with self._lock:
                self._state = stream.commit_state(stream.add_batch(self._state, self._config, matrix))

    def bounds(self) -> Bounds:
        """Compute an interval for every true mean, as of the last look passed.

        Returns
        -------
        Bounds
            Its ``n_points`` says which look that was. Before the first look it is 0, the means are NaN and the
            intervals are the whole range.

        Examples
        --------
        >>> import numpy as np
        >>> import radc
        >>> stream = radc.Stream(method="union", looks=[500, 1000])
        >>> stream.update(np.arange(700)[:, None] * 3 % 10 < [1, 5], axis=0)
        >>> stream.bounds().n_points, stream.bounds().mean.tolist()
        (500, [0.1, 0.5])
        """
        state = self._flush_state(self._config.get_last_look(self.n_points))
        return stream.compute_last_bounds(state, self._config)

    def max_deviation(self) -> MaxDeviation:
        """Bound the maximum difference between a true mean and its sample mean, as of the last look passed.

        Returns
        -------
        MaxDeviation
            Before the first look the bound is the width of the range.

        Examples
        --------
        >>> import radc
        >>> radc.Stream(functions="fixed-list", value_range=(-1, 1)).max_deviation().bound
        2.0
        """
        state = self._flush_state(self._config.get_last_look(self.n_points))
        return stream.compute_last_deviation(state, self._config)

    def complexity(self) -> Complexity:
        """Estimate the complexity on all points so far, with the same draws as `radc.complexity` for the same seed.

        Returns
        -------
        Complexity
            No bound accepts it, since the number of points may have been chosen from the data.

        Raises
        ------
        ValueError
            If there are no points yet.

        Examples
        --------
        >>> import numpy as np
        >>> import radc
        >>> stream = radc.Stream(functions="whole-class", autocorrelated=False, rng=0)
        >>> stream.update(np.tri(100, dtype=bool), axis=1)
        >>> round(stream.complexity().value, 2)
        0.07
        """
        state = self._flush_state(self.n_points)
        if not state.running.n_points:
            raise ValueError("the Stream has no points yet: call update() first")
        return build_complexity(stream.compute_complexity(state))


def _check_looks(looks: Iterable[int] | None) -> tuple[int, ...]:
    if looks is None:
        return DEFAULT_LOOKS
    if not isinstance(looks, Iterable):
        raise TypeError(f"looks must be a sequence of sample sizes, got {looks!r}")
    look_sizes = tuple(
        check_count("each of looks", size, MAX_POINTS) for size in itertools.islice(looks, MAX_LOOKS + 1)
    )
    rule = f"looks must be from 1 to {MAX_LOOKS:,} sample sizes, each larger than the last"
    if not 1 <= len(look_sizes) <= MAX_LOOKS:
        raise ValueError(f"{rule}, got {'more' if look_sizes else 'none'}")
    for previous, current in itertools.pairwise(look_sizes):
        if current <= previous:
            raise ValueError(f"{rule}, got {current} after {previous}")
    return look_sizes
