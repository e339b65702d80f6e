"""Type aliases that several layers share."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type KernelRunner = Callable[[Any], Floats]  # Runs a kernel on one or more threads, and returns its result.
type Axis = int | str | None
type Range = tuple[float, float]
type Seed = int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator | None
type Alternative = Literal["two-sided", "less", "greater"]
type Functions = Literal["fixed-list", "whole-class"]
