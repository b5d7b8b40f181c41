"""Comparing labels whose names are arbitrary."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def agreement(truth, labels):
    """The share of rows that are right under the best renaming. Outliers keep their name, -1."""
    size = max(truth.max(), labels.max()) + 2
    table = np.bincount((truth + 1) * size + labels + 1, minlength=size * size).reshape(size, size)
    rows, columns = linear_sum_assignment(-table[1:, 1:])
    return (table[0, 0] + table[rows + 1, columns + 1].sum()) / len(truth)
