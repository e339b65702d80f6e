"""Import behavior: dispatch target selection and lazy imports."""

import pathlib
import platform
import shutil
import sys

import pytest
from helpers import run_python

import radc
from radc import _kernels


@pytest.mark.skipif(sys.platform != "linux" or platform.machine() != "x86_64", reason="reads the x86 flags of Linux")
def test_fastest_supported_target_is_selected():
    flags = set(pathlib.Path("/proc/cpuinfo").read_text().split())
    expected = ["baseline"] + ["avx2"] * ({"avx2", "fma", "bmi2"} <= flags)
    expected += ["avx512"] * ({"avx512f", "avx512bw", "avx512dq", "avx512vl"} <= flags)
    output = run_python("import radc; radc.show_config()", RADC_TARGET="", OMP_NUM_THREADS="1").stdout
    assert output.splitlines() == [f"target: {expected[-1]}", f"available targets: {', '.join(expected)}", "workers: 1"]


def test_environment_variable_overrides_target():
    for target in _kernels.available_targets():
        assert (
            run_python("import radc; print(radc._kernels.active.__name__)", RADC_TARGET=target)
            .stdout.split(".")[-1]
            .strip()
            == target
        )
    assert "RADC_TARGET is 'mmx'" in run_python("import radc", RADC_TARGET="mmx").stderr


def test_unsupported_target_import_fails_without_crash():
    for target in ("avx2", "avx512"):
        expected = 0 if target in _kernels.available_targets() else 1
        assert run_python(f"import radc; import radc._kernels.{target}").returncode == expected


def test_unbuilt_checkout_error_gives_build_command(tmp_path):
    shutil.copytree(
        pathlib.Path(radc.__file__).parent, tmp_path / "radc", ignore=shutil.ignore_patterns("*.so", "*.pyd")
    )
    code = "import sys; sys.meta_path[:] = [f for f in sys.meta_path if 'editable' not in repr(f)]; import radc"
    assert "pip install -e ." in run_python(code, cwd=tmp_path).stderr


def test_heavy_dependencies_are_imported_lazily():
    code = """
        import sys, numpy, radc
        radc.complexity(numpy.eye(100), axis=1), radc.complexity(numpy.eye(20), axis=1), radc.suprema([1], [[1]])
        print(sorted({"scipy", "pandas", "polars", "torch", "dask", "tqdm", "matplotlib"} & set(sys.modules)))
    """
    assert run_python(code).stdout == "[]\n"


@pytest.mark.parametrize(
    ("module", "call"),
    [
        ("tqdm.auto", lambda: radc.complexity([[1]], axis=1, progress=True)),
        ("matplotlib.pyplot", lambda: radc.complexity([[1]], axis=1).plot()),
        ("pandas", lambda: radc.bounds([[True]], axis=1, functions="whole-class").to_frame()),
    ],
)
def test_missing_optional_dependency_error_gives_install_command(module, call, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install {module.partition('.')[0]}"):
        call()
