"""Tests of nan_policy="omit": a function uses its observed points, and a pair uses the points observed in both."""

import dask.array as da
import formulas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute
import pytest
import scipy.sparse
import scipy.stats
from helpers import measure_peak_bytes, to_golden_value

import radc

OMIT = {"axis": 1, "nan_policy": "omit", "rng": 0}
MAXIMIZE = {"greater_is_better": True}
RNG = np.random.default_rng(0)
MISSING_MASK = (RNG.random((6, 300)) < 0.1) | (np.arange(300) < np.arange(0, 180, 30)[:, None])
COUNTS = RNG.binomial(9, np.linspace(0.4, 0.6, 6)[:, None], (6, 300))


def mask_with_nan(values, mask=MISSING_MASK):
    return np.where(mask, np.nan, values)


def collect_results(data, value_range, axis=1):
    results, benchmark = [], mask_with_nan(COUNTS[0] % 2, MISSING_MASK[1, ::-1])
    for options in ({"method": "union"}, {"method": "sign-flip"}, {"method": "sign-flip", "autocorrelated": True}):
        options = OMIT | options | {"axis": axis, "value_range": value_range, "n_resamples": 99}
        bounds, best = radc.bounds(data, **options), radc.best_of(data, **options, **MAXIMIZE)
        results += [bounds.mean, bounds.low, bounds.high, bounds.n_observed, best.pvalues, [best.index, best.high]]
        for other in (0.4, benchmark):
            comparison = radc.beats(data, other, **options, **MAXIMIZE)
            results += [comparison.pvalues, comparison.n_observed]
    return np.concatenate(results)


def to_arrow_table(values):
    return pa.table(
        {str(k): pa.array(row, mask=mask) for k, (row, mask) in enumerate(zip(values, MISSING_MASK, strict=True))}
    )


def to_object_array(values, missing_value):
    entries = values.astype(object)
    entries[MISSING_MASK] = missing_value
    return entries


ROW_CONVERTERS = {
    "float32": lambda values: mask_with_nan(values).astype(np.float32),
    "float16 by columns": lambda values: np.asfortranarray(mask_with_nan(values), np.float16),
    "masked": lambda values: np.ma.array(values, mask=MISSING_MASK),
    "masked over infinity": lambda values: np.ma.array(np.where(MISSING_MASK, np.inf, values), mask=MISSING_MASK),
    "masked rows": lambda values: list(np.ma.array(values, mask=MISSING_MASK)),
    "lists with None": lambda values: to_object_array(values, None).tolist(),
    "objects with NA": lambda values: to_object_array(values, pd.NA),
    "Dask by rows": lambda values: da.from_array(mask_with_nan(values), (4, 300)),
    "Dask by points": lambda values: da.from_array(mask_with_nan(values), (6, 70)),
    "Dask masked": lambda values: da.ma.masked_array(da.from_array(values, (4, 110)), MISSING_MASK),
}
COLUMN_CONVERTERS = {
    "pandas": lambda values: pd.DataFrame(mask_with_nan(values).T),
    "pandas nullable": lambda values: pd.DataFrame(values.T).convert_dtypes().mask(MISSING_MASK.T),
    "pandas on Arrow": lambda values: to_arrow_table(values).to_pandas(types_mapper=pd.ArrowDtype),
    "Arrow": to_arrow_table,
    "Arrow in chunks": lambda values: pa.concat_tables([to_arrow_table(values)[:77], to_arrow_table(values)[77:]]),
    "Polars": lambda values: pl.from_arrow(to_arrow_table(values)),
}


@pytest.mark.parametrize("name", ROW_CONVERTERS | COLUMN_CONVERTERS)
@pytest.mark.parametrize(("values", "value_range"), [(COUNTS, (0, 9)), (COUNTS > 4, (0, 1))], ids=["counts", "bool"])
def test_results_are_independent_of_container(name, values, value_range):
    actual = collect_results(
        (ROW_CONVERTERS | COLUMN_CONVERTERS)[name](values), value_range, axis=int(name in ROW_CONVERTERS)
    )
    np.testing.assert_allclose(actual, collect_results(mask_with_nan(values), value_range), rtol=1e-8, atol=1e-12)


def test_results_are_independent_of_tiles_and_target(request, target):
    expected = collect_results(mask_with_nan(COUNTS), (0, 9))
    request.getfixturevalue("small_tiles")
    np.testing.assert_allclose(collect_results(mask_with_nan(COUNTS), (0, 9)), expected, rtol=1e-8, atol=1e-12)


