import importlib
import os

import pytest

from radc import _kernels
from radc._reductions import sums

os.environ["MPLBACKEND"] = "Agg"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The test processes already fill every core, and idle BLAS threads spin.


@pytest.fixture(params=_kernels.available_targets())
def target(request, monkeypatch):
    """Run a test on each target that this CPU has, with scratch memory that reads as NaN until it is written."""
    kernels = importlib.import_module(f"radc._kernels.{request.param}")
    monkeypatch.setattr(_kernels, "active", kernels)
    kernels.poison_memory(0xFF)
    yield kernels
    kernels.poison_memory(None)


@pytest.fixture
def small_tiles(monkeypatch):
    """Split even a small matrix by rows and by points, and share it among threads."""
    for name, value in {"TILE_POINTS": 48, "STATE_BYTES": 20_000, "TILE_ENTRIES": 1000, "THREAD_START_NS": 100}.items():
        monkeypatch.setattr(f"radc._tuning.{name}", value)
    monkeypatch.setattr("radc._tuning.SCORE_TILE_ENTRIES", 1000)


@pytest.fixture
def block_counter(monkeypatch):
    """Return a function that counts the prefiltered and the unfiltered row blocks since its last call."""
    instances, create = [], sums.SharedMaxima
    monkeypatch.setattr(sums, "SharedMaxima", lambda n_vectors: instances.append(create(n_vectors)) or instances[-1])

    def count_blocks():
        counts = (
            sum(each.maxima.n_prefiltered for each in instances),
            sum(each.maxima.n_unfiltered for each in instances),
        )
        instances.clear()
        return counts

    return count_blocks
