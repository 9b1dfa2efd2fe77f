"""The best one-to-one pairing, and an upper bound on what it can gain, for many matrices at once.

A stack has the axes (rows, columns, matrices), and no entry below 0.
"""

import numpy as np

from cbr.core.arrays import Floats, Rows


def pairs(matrix: Floats) -> tuple[Rows, Rows]:
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(matrix, maximize=True)
    return rows, columns


def gains(stack: Floats) -> Floats:
    """The sum over each matrix's best pairing.

    >>> gains(np.array([[0.75, 0.5], [0.5, 0.0]])[:, :, None]).tolist()
    [1.0]
    """
    if 1 in stack.shape[:2]:
        return np.asarray(stack.max((0, 1)))
    from scipy.optimize import linear_sum_assignment

    stack = stack if stack.shape[0] <= stack.shape[1] else stack.swapaxes(0, 1)
    costs = np.negative(stack.transpose(2, 0, 1), order="C")
    columns = np.array([linear_sum_assignment(matrix)[1] for matrix in costs])
    return np.asarray(0 - np.take_along_axis(costs, columns[:, :, None], 2)[:, :, 0].sum(1))


def upper_bounds(stack: Floats) -> Floats:
    """At least `gains`, by duality: any prices with row + column >= entry sum to no less.

    Each side in turn is priced at its best entries, and the other at what is then left to gain.
    That is the start of the Hungarian method, and it sees when two rows want one column.

    >>> upper_bounds(np.array([[1.0, 0.0], [1.0, 0.0]])[:, :, None]).tolist()
    [1.0]
    """
    stack = stack if stack.shape[0] <= stack.shape[1] else stack.swapaxes(0, 1)
    spare = stack.shape[1] - stack.shape[0]
    if stack.shape[0] == 1:
        return np.asarray(stack.max((0, 1)))
    # A column may go without a row, so its price must not fall below 0.
    columns = stack.max(0)
    columns = np.maximum(columns - np.sort(columns, axis=0)[spare], 0)
    rows = (stack - columns).max(1)
    if spare:
        return np.asarray(rows.sum(0) + columns.sum(0))
    others = stack.max(1)
    turned = others.sum(0) + (stack - others[:, None]).max(0).sum(0)
    return np.asarray(np.minimum(rows.sum(0) + columns.sum(0), turned))
