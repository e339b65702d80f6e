"""Runtime configuration."""

from radc import _kernels
from radc._engine.threads import count_workers


def show_config() -> None:
    """Print the kernel target in use, the targets that this CPU runs, and the default worker count.

    The fastest target is chosen on import. The environment variable ``RADC_TARGET`` picks another.

    Examples
    --------
    >>> import radc
    >>> radc.show_config()
    target: ...
    available targets: baseline...
    workers: ...
    """
    print(f"target: {_kernels.target}")
    print(f"available targets: {', '.join(_kernels.available_targets())}")
    print(f"workers: {count_workers(None)}")