@pytest.mark.usefixtures("target")
def test_omit_matches_formulas():
    i, options = np.arange(16), OMIT | {"method": "union", "value_range": (0, 15)}
    values = mask_with_nan([i, i**2 % 7], [i < 4, i % 5 == 0])
    result = radc.bounds(values, **options)
    for row, low, high in zip(values, result.low, result.high, strict=True):
        assert [low, high] == to_golden_value(
            formulas.to_floats(*formulas.compute_gaffke_interval(row[~np.isnan(row)], 0, 15, 0.0125))
        )
    differences, paired = values[1] - values[0], radc.beats(values[:1], values[1], **options, **MAXIMIZE)
    assert paired.pvalues[0] == to_golden_value(
        float(formulas.compute_gaffke_pvalue(differences[~np.isnan(differences)], 15, 0))
    )
    assert (result.n_observed.tolist(), paired.n_observed.tolist()) == ([12, 12], [9])
    single_point = radc.bounds([[6, np.nan]], confidence_level=0.975, **options)
    assert [single_point.low[0], single_point.high[0]] == to_golden_value(
        formulas.to_floats(*formulas.compute_gaffke_interval(np.array([6]), 0, 15, 0.0125))
    )


def test_binary_scores_use_exact_tests():
    passes = np.ma.array(COUNTS > 4, mask=MISSING_MASK)
    bounds, best = radc.bounds(passes, method="union", **OMIT), radc.best_of(passes, **OMIT, **MAXIMIZE)
    for k, row in enumerate(passes):
        exact = scipy.stats.binomtest(int(row.sum()), row.count()).proportion_ci(1 - 0.05 / 6)
        assert (bounds.low[k], bounds.high[k]) == pytest.approx(exact, rel=1e-9)
        wins, losses = (passes[best.index] > row).sum(), (passes[best.index] < row).sum()
        sign_test = scipy.stats.binom.sf(wins - 1, wins + losses, 0.5)
        assert best.pvalues[k] == pytest.approx(min(1, 5 * sign_test), rel=1e-9)


@pytest.mark.parametrize("options", [{"method": "union"}, {"method": "sign-flip", "autocorrelated": True}])
def test_omit_without_missing_values_matches_default(options):
    options = options | {"axis": 1, "value_range": (0, 9), "rng": 0} | MAXIMIZE
    default, omitted = (radc.best_of(COUNTS, nan_policy=policy, **options) for policy in ("raise", "omit"))
    pd.testing.assert_frame_equal(default.to_frame(), omitted.to_frame(), rtol=1e-12)
    assert "missing" not in default.assumption
    assert "where it is observed" in omitted.assumption


@pytest.mark.parametrize("method", ["union", "sign-flip"])
@pytest.mark.parametrize("greater_is_better", [False, True])
def test_all_missing_function_is_contender_but_not_selected(method, greater_is_better):
    values = np.vstack([np.full(300, np.nan), mask_with_nan(COUNTS)])
    options = OMIT | {"method": method, "value_range": (0, 9), "greater_is_better": greater_is_better}
    result = radc.best_of(values, **options)
    assert result.index == (6 if greater_is_better else 1)
    assert np.isnan(result.means[0])
    assert result.to_frame().iloc[0].tolist()[1:] == [True, 0, 9, 1, 7, 1, 0]
    assert (result.high if greater_is_better else result.low) == 9 * greater_is_better
    assert radc.beats(values, 4.5, **options).pvalues[0] == 1
    with pytest.raises(ValueError, match="at least one value that is not missing"):
        radc.best_of(values[:1], **options)


@pytest.mark.parametrize("autocorrelated", [None, True])
def test_too_few_observed_points_without_range_give_infinite_limit(autocorrelated):
    values = np.random.default_rng(1).standard_normal((5, 200))
    values[2:, 29:], options = np.nan, OMIT | {"method": "sign-flip", "autocorrelated": autocorrelated}
    result = radc.best_of(values, **options, **MAXIMIZE)
    assert np.isinf(result.highs).tolist() == [False, False, True, True, True]
    assert result.high == np.inf
    assert "under 30 points" in result.notes[0]
    with pytest.raises(ValueError, match=r"at least 30 points.*got 29"):
        radc.bounds(values[2:], **options)


@pytest.mark.parametrize("method", ["union", "sign-flip"])
def test_coverage_with_staggered_starts(method):
    rng, n_misses = np.random.default_rng(2), 0
    for _ in range(200):
        values = mask_with_nan(rng.beta(1, 3, (20, 300)), np.arange(300) < rng.integers(270, size=(20, 1)))
        result = radc.bounds(values, method=method, value_range=(0, 1), confidence_level=0.8, n_resamples=99, **OMIT)
        n_misses += ((result.low > 0.25) | (result.high < 0.25)).any()
    assert 5 <= n_misses <= 50


@pytest.mark.parametrize("name", ["float32", "masked", "Dask by points", *COLUMN_CONVERTERS])
def test_missing_value_error_names_nan_policy(name):
    with pytest.raises(ValueError, match='nan_policy="omit"'):
        radc.best_of(
            (ROW_CONVERTERS | COLUMN_CONVERTERS)[name](COUNTS),
            axis=int(name in ROW_CONVERTERS),
            value_range=(0, 9),
            **MAXIMIZE,
        )


