"""Small systems of linear equations, by Gaussian elimination. A matrix is a list of rows."""


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def weighted_mean(values, weights):
    return dot(values, weights) / sum(weights)


def plus_diagonal(matrix, diagonal):
    rows = [list(row) for row in matrix]
    for i, value in enumerate(diagonal):
        rows[i][i] += value
    return rows


def eliminate(matrix):
    """Clear all that is below the diagonal. Give None if a pivot is not positive."""
    rows = [list(row) for row in matrix]
    for i in range(len(rows)):
        if rows[i][i] <= 0:
            return None
        for j in range(i + 1, len(rows)):
            factor = rows[j][i] / rows[i][i]
            rows[j] = [x - factor * y for x, y in zip(rows[j], rows[i], strict=True)]
    return rows


def is_positive_definite(matrix):
    return eliminate(matrix) is not None


def solve(matrix, right_side):
    """The x for which `matrix` times x is `right_side`. The matrix is positive definite."""
    size = len(matrix)
    rows = eliminate([[*row, value] for row, value in zip(matrix, right_side, strict=True)])
    x = [0.0] * size
    for i in reversed(range(size)):
        x[i] = (rows[i][size] - dot(rows[i][:size], x)) / rows[i][i]
    return x


def inverse(matrix):
    size = len(matrix)
    return [solve(matrix, [float(i == j) for j in range(size)]) for i in range(size)]
