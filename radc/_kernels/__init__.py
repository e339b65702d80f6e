"""The compiled kernels for this CPU's dispatch target. Other modules access them as `_kernels.active`."""

import importlib
import os
import sys
from typing import TYPE_CHECKING

try:
    from radc._kernels.cpu import available_targets
except ModuleNotFoundError:
    raise ImportError(
        f"radc has no compiled kernels in {os.path.dirname(__file__)}: a source checkout "
        "hides any installed copy. Run `pip install -e .` in the checkout, or start Python in another directory."
    ) from None

__all__ = ["active", "available_targets", "target"]

# Importing a target that this CPU lacks would crash the process. A None entry makes it an ImportError.
sys.modules.update({f"{__name__}.{name}": None for name in {"avx2", "avx512"} - {*available_targets()}})  # type: ignore[misc]

target = os.environ.get("RADC_TARGET") or available_targets()[-1]
if target not in available_targets():
    raise ImportError(f"RADC_TARGET is {target!r}, but this machine runs only {', '.join(available_targets())}")

if TYPE_CHECKING:
    from radc._kernels import baseline as active
else:
    active = importlib.import_module(f"{__name__}.{target}")
