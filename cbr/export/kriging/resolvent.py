"""The inverse of `A + shift`, for any shift, from a few matrix products.

ONNX has no solver, and game engines run no loops. But `1 / y` is the integral of `exp(-t y)` over
all times t, and over log t the trapezoidal rule gets five digits of it from times that double. The
matrix `exp(-t A)` for twice the time is its square. So one chain of squarings gives the inverse and
the determinant under every shift.

The chain holds `1 - exp(-t A)`, which keeps the digits of small eigenvalues.
"""

import math

import numpy as np

from cbr.core.arrays import Floats
from cbr.export.tensors import Tensor, concat, maximum, op, where

_FIRST = 1 / 8  # The first time, multiplied by the largest eigenvalue.
_EARLIER = 24  # Before it, the chain is taken to halve with the time.
_LAST = 5  # The last time, multiplied by the smallest shifted eigenvalue.
_DUST = 1e-15  # It keeps entries from becoming subnormal, which processors are slow at.
_STEP = math.log(2)


def depth_for(condition: float, most: int = 32) -> int:
    """How long the chain must be, if eigenvalues may be so many times the shift."""
    return min(math.ceil(math.log2(max(condition, 1) * _LAST / _FIRST)) + 1, most)


class Resolvent:
    """Of symmetric matrices. Unless they are `definite`, they may have negative eigenvalues."""

    def __init__(self, matrix: Tensor, one: Tensor, depth: int, *, definite: bool = True) -> None:
        """`one` is the identity matrix."""
        self._matrix, self._one = matrix, one
        first = _FIRST / maximum(abs(matrix).sum(-1).max(-2), 1)
        powers = np.arange(-_EARLIER, depth)
        self._times = first * 2.0**powers
        self._links = np.eye(depth)[powers.clip(0)] * 2.0 ** powers.clip(max=0)[:, None]
        """For each time, its matrix as a multiple of one in the chain."""

        scaled = matrix * first + _DUST
        chain = [scaled @ (one - scaled @ (one * 0.5 - scaled * (1 / 6)))]
        two = one * 2 + _DUST
        while len(chain) < depth:
            chain.append(chain[-1] @ (two - chain[-1]))
        self._chain = concat(chain, -2).reshape(0, 0, depth, -1)
        self._traces = self._chain @ one.reshape(-1, 1)
        self._chain_times = first * 2.0 ** np.arange(depth - 1)[:, None]
        if not definite:  # A negative eigenvalue makes the late ones overflow.
            is_finite = abs(self._traces) < 1e18
            self._chain = where(is_finite, self._chain, 0)
            self._traces = where(is_finite, self._traces, 0)

    def deficit(self) -> Tensor:
        """How far the least eigenvalue lies below 0, by how fast the chain grows."""
        size = self._one.length(0).floats()
        logs = maximum(size - self._traces, size + 1).log()
        growth = logs.slice(1, len(self._links), -2) - logs.slice(0, -1, -2)
        return maximum((growth / self._chain_times).max(-2), 0)

    def _decays(self, shifts: Tensor | Floats) -> Tensor:
        """A row for each shift, and a column for each time."""
        powers = self._times * -shifts
        return where(powers > -40, (powers + math.log(_STEP)).exp(), 0)

    def inverse(self, shift: Tensor | Floats) -> Tensor:
        weights = self._decays(shift) * self._times
        mixed = op("Reshape", weights @ self._links @ self._chain, op("Shape", self._matrix))
        return self._one * weights.sum(-1) - mixed

    def likelihood_terms(self, shifts: Floats, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """For a column of shifts: `log det(1 + A / shift)`, and the vectors' quadratic forms.

        The vectors are columns, and their forms under the inverse are summed.
        """
        decays = self._decays(shifts)
        weights = decays * self._times
        products = (vectors @ vectors.swapped()).reshape(0, 0, -1, 1)
        squares = (vectors * vectors).sum(-1).sum(-2)
        forms = weights.sum(-1) * squares - weights @ self._links @ (self._chain @ products)
        return decays @ self._links @ self._traces, forms
