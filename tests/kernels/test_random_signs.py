"""`RandomSigns` as a NumPy seed sequence."""

import numpy as np
import pytest

from radc._reductions.signs import RandomSigns


@pytest.mark.parametrize("seed", [None, 7])
@pytest.mark.parametrize("dtype", [np.uint32, np.uint64, "uint32", "uint64", np.dtype(np.uint64)])
@pytest.mark.parametrize("n_words", [0, 1, 4, 8, 9, 624])
def test_state_has_requested_shape_and_dtype(seed, dtype, n_words):
    state = RandomSigns(seed).generate_state(n_words, dtype)
    assert state.shape == (n_words,)
    assert state.dtype == dtype


def test_default_dtype_is_uint32():
    assert RandomSigns(7).generate_state(4).dtype == np.uint32


@pytest.mark.parametrize("dtype", [np.int64, np.uint16, np.float64])
def test_unsupported_dtype_raises_value_error(dtype):
    with pytest.raises(ValueError, match="uint32 or uint64"):
        RandomSigns(7).generate_state(4, dtype)


@pytest.mark.parametrize("dtype", [np.uint64, "uint64"])
@pytest.mark.parametrize("n_words", [2, 4, 10])
def test_state_starts_with_raw_output_of_seeded_generator(n_words, dtype):
    expected = np.random.default_rng(7).bit_generator.random_raw(4)[:n_words]
    np.testing.assert_array_equal(RandomSigns(7).generate_state(n_words, dtype)[:4], expected)


def test_uint32_state_has_same_bits_as_uint64_state():
    signs = RandomSigns(7)
    np.testing.assert_array_equal(signs.generate_state(20).view(np.uint64), signs.generate_state(10, np.uint64))


def test_long_state_has_no_repeated_words_within_or_between_seeds():
    states = [RandomSigns(seed).generate_state(100, np.uint64) for seed in (7, 8)]
    assert len(np.unique(states)) == 200


@pytest.mark.parametrize("bit_generator", [np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64])
def test_bit_generator_output_is_determined_by_seed(bit_generator):
    first, repeated, other = (bit_generator(RandomSigns(seed)).random_raw(8).tolist() for seed in (7, 7, 8))
    assert first == repeated
    assert first != other


def test_cached_key_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        RandomSigns(7).generate_state(4, np.uint64)[0] = 0
