"""Kriging's solve, by a Cholesky factor.

The matrices have a hundred rows or so. At that size, LAPACK would take longer to load and to keep
to one thread than these loops take to run.
"""

import cython
import numpy as np
from cython.cimports.libc.math import exp2, log, sqrt

from cbr.core import budget
from cbr.core.arrays import Floats
from cbr.core.buffers import FLOAT, Buffer

_LARGE = cython.declare(cython.Py_ssize_t, 256)


@cython.cfunc
def _subtract_rows(
    target: cython.p_double,
    length: cython.Py_ssize_t,
    rows: cython.p_double,
    multiples: cython.p_double,
    count: cython.Py_ssize_t,
    size: cython.Py_ssize_t,
) -> None:
    """Take a multiple of each of some rows from the target. Both go down a matrix of that size.

    Nearly all the time goes here. Four rows at once save three of four passes over the target.
    """
    if size > _LARGE:
        budget.pause()
    for group in range(count // 4):
        a = 4 * group * size
        b, c, d = a + size, a + 2 * size, a + 3 * size
        of_a, of_b, of_c, of_d = multiples[a], multiples[b], multiples[c], multiples[d]
        for at in range(length):
            target[at] -= (of_a * rows[a + at] + of_b * rows[b + at]) + (
                of_c * rows[c + at] + of_d * rows[d + at]
            )
    for row in range(count // 4 * 4, count):
        multiple = multiples[row * size]
        for at in range(length):
            target[at] -= multiple * rows[row * size + at]


def covariances(distances: Floats, decay: float) -> Floats:
    """`exp(-decay * distances)`, in place of the upper triangle, which is all that is factored."""
    matrix, rate = Buffer(distances, FLOAT), -decay / log(2)
    size: cython.Py_ssize_t = len(distances)
    for row in range(size):
        for at in range(row * size + row, (row + 1) * size):
            matrix.floats[at] = exp2(rate * matrix.floats[at])
    return matrix.array


@cython.final
@cython.cclass
class Cholesky:
    """A kernel matrix plus its noise, as `upper.T @ upper`.

    A table, a missing value or a capped distance may give a kernel that is no covariance. Unless
    the caller knows that it `is_covariance`, the noise is raised until half of it would do, so that
    no influence can run wild.

    >>> Cholesky(np.array([[3.0, 2], [2, 4]]), np.ones(2)).solve(np.array([6.0, 7])).tolist()
    [1.0, 1.0]
    """

    upper: Buffer
    _size: cython.Py_ssize_t

    def __init__(self, kernel: Floats, noise: Floats, is_covariance: cython.bint = False) -> None:
        self._size = len(kernel)
        self.upper = Buffer(np.zeros(kernel.shape), FLOAT)
        matrix, diagonal = Buffer(kernel, FLOAT), Buffer(noise, FLOAT)
        assert (matrix.size, diagonal.size) == (self._size * self._size, self._size)
        extra = 0.0
        while not (
            (is_covariance or self._factor(matrix, diagonal, extra, 0.5))
            and self._factor(matrix, diagonal, extra, 1)
        ):
            budget.pause()
            extra = 3 * extra or 0.01

    @cython.cfunc
    def _factor(self, kernel: Buffer, noise: Buffer, extra: float, share: float) -> cython.bint:
        """Tells whether the kernel is positive definite, with this share of its noise."""
        size = self._size
        for row in range(size):
            own, given = (
                self.upper.floats_from(row * size + row),
                kernel.floats_from(row * size + row),
            )
            for at in range(size - row):
                own[at] = given[at]
            own[0] += share * (noise.floats[row] + extra)
            above = self.upper.floats_from(row)
            _subtract_rows(own, size - row, above, above, row, size)
            if not own[0] > 0:
                return False
            scale = 1 / sqrt(own[0])
            for at in range(size - row):
                own[at] *= scale
        return True

    @cython.cfunc
    def _forward(self, vector: Buffer) -> Buffer:
        """Solve for `upper.T` alone. Entries past the matrix's size are passed over."""
        size, upper = self._size, self.upper.floats
        assert vector.size >= size
        solved = Buffer(size, FLOAT)
        found = solved.floats
        for row in range(size):
            found[row] = vector.floats[row]
        for row in range(size):
            found[row] = own = found[row] / upper[row * size + row]
            for at in range(row + 1, size):
                found[at] -= own * upper[row * size + at]
        return solved

    @cython.cfunc
    def norm(self, vector: Buffer) -> float:
        """The vector times the inverse times the vector."""
        solved, total = self._forward(vector), 0.0
        for at in range(solved.size):
            total += solved.floats[at] * solved.floats[at]
        return total

    def solve(self, vector: Floats) -> Floats:
        solved, size, upper = self._forward(Buffer(vector, FLOAT)), self._size, self.upper.floats
        found = solved.floats
        for row in range(size - 1, -1, -1):
            found[row] = own = found[row] / upper[row * size + row]
            for at in range(row):
                found[at] -= own * upper[at * size + row]
        return solved.array

    @cython.cfunc
    def _inverse_root(self) -> Buffer:
        """`inv(upper.T)`, which is lower triangular."""
        size = self._size
        root = Buffer(size * size, FLOAT)
        for row in range(size):
            own = root.floats_from(row * size)
            own[row] = 1
            for first in range(0, row, 16):  # A row of the root is zero past its diagonal.
                count = min(16, row - first)
                multiples = self.upper.floats_from(first * size + row)
                _subtract_rows(
                    own, first + count, root.floats_from(first * size), multiples, count, size
                )
            scale = 1 / self.upper.floats[row * size + row]
            for at in range(row + 1):
                own[at] *= scale
        return root

    def precisions(self) -> Floats:
        """The diagonal of the inverse."""
        size, root = self._size, self._inverse_root()
        sums = Buffer(size, FLOAT)
        for row in range(size):
            for at in range(row + 1):
                sums.floats[at] += root.floats[row * size + at] * root.floats[row * size + at]
        return sums.array

    @cython.cfunc
    def negated_inverse(self) -> Buffer:
        """Its lower triangle."""
        size, root = self._size, self._inverse_root()
        found = Buffer(size * size, FLOAT)
        for row in range(size):
            later, multiples = root.floats_from(row * size), root.floats_from(row * size + row)
            _subtract_rows(
                found.floats_from(row * size), row + 1, later, multiples, size - row, size
            )
        return found
