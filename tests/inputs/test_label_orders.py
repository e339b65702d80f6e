"""The permutations that group points by their repeated labels."""

import numpy as np
import pandas as pd
import pytest

from radc._inputs.labels import list_label_orders


@pytest.mark.parametrize("label_count", [1, 300, 100_000])
def test_orders_match_lexsort_of_label_codes(label_count):
    rng = np.random.default_rng(0)
    levels = [rng.integers(0, count, 200_000) for count in (label_count, 5, label_count)]
    codes = [pd.factorize(level)[0] for level in levels]
    np.testing.assert_array_equal(list_label_orders(pd.Index(levels[0])), [np.argsort(codes[0], kind="stable")])
    expected = [np.lexsort(codes[:omitted] + codes[omitted + 1 :]) for omitted in range(3)]
    np.testing.assert_array_equal(list_label_orders(pd.MultiIndex.from_arrays(levels)), expected)
