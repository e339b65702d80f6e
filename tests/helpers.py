"""Helpers that several test modules share."""

import doctest
import os
import subprocess
import sys
import textwrap
import tracemalloc

import numpy as np
import pytest
from reference import generate_reference_signs

import radc
from radc._stats import concentration

SMALL_MATRIX = np.array([[1, 0, 1, 1], [0, 1, 1, 0], [0, 0, 0, 1]])

CLASS_NAMES = [name for name in radc.classes.__all__ if name != "FunctionClass"]


def compute_bounds(values, method="auto", **options):
    """Call `bounds`, with functions="whole-class" if `method` is "auto"."""
    return radc.bounds(values, method=method, functions="whole-class" if method == "auto" else None, **options)


def wrap_with_whole_class(call):
    """Return `call` with functions="whole-class" added whenever the default method needs it."""

    def call_with_default(values, **options):
        is_needed = options.get("method", "auto") == "auto" and "n_patterns" not in options
        return call(values, **{"functions": "whole-class" if is_needed else None} | options)

    return call_with_default


compute_max_deviation = wrap_with_whole_class(radc.max_deviation)


compute_excess_risk = wrap_with_whole_class(radc.excess_risk)


def compute_true_complexity_interval(value, *others):
    return tuple(concentration.compute_true_complexity_endpoint(value, side, *others) for side in (-1, 1))


def to_golden_value(expected):
    """Return a comparator that accepts `expected` to ten decimal places."""
    return pytest.approx(expected if np.ndim(expected) else float(expected), abs=1e-10, rel=0)


def skip_pvalue_adjustment(monkeypatch):
    """Make `beats` report each function's unadjusted p-value."""
    monkeypatch.setattr(
        "radc._methods.fixed_list.multiple_testing.adjust_pvalues", lambda tests, pvalues, direction: pvalues
    )


def measure_peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def run_examples(text, name):
    """Check the output of the examples in `text`, and return their variables."""
    examples = doctest.DocTestParser().get_doctest(text.replace("```", ""), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples, clear_globs=False)
    assert attempted > 0
    assert failed == 0
    return examples.globs


def run_python(code, cwd=None, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=cwd, env=os.environ | environment)


def collect_public_results(container, n_points, **options):
    """Return the numbers that every public function gives for `container`, whose values lie in [0, 100]."""
    options.setdefault("axis", 1)
    sampling = {"n_resamples": 300, "rng": 0, **options}
    bound_options = {"value_range": (0, 100), "autocorrelated": False, **sampling}  # the benchmark below is sorted
    results = [radc.suprema(container, generate_reference_signs(0, n_points, 5), **options)]
    for absolute in (False, True):
        result = radc.complexity(container, absolute=absolute, **sampling)
        true = radc.true_complexity(container, absolute=absolute, **bound_options)
        contraction = radc.contraction_bound(container, np.arange(n_points), lipschitz=1, absolute=absolute, **sampling)
        results += [result.draws, result.confidence_interval(), [true.low, true.high, contraction]]
        results.append([radc.massart_bound(container, absolute=absolute, **options)])
    for method in ("auto", "counting", "mcdiarmid", "union", "sign-flip"):
        result = compute_bounds(container, method, **bound_options)
        results += [result.mean, result.low, result.high]
        if method != "sign-flip":
            risk = compute_excess_risk(container, method=method, **bound_options)
            results.append([risk.bound, risk.index])
    for method in ("union", "sign-flip"):
        selection_options = {"greater_is_better": True, "method": method, **bound_options}
        best = radc.best_of(container, **selection_options)
        results += [[best.index, best.low, best.high], best.contenders]
        results += [
            radc.beats(container, benchmark, **selection_options).pvalues for benchmark in (1, np.arange(n_points) % 3)
        ]
    offsets = np.arange(len(best.contenders)) % 5
    results.append(radc.complexity(container, offsets=offsets, **sampling).draws)
    results.append(radc.expected_complexity(lambda rng: container, n_samples=2, **sampling).samples)
    return np.concatenate(results)


def assert_same_results(container, values, **options):
    expected = collect_public_results(np.array(values, float), values.shape[1])
    np.testing.assert_allclose(
        collect_public_results(container, values.shape[1], **options), expected, rtol=1e-9, atol=1e-11
    )