def test_omit_rejects_unsupported_input():
    values, options = mask_with_nan(COUNTS), OMIT | {"value_range": (0, 9)}
    for method in ("rademacher", "counting", "mcdiarmid"):
        with pytest.raises(ValueError, match=r"union.*whole class"):
            radc.bounds(values, method=method, **options)
    with pytest.raises(ValueError, match="sparse"):
        radc.bounds(scipy.sparse.csr_array(COUNTS), method="union", **options)
    with pytest.raises(ValueError, match="nan_policy must be"):
        radc.bounds(values, method="union", **options | {"nan_policy": "propagate"})
    values[3, 299] = np.inf
    for call, extra_options in ((radc.bounds, {}), (radc.best_of, MAXIMIZE)):
        with pytest.raises(ValueError, match=r"values\[3, 299\] is inf"):
            call(values, method="sign-flip", **OMIT, **extra_options)
    with pytest.raises(ValueError, match=r"benchmark.*inf"):
        radc.beats(mask_with_nan(COUNTS), values[3], **options, **MAXIMIZE)


def test_masked_array_is_not_copied_or_modified():
    rng = np.random.default_rng(3)
    values = np.ma.array(rng.random((400, 10_000), np.float32), mask=rng.random((400, 10_000)) < 0.05)
    original = values.copy()
    assert (
        measure_peak_bytes(lambda: radc.best_of(values, value_range=(0, 1), paired_ranks=False, **OMIT, **MAXIMIZE))
        < values.data.nbytes / 4
    )
    assert (values.data == original.data).all()
    assert (values.mask == original.mask).all()


def test_output_states_comparison_on_shared_points():
    """The second model omits the hard examples, so it has the higher observed mean but the lower true mean."""
    rng = np.random.default_rng(4)
    is_hard = rng.random(4000) < 0.5
    values = mask_with_nan(
        rng.random((2, 4000)) < [0.9 - 0.5 * is_hard, 0.8 - 0.5 * is_hard], [is_hard & False, is_hard]
    )
    options = OMIT | MAXIMIZE | {"value_range": (0, 1)}
    printed = " ".join(str(radc.best_of(values, **options)).split())
    assert "contenders, ranks and p-values compare on shared points, while intervals concern the means where" in printed
    assert "the truly best is among" not in printed
    assert "on their shared points" in " ".join(str(radc.beats(values, values[1], **options)).split())
    assert "shared points" not in str(radc.best_of(values[:, ~is_hard], **options))


@pytest.mark.parametrize("convert", [pa.table, pl.DataFrame, pd.DataFrame])
def test_null_column_is_treated_as_missing(convert):
    table = convert({"a": [True, False, True, True], "b": [None] * 4})
    assert radc.bounds(table, axis=0, method="union", nan_policy="omit").n_observed.tolist() == [4, 0]
    with pytest.raises((TypeError, ValueError), match='nan_policy="omit"'):
        radc.bounds(table, axis=0, method="union")


@pytest.mark.parametrize("entries", [[True, True, None, None], [1, 1, None, None], [1.0, 1.0, None, None]])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda encoded: encoded,
        lambda encoded: pa.chunked_array([encoded[:1], encoded[1:]]),
        lambda encoded: pd.Series(pd.arrays.ArrowExtensionArray(encoded)),
    ],
)
def test_run_end_encoded_nulls_are_treated_as_missing(entries, wrap):
    data, options = wrap(pyarrow.compute.run_end_encode(pa.array(entries))), {"value_range": (0, 1)}
    for values, axis in ((data, None), ([data], 1)):
        result = radc.bounds(values, axis=axis, method="union", nan_policy="omit", **options)
        assert (result.mean[0], result.n_observed[0]) == (1, 2)
        with pytest.raises((TypeError, ValueError), match='nan_policy="omit"'):
            radc.bounds(values, axis=axis, method="union", **options)
    assert radc.beats([[1] * 4], data, **OMIT, **MAXIMIZE, **options).n_observed[0] == 2


def test_masked_dask_vector_preserves_mask():
    dask_vector = da.from_array(np.ma.array([0.9, 0] * 200, mask=[0, 1] * 200), 150)
    options = MAXIMIZE | {"value_range": (0, 1), "nan_policy": "omit"}
    result = radc.beats(np.full(400, 0.8), dask_vector, **options)
    assert (result.pvalues[0], result.n_observed[0]) == (1, 200)
    assert radc.best_of([dask_vector, dask_vector], axis=1, **options).means.tolist() == [0.9, 0.9]
    for call in (
        lambda: radc.complexity(np.eye(400), axis=1, offsets=dask_vector),
        lambda: radc.complexity([dask_vector], axis=1),
        lambda: radc.beats(np.full(400, 0.8), dask_vector[1], **options),
    ):
        with pytest.raises(ValueError, match="masked"):
            call()
