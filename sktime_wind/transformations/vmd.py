"""Variational modes as an sktime transformer."""

import numpy as np

from ..checks import check_integer
from ..kernels.trailing_vmd import MAX_WINDOW, trailing_modes
from ..kernels.vmd import vmd
from ..kernels.vmd_solver import check_settings
from .decomposer import Decomposer


class VMDDecomposer(Decomposer):
    """Split each column into variational modes, without looking ahead.

    Row t holds the newest sample of each mode of the `window_length` steps that end at t. A column
    ``power`` becomes ``power_mode_1`` (the slowest) to ``power_mode_<n_modes>`` and ``power_residual``,
    which sum to it; `inverse_transform` is that sum. Quantiles summed over modes are not calibrated.

    The rows given to `fit` and `update` are remembered by their stamps, so a series fed in chunks gives
    the same rows as the whole. Inside a window, a gap holds the last value before it; the parts of a
    NaN are NaN.

    Parameters
    ----------
    n_modes : int, default 5
        Modes for each column.
    window_length : int, default 96
        Steps in each trailing window. Steps before the series repeat its first value.
    alpha, tol, max_iter
        As in `vmd`, for each window.
    causal : bool, default True
        False decomposes whatever `transform` is given as one signal. Each row then depends on later
        rows: use it for analysis, never for forecasting.

    Attributes
    ----------
    columns_, part_columns_ : pandas.Index
        The columns of the input, and of the output.

    Examples
    --------
    >>> from sktime_wind import VMDDecomposer, make_wind_farm
    >>> y, _ = make_wind_farm(n_rows=300)
    >>> VMDDecomposer(n_modes=2).fit_transform(y).columns.tolist()
    ['power_mode_1', 'power_mode_2', 'power_residual']
    """

    _test_params = [
        {"n_modes": 2, "window_length": 8},
        {"n_modes": 3, "tol": 0, "max_iter": 20, "causal": False},
    ]

    def __init__(
        self,
        n_modes: int = 5,
        window_length: int = 96,
        alpha: float = 2000.0,
        tol: float = 1e-6,
        max_iter: int = 500,
        causal: bool = True,
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _check_parameters(self) -> None:
        check_settings(self.n_modes, self.alpha, self.tol, self.max_iter)
        check_integer("window_length", self.window_length, 2, MAX_WINDOW)

    def _part_names(self) -> list[str]:
        return [f"mode_{mode + 1}" for mode in range(self.n_modes)]

    def _reach(self) -> int:
        return self.window_length - 1

    def _split(self, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if self.causal:
            settings = self.alpha, self.max_iter, self.tol
            return trailing_modes(series, rows, self.window_length, self.n_modes, 1, *settings)[..., 0]
        modes = vmd(series.T, self.n_modes, self.alpha, tol=self.tol, max_iter=self.max_iter).modes
        return modes.transpose(2, 0, 1)[rows]
