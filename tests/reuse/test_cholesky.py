import numpy as np
import pytest

from cbr.reuse.kriging.cholesky import Cholesky


@pytest.mark.parametrize("size", [1, 2, 5, 18, 37])
def test_solutions_and_precisions_are_those_of_the_inverse(size):
    rng = np.random.default_rng(size)
    points, noise, vector = rng.random((3, size))
    kernel = np.exp(-np.abs(points[:, None] - points))
    factor, inverse = Cholesky(kernel, noise), np.linalg.inv(kernel + np.diag(noise))
    assert factor.solve(vector) == pytest.approx(inverse @ vector)
    assert factor.precisions() == pytest.approx(inverse.diagonal())


def test_noise_is_raised_until_half_of_it_makes_a_covariance():
    kernel = np.array([[1, 1.1], [1.1, 1]])  # Its least eigenvalue is -0.1.
    upper = Cholesky(kernel, np.full(2, 0.15)).upper.array
    assert upper.T @ upper == pytest.approx(kernel + (0.15 + 0.09) * np.eye(2))
