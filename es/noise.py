"""The noise table, and weighted sums of its slices."""

from collections.abc import Sequence

import numpy as np

from es import exact
from es.arrays import Vector

CHUNK = 1 << 18  # floats from each seeded stream; part of the table's bits
BLOCK = 1 << 15  # floats handled at a time, to stay in the processor's cache


def fill_chunk(values: Vector, index: int) -> Vector:
    """Fill one chunk of a table and return it. Every run has the same table; offsets differ."""
    chunk = values[index * CHUNK : (index + 1) * CHUNK]
    chunk[:] = exact.stream("noise", index).standard_normal(chunk.size)
    return chunk


def chunk_count(size: int) -> int:
    return -(-size // CHUNK)


class NoiseTable:
    """Standard normal floats. A perturbation of n parameters is n of them, named by an offset."""

    def __init__(self, values: Vector) -> None:
        self.values = values.view()
        self.values.flags.writeable = False

    @staticmethod
    def build(size: int) -> "NoiseTable":
        values = np.empty(size, np.float32)
        for index in range(chunk_count(size)):
            fill_chunk(values, index)
        return NoiseTable(values)

    def slice(self, offset: int, size: int) -> Vector:
        if not 0 <= offset <= self.values.size - size:
            raise IndexError(f"{size} values from offset {offset} are not within the noise table")
        return self.values[offset : offset + size]

    def weighted_sum(
        self, offsets: Sequence[int], weights: Sequence[float], size: int, *, squared: bool = False
    ) -> Vector:
        """The sum of weight x slice (or x its square), added in the order given, in float32."""
        total = np.empty(size, np.float32)
        self._sum_range(offsets, weights, 0, total, squared)
        return total

    def _sum_range(
        self,
        offsets: Sequence[int],
        weights: Sequence[float],
        first: int,
        out: Vector,
        squared: bool,
    ) -> None:
        """Write the sum's coordinates from `first` on. No coordinate depends on another."""
        terms = [
            (self.slice(int(offset) + first, out.size), np.float32(weight))
            for offset, weight in zip(offsets, weights, strict=True)
            if weight != 0
        ]
        scratch = np.empty(BLOCK, np.float32)
        for start in range(0, out.size, BLOCK):
            total = out[start : start + BLOCK]
            term = scratch[: total.size]
            total[:] = 0
            for noise, weight in terms:
                block = noise[start : start + BLOCK]
                np.multiply(block, weight, out=term)
                if squared:
                    term *= block
                total += term
