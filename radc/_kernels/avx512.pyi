from radc._kernels.baseline import *  # noqa: F403
