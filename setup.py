"""Compile src/kernels.pyx once for each dispatch target."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
# A universal2 build compiles each file for two CPUs with one set of flags, so it gets only the baseline.
X86 = not MSVC and PLATFORM.endswith("x86_64") and "arm64" not in os.environ.get("ARCHFLAGS", "")
LIMITED_API = not sysconfig.get_config_var("Py_GIL_DISABLED")  # Cython cannot yet target abi3t

# Integer lanes wrap around by design. No -ffast-math: the kernels round by adding and subtracting a constant.
# The small loops over vectors stay in registers only if their functions are inlined.
GCC_FLAGS = ["-O3", "-g0", "-fwrapv", "-fno-trapping-math", "-fno-math-errno", "-Wno-unused-function"]
GCC_FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline))"]
COMMON_FLAGS = [] if MSVC else GCC_FLAGS
AVX2_FLAGS = ["-mavx2", "-mfma", "-mbmi2", "-mpopcnt"]
TARGETS = {"baseline": []}
if X86:
    TARGETS["avx2"] = AVX2_FLAGS
    # macOS saves the AVX-512 registers only on demand, which the compiler's CPU check cannot detect.
    if not PLATFORM.startswith("macosx"):
        TARGETS["avx512"] = [*AVX2_FLAGS, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]

DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "autotestdict": False,
    "boundscheck": False,
    "cdivision": True,
    "freethreading_compatible": True,  # kernels synchronize the state that threads share
    "initializedcheck": False,
    "wraparound": False,
}


def build_extension(name: str, source: str, flags: list[str]) -> Extension:
    module = Extension(
        f"radc._kernels.{name}",
        [source],
        depends=sorted(path.as_posix() for path in Path("src").rglob("*.*")),
        include_dirs=["src"],
        define_macros=[("RADC_TARGETS", str(len(TARGETS)))]
        + ([("Py_LIMITED_API", "0x030F0000")] if LIMITED_API else []),
        extra_compile_args=COMMON_FLAGS + flags,
        py_limited_api=LIMITED_API,
    )
    [compiled] = cythonize(module, build_dir=f"build/{name}", compiler_directives=DIRECTIVES)
    return compiled


setup(
    ext_modules=[build_extension("cpu", "src/cpu.pyx", [])]
    + [build_extension(name, "src/kernels.pyx", flags) for name, flags in TARGETS.items()],
    options={
        "bdist_wheel": {"py_limited_api": "cp315"} if LIMITED_API else {},
        "build_ext": {"parallel": os.cpu_count()},
    },
)
