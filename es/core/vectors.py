"""Passes over whole vectors of parameters, which read each input from memory only once.

The NumPy code defines every result. The kernel is bit-identical, and takes over for contiguous
float32 arrays. An `out` may be one of the inputs, but must not otherwise overlap them.
"""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from es import kernel
from es.core.arrays import Vector

if TYPE_CHECKING:
    from es.kernel._native import Vectors

BLOCK = 1 << 15  # floats handled at a time, so that temporaries stay in the processor's cache
NORM_LANES = 16_384  # float64 partial sums; part of a norm's bits


def _load_kernel() -> "Vectors | None":
    if kernel.why_missing():
        return None
    from es.kernel import _native

    return _native.Vectors(path=None)


native = _load_kernel()


def blockwise(formula: Callable[..., Any], *inputs: Vector, out: Vector | None = None) -> Vector:
    """formula(*inputs), for an elementwise formula, without temporaries of the inputs' size."""
    out = np.empty_like(inputs[0]) if out is None else out
    for block in _blocks(out.size, BLOCK):
        out[block] = formula(*[vector[block] for vector in inputs])
    return out


def combine(a: float | Vector, x: Vector, b: float, y: Vector, out: Vector | None = None) -> Vector:
    """a x + b y, where `a` is one number or one for each coordinate. Each product is rounded."""
    factors, b = np.asarray(a, np.float32), float(b)
    out = np.empty_like(x) if out is None else out
    if native and _suit_kernel(x, y, out, factors.reshape(-1)):
        native.combine(factors.reshape(-1), x, b, y, out)
        return out
    factors = np.broadcast_to(factors, out.shape)
    for block in _blocks(out.size, BLOCK):
        np.add(factors[block] * x[block], y[block] if b == 1 else b * y[block], out=out[block])
    return out


class AdamFactors(NamedTuple):
    """With any scaling of the gradient and the corrections of bias folded in."""

    beta_1: float
    gain_1: float
    beta_2: float
    gain_2: float
    rate: float
    epsilon: float
    least: float = 1e-30  # a smaller moment is 0: a dead unit's would turn denormal, which is slow


def adam_in_place(f: AdamFactors, gradient: Vector, weights: Vector, m: Vector, v: Vector) -> None:
    """Descend, and update the moments. No two arrays may overlap."""
    if native and _suit_kernel(gradient, weights, m, v):
        native.adam(f, gradient, weights, m, v)
        return
    for block in _blocks(weights.size, BLOCK):
        first = f.beta_1 * m[block] + f.gain_1 * gradient[block]
        second = f.beta_2 * v[block] + f.gain_2 * np.square(gradient[block])
        m[block], v[block] = (np.where(abs(each) < f.least, 0, each) for each in (first, second))
        weights[block] -= f.rate * (m[block] / (np.sqrt(v[block]) + f.epsilon))


def weighted_sum(
    table: Vector, offsets: list[int], weights: Vector, squared: bool, out: Vector
) -> None:
    """Write the sum of weight x the table's slice at each offset (or x its square), in order."""
    if native and _suit_kernel(table, weights, out):
        native.weighted_sum(table, offsets, weights, squared, out)
        return
    scratch = np.empty(BLOCK, np.float32)
    slices = [table[offset : offset + out.size] for offset in offsets]
    for block in _blocks(out.size, BLOCK):
        total = out[block]
        term = scratch[: total.size]
        total[:] = 0
        for values, weight in zip(slices, weights, strict=True):
            np.multiply(values[block], weight, out=term)
            if squared:
                term *= values[block]
            total += term


def product(a: NDArray[Any], b: NDArray[Any], out: NDArray[Any] | None = None) -> NDArray[Any]:
    """a @ b, with each term rounded and then added in order. BLAS's bits vary by processor."""
    out = np.empty((len(a), b.shape[1]), b.dtype) if out is None else out
    if native and a.size and b.size and _suit_kernel(a, b, out, axes=2):
        native.product(a, b, out)
        return out
    out[:] = 0
    for column, row in zip(a.T, b, strict=True):
        out += column[:, None] * row
    return out


def squared_distance(x: NDArray[Any], y: NDArray[Any] | None = None) -> float:
    """|x - y|^2, or |x|^2. The squares are float64, and are added in a fixed order."""
    if native and _suit_kernel(x) and (y is None or _suit_kernel(y)):
        return math.fsum(native.squared_distance(x, y))
    lanes = np.zeros(min(NORM_LANES, x.size))
    for block in _blocks(x.size, NORM_LANES):
        difference = (x[block] if y is None else x[block] - y[block]).astype(np.float64)
        lanes[: difference.size] += np.square(difference, out=difference)
    return math.fsum(lanes.tolist())


def _blocks(size: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, size, step))


def _suit_kernel(*arrays: NDArray[Any], axes: int = 1) -> bool:
    # A plug-in's arrays may have any type and layout.
    return all(
        array.dtype == np.float32
        and array.dtype.byteorder == "="
        and array.ndim == axes
        and array.flags.c_contiguous
        and array.flags.aligned
        for array in arrays
    )


def aligned_copy(vector: Vector) -> Vector:
    """At a multiple of 64 bytes, where TensorFlow can use it without a copy of its own."""
    room = np.empty(vector.size + 16, np.float32)
    copy = room[-room.ctypes.data % 64 // 4 :][: vector.size]
    copy[:] = vector
    return copy
