"""Random sign vectors. See "Sampling by transform" in docs/kernels.md."""

import functools
import itertools
import os
from typing import Any

import numpy as np
from numpy.random import PCG64DXSM
from numpy.random.bit_generator import ISeedSequence

from radc import _kernels, _tuning
from radc._engine.reduction import split_range
from radc._inputs.matrix import to_relative_slice
from radc._typing import Array, Floats, Seed

# The request that PCG64DXSM makes of a seed sequence.
KEY_WORDS = 4
KEY_DTYPE = np.uint64

# Changing these changes seeded results. Within a round, draws are assigned to the groups round-robin.
GROUPS = 8
GROUP_DRAWS = 256
ROUND_DRAWS = GROUPS * GROUP_DRAWS
JUMP = 0x9E3779B97F4A7C15F39CC0605CEDC835  # The distance between rounds, which is that of PCG64DXSM.jumped.
PILOT_DRAWS = range(2**42, 2**42 + ROUND_DRAWS)  # Disjoint from the draws that any result keeps.
FLIPS_DRAW = PILOT_DRAWS.stop  # The one sign vector by which sign-flip multiplies all the rows.


def _generate_key(rng: Seed) -> Array:
    key = np.random.default_rng(rng).bit_generator.random_raw(KEY_WORDS)
    key.flags.writeable = False  # it is cached, and `generate_state` returns it without a copy
    return key


_generate_cached_key = functools.lru_cache(_generate_key)


class RandomSigns(ISeedSequence):
    """A generator of signs that depend only on the seed, the draw and the point, so tiling changes no draw."""

    def __init__(self, rng: Seed) -> None:
        # Constructing a generator would take a quarter of a small call's time.
        if rng is None:
            self._key = np.frombuffer(os.urandom(8 * KEY_WORDS), KEY_DTYPE)
        else:
            self._key = _generate_cached_key(rng) if type(rng) is int else _generate_key(rng)

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        """Return `n_words` words of `dtype`, uint32 or uint64: the key, then a hash of it if more are requested."""
        # PCG64DXSM requests exactly the key. It is already random, and hashing it would be a tenth of a small call.
        if dtype is KEY_DTYPE and n_words == KEY_WORDS:
            return self._key
        state = np.random.SeedSequence(self._key.tolist()).generate_state(n_words, dtype)
        key_words = self._key.view(state.dtype)[:n_words]
        state[: len(key_words)] = key_words
        return state

    def generate_words(self, round_number: int, points: range) -> Array:
        """Return 16 bits for each of `points` and each group. The low byte is the bucket, and bit 8 flips the sign."""
        generator = PCG64DXSM(self)  # type: ignore[arg-type]
        if distance := round_number * JUMP + 2 * points.start:  # `advance` is slow, even for a distance of 0
            generator.advance(distance % 2**128)
        return generator.random_raw(2 * len(points))

    def generate_words_at(self, round_number: int, point_indices: Array) -> Array:
        """Return the words of `generate_words` for increasing `point_indices`, however far apart they are."""
        previous, current = point_indices[:-1], point_indices[1:]
        is_boundary = (current - previous > _tuning.MAX_SKIPPED_POINTS) | (current >> 16 > previous >> 16)
        words = np.empty((len(point_indices), 2), np.uint64)
        for first, end in itertools.pairwise([0, *(1 + is_boundary.nonzero()[0]).tolist(), len(point_indices)]):
            points = range(int(point_indices[first]), int(point_indices[end - 1]) + 1)
            range_words = self.generate_words(round_number, points).reshape(-1, 2)
            words[first:end] = range_words.take(point_indices[first:end] - points.start, axis=0)
        return words.ravel()

    def build_operator(self, draws: range, point_indices: Array | None, points: range) -> Any:
        """Build the sign operator for `draws`, which must start a round, on `points`.

        With `point_indices`, point i takes the signs of point `point_indices[i]`.
        """
        words = []
        for round_number in range(draws.start // ROUND_DRAWS, -(-draws.stop // ROUND_DRAWS)):
            if point_indices is None:
                words.append(self.generate_words(round_number, points))
            else:
                words.append(self.generate_words_at(round_number, point_indices[points.start : points.stop]))
        return _kernels.active.HadamardOperator(words, len(draws))

    def generate_vectors(self, draws: range, n_points: int) -> Floats:
        """Return a row of `n_points` values +1.0 or -1.0 for each of `draws`."""
        signs = np.empty((len(draws), n_points))
        for points in split_range(range(n_points), _tuning.SIGN_POINTS):
            signs[:, points.start : points.stop] = self._generate_signs(draws, points)
        return signs

    def generate_codes(self, draws: range, points: range) -> Array:
        """Return a uint16 code for each of `points`, with a row for each group of each round that overlaps `draws`."""
        rounds = range(draws.start // ROUND_DRAWS, (draws.stop - 1) // ROUND_DRAWS + 1)
        codes = np.empty((len(rounds), GROUPS, len(points)), np.uint16)
        for round_codes, round_number in zip(codes, rounds, strict=True):
            for chunk in split_range(points, _tuning.SIGN_POINTS):
                round_codes[:, to_relative_slice(chunk, points)] = (
                    self.generate_words(round_number, chunk).view(np.uint16).reshape(-1, GROUPS).T
                )
        return codes.reshape(-1, len(points))

    def _generate_signs(self, draws: range, points: range) -> Array:
        """Return int8 signs for `draws` on `points`.

        With u the draw's index in its group, a sign is -1 where `u & code` and the flip bit have odd parity.
        """
        draw_indices = np.arange(len(draws)) + draws.start % ROUND_DRAWS
        bits = self.generate_codes(draws, points)[draw_indices // ROUND_DRAWS * GROUPS + draw_indices % GROUPS]
        bits &= (draw_indices % ROUND_DRAWS // GROUPS | GROUP_DRAWS).astype(np.uint16)[:, None]
        return 1 - 2 * (np.bitwise_count(bits) & 1).view(np.int8)
