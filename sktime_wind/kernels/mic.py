"""The maximal information coefficient of Reshef et al. (2011)."""

import numpy as np
from numpy.typing import ArrayLike

from .compiling import compiled

MAX_POINTS = 500_000
_GRID_EXPONENT = 0.6
_CLUMPS_PER_COLUMN = 15


def mic(x: ArrayLike, y: ArrayLike) -> float:
    """The maximal information coefficient: how strongly two variables depend, in any shape.

    It is the largest normalised mutual information over grids of at most ``n ** 0.6`` cells, searched as
    Reshef et al. (2011) do, with 15 clumps a column. A noiseless function scores 1. Independent data
    does not score 0, but about 0.16 at 500 points, and less with more.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        Paired by position. Pairs with a NaN are left out, and 4 to 500,000 must remain.

    Returns
    -------
    float
        From 0 to 1, and the same with `x` and `y` swapped.

    Examples
    --------
    >>> import numpy as np
    >>> from sktime_wind import mic
    >>> x = np.linspace(0, 1, 1000)
    >>> round(mic(x, np.sin(10 * np.pi * x) + x), 6)
    1.0
    """
    x, y = _as_vector("x", x), _as_vector("y", y)
    if len(x) != len(y):
        raise ValueError(f"x and y must be equally long, not {len(x):,} and {len(y):,}.")
    complete = ~(np.isnan(x) | np.isnan(y))
    x, y = x[complete], y[complete]
    if not 4 <= len(x) <= MAX_POINTS:
        raise ValueError(f"mic takes from 4 to {MAX_POINTS:,} pairs without NaN, not {len(x):,}.")

    cells = max(len(x) ** _GRID_EXPONENT, 4.0)
    counts = np.arange(len(x) + 1)
    # Entropies are sums of c log c. As integers, the search over them vectorises and compares exactly.
    c_log_c = counts * np.log(np.maximum(counts, 1))
    scale = 2.0**60 / c_log_c[-1]
    table = np.round(scale * c_log_c).astype(np.int64)
    x_ranks, y_ranks = (np.unique(values, return_inverse=True)[1] for values in (x, y))
    best = 0.0
    for across, up in (x_ranks, y_ranks), (y_ranks, x_ranks):
        along = up[np.argsort(across)]
        x_ends = np.bincount(across).cumsum()
        y_ends = np.bincount(up).cumsum()
        for n_rows in range(2, int(cells / 2) + 1):
            n_columns = int(cells / n_rows)
            below = _counts_below(along, x_ends, _equipartition(y_ends, n_rows), y_ends, n_columns)
            if min(len(below), below.shape[1] - 1) > 1:
                information = _information(below, n_columns, table) / (scale * len(x))
                sides = np.minimum(np.arange(2, len(information) + 2), len(below))
                best = max(best, float((information / np.log(sides)).max()))
    return min(best, 1.0)


def _as_vector(name: str, values: ArrayLike) -> np.ndarray:
    try:
        vector = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold numbers.") from error
    if vector.ndim != 1:
        raise ValueError(f"{name} must have one dimension, not the shape {vector.shape}.")
    if np.isinf(vector).any():
        raise ValueError(f"{name} is infinite at position {np.isinf(vector).argmax()}. Make it NaN.")
    return vector


@compiled()
def _equipartition(ends: np.ndarray, n_parts: int) -> np.ndarray:
    """Join the groups of points that end at `ends` into about equal parts, and give the parts' ends."""
    parts = np.empty(len(ends), np.int64)
    made = start = previous = 0
    wanted = ends[-1] / n_parts
    for end in ends:
        if previous > start and abs(end - start - wanted) >= abs(previous - start - wanted):
            parts[made] = start = previous
            made += 1
            wanted = (ends[-1] - start) / (n_parts - made)
        previous = end
    parts[made] = ends[-1]
    return parts[: made + 1]


@compiled()
def _counts_below(
    y_ranks: np.ndarray, x_ends: np.ndarray, row_ends: np.ndarray, y_ends: np.ndarray, n_columns: int
) -> np.ndarray:
    """Points of each row to the left of each possible column boundary, as [row, boundary].

    `y_ranks` is in order of x; `x_ends` and `y_ends` say where each group of ties ends.
    """
    row_of_rank = np.empty(len(y_ends), np.int32)
    row = 0
    for rank in range(len(y_ends)):
        row += y_ends[rank] > row_ends[row]
        row_of_rank[rank] = row
    rows = np.empty(len(y_ranks), np.int32)
    for point in range(len(y_ranks)):
        rows[point] = row_of_rank[y_ranks[point]]

    # No best grid cuts a clump: neighbours in one row, or ties.
    clumps = np.empty(len(x_ends), np.int64)
    n_clumps, start, previous = 0, 0, -1
    for end in x_ends:
        shared = rows[start]
        for point in range(start + 1, end):
            if rows[point] != shared:
                shared = -1
        n_clumps += (shared < 0) | (shared != previous)
        clumps[n_clumps - 1] = end
        start, previous = end, shared
    boundaries = clumps[:n_clumps]
    if n_clumps > _CLUMPS_PER_COLUMN * n_columns:
        boundaries = _equipartition(boundaries, _CLUMPS_PER_COLUMN * n_columns)

    below = np.zeros((len(row_ends), len(boundaries) + 1), np.uint32)
    start = 0
    for boundary, end in enumerate(boundaries):
        for row in range(len(row_ends)):
            below[row, boundary + 1] = below[row, boundary]
        for point in range(start, end):
            below[rows[point], boundary + 1] += 1
        start = end
    return below


@compiled()
def _information(below: np.ndarray, n_columns: int, c_log_c: np.ndarray) -> np.ndarray:
    """The most mutual information with up to 2, 3, ... `n_columns` columns, times n, in the table's unit."""
    n_rows, n_boundaries = below.shape
    n_columns = min(n_columns, n_boundaries - 1)
    total = np.zeros(n_boundaries, np.uint32)
    for row in range(n_rows):
        for boundary in range(n_boundaries):
            total[boundary] += below[row, boundary]
    # least[k, t]: the lowest entropy of rows within columns, for k + 1 columns that end at boundary t.
    least = np.zeros((n_columns, n_boundaries), np.int64)
    oldest = np.zeros(n_columns, np.int64)
    entropy = np.zeros(n_boundaries, np.int64)
    for end in range(1, n_boundaries):
        for start in range(end):
            entropy[start] = c_log_c[np.uint32(total[end] - total[start])]
        for row in range(n_rows):
            counts = below[row]
            for start in range(end):
                entropy[start] -= c_log_c[np.uint32(counts[end] - counts[start])]
        least[0, end] = entropy[0]
        for k in range(1, n_columns):
            fewer = least[k - 1]
            # A cut never adds entropy, so a start that does no better than a cut here never will again.
            while oldest[k] < end - 1 and fewer[oldest[k]] + entropy[oldest[k]] >= fewer[end]:
                oldest[k] += 1
            heads, tails = fewer[oldest[k] : end], entropy[oldest[k] : end]
            lowest = fewer[end]
            for start in range(len(heads)):
                lowest = min(lowest, heads[start] + tails[start])
            least[k, end] = lowest
    return least[0, -1] - least[1:, -1]
