"""Multi-scale frequency decomposition as an sktime transformer."""

from collections.abc import Sequence

import numpy as np
import torch

from ..checks import check_choice, check_integer
from ..networks.decomposition import pool
from .decomposer import Decomposer

MAX_KERNEL = 100_000


class MSFDecomposer(Decomposer):
    """Split each column into a low and a high band by pooling at several scales, without looking ahead.

    This is the decomposition inside `MSTGCNForecaster`, with trailing kernels and equal weights, since a
    transformer has no loss to learn weights from. A column ``power`` becomes ``power_low``, the average
    of its moving means, and ``power_residual``, the high band that is left. The parts sum to the column;
    `inverse_transform` is that sum. Quantiles summed over parts are not calibrated.

    It remembers rows and treats gaps as `VMDDecomposer` does, and has the same attributes.

    Parameters
    ----------
    kernels : sequence of int, default (5, 13, 25)
        Lengths of the pools, in steps. Steps before the series repeat its first value.
    high_band : {"difference", "max"}, default "difference"
        "max" adds the paper's high band, ``power_high``: the average of the moving maxima. That is an
        upper envelope, and the residual is then only what makes the parts sum to the column.
    causal : bool, default True
        False centres the kernels, which must then be odd. Each row then depends on later rows: use it
        for analysis, never for forecasting.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime_wind import MSFDecomposer
    >>> MSFDecomposer(kernels=(2,)).fit_transform(pd.Series([2.0, 4.0, 10.0], name="power"))
       power_low  power_residual
    0        2.0             0.0
    1        3.0             1.0
    2        7.0             3.0
    """

    _test_params = [{"kernels": (2, 5)}, {"kernels": (3,), "high_band": "max", "causal": False}]

    def __init__(
        self, kernels: Sequence[int] = (5, 13, 25), high_band: str = "difference", causal: bool = True
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _check_parameters(self) -> None:
        check_choice("high_band", self.high_band, ("difference", "max"))
        if not isinstance(self.kernels, Sequence | np.ndarray):
            raise TypeError(f"kernels must be a sequence of lengths, such as (5, 13), not {self.kernels!r}.")
        if len(self.kernels) == 0:
            raise ValueError("kernels must hold at least one length.")
        for kernel in self.kernels:
            check_integer("Each of kernels", kernel, 1, MAX_KERNEL)
            if not self.causal and kernel % 2 == 0:
                raise ValueError(f"With causal=False, kernels must be odd to have a centre, not {kernel}.")

    def _part_names(self) -> list[str]:
        return ["low", "high"] if self.high_band == "max" else ["low"]

    def _reach(self) -> int:
        return int(max(self.kernels)) - 1

    def _split(self, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
        kernels = tuple(map(int, self.kernels))
        modes = ("mean", "max") if self.high_band == "max" else ("mean",)
        parts = np.empty((len(rows), series.shape[1], len(modes)))
        for column, values in enumerate(torch.from_numpy(series.T)):
            for part, mode in enumerate(modes):
                pooled = pool(values, kernels, mode=mode, trailing=self.causal)
                parts[:, column, part] = pooled.mean(dim=-2).numpy()[rows]
        return parts
