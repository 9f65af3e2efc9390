"""What a backtest returns, and its tables of scores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_choice, check_integer, check_real
from ..saving import Versioned
from . import formulas

SEASONS = ("DJF", "MAM", "JJA", "SON")


@dataclass(repr=False, eq=False)
class BacktestResult(Versioned):
    """The forecasts of a backtest beside what happened.

    Attributes
    ----------
    forecasts : pd.DataFrame
        One row per cutoff, one column per lead.
    actuals : pd.DataFrame
        The same shape; NaN where power was not observed.
    quantiles : pd.DataFrame or None
        Columns are (alpha, lead), so ``quantiles[0.9]`` is shaped like `forecasts`.
    skipped : pd.Index
        Cutoffs that had no usable forecast, which the frames leave out. `n_skipped` counts them.
    y : pd.Series
        The whole series, with a row for every step.
    capacity : float, pd.Series or None
        What normalised scores are divided by.
    forecaster : sktime forecaster
        As it was after its last fit.
    n_fits : int
    fit_seconds, predict_seconds : float
        Wall-clock totals.

    Examples
    --------
    >>> from sktime_wind import NielsenForecaster, backtest, make_wind_farm
    >>> y, X = make_wind_farm(n_rows=1000)
    >>> backtest(NielsenForecaster(), y, fh=4)
    BacktestResult(NielsenForecaster, 197 cutoffs by 4 leads, 0 skipped)
    """

    forecasts: pd.DataFrame
    actuals: pd.DataFrame
    quantiles: pd.DataFrame | None
    skipped: pd.Index
    y: pd.Series
    capacity: float | pd.Series | None = None
    forecaster: Any = None
    n_fits: int = 0
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0

    @classmethod
    def from_arrays(
        cls,
        y: pd.Series,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        mean: np.ndarray,
        quantiles: np.ndarray | None,
        alpha: list[float] | None,
        **details: Any,
    ) -> "BacktestResult":
        """Label `mean[cutoff, lead]` and `quantiles[cutoff, lead, alpha]`, made at these rows of `y`."""
        stamps, columns = y.index[cutoffs].rename("cutoff"), pd.Index(leads, name="lead")
        usable = np.ones(len(cutoffs), bool)
        for values in [mean] if quantiles is None else [mean, quantiles]:
            flat = values.reshape(len(cutoffs), -1)
            if (infinite := np.isinf(flat).any(axis=1)).any():
                raise ValueError(f"The forecast from {stamps[infinite][0]} is infinite: the model diverged.")
            usable &= ~np.isnan(flat).any(axis=1)
        if not usable.any():
            raise ValueError(
                f"None of the {len(cutoffs):,} cutoffs from {stamps[0]} has a usable forecast. "
                "Check that X covers the test rows."
            )
        kept, levels = stamps[usable], None
        if quantiles is not None:
            levels = pd.DataFrame(
                quantiles[usable].swapaxes(1, 2).reshape(len(kept), -1),
                kept,
                pd.MultiIndex.from_product([alpha, leads], names=["alpha", "lead"]),
                dtype=float,
            )
        forecasts = pd.DataFrame(mean[usable], kept, columns, dtype=float)
        actuals = pd.DataFrame(y.to_numpy()[cutoffs[usable, None] + leads], kept, columns)
        return cls(forecasts, actuals, levels, stamps[~usable], y, **details)

    def __repr__(self) -> str:
        name = "" if self.forecaster is None else f"{type(self.forecaster).__name__}, "
        cutoffs, leads = self.forecasts.shape
        return f"BacktestResult({name}{cutoffs:,} cutoffs by {leads} leads, {self.n_skipped:,} skipped)"

    @property
    def n_skipped(self) -> int:
        """How many cutoffs had no usable forecast."""
        return len(self.skipped)

    @property
    def errors(self) -> pd.DataFrame:
        """Forecast minus actual."""
        return self.forecasts - self.actuals

    @property
    def alpha(self) -> list[float]:
        """The levels of `quantiles`."""
        return [] if self.quantiles is None else self.quantiles.columns.unique("alpha").tolist()

    def persistence(self) -> "BacktestResult":
        """The result of repeating the last observed value, from the same cutoffs."""
        last = self.y.ffill().loc[self.forecasts.index].to_numpy()
        values = np.repeat(last[:, None], self.forecasts.shape[1], axis=1)
        forecasts = pd.DataFrame(values, self.forecasts.index, self.forecasts.columns)
        return BacktestResult(forecasts, self.actuals, None, self.skipped[:0], self.y, self.capacity)

    def select(self, cutoffs: Any = slice(None), leads: Any = slice(None)) -> "BacktestResult":
        """The same result on some of its cutoffs and leads, each a list of labels or a slice."""
        forecasts = self.forecasts.loc[cutoffs, leads]
        if not isinstance(forecasts, pd.DataFrame):
            raise TypeError("cutoffs and leads must each be a list or a slice, such as leads=[4].")
        quantiles = self.quantiles
        if quantiles is not None:
            columns = pd.MultiIndex.from_product([self.alpha, forecasts.columns], names=["alpha", "lead"])
            quantiles = quantiles.loc[cutoffs].reindex(columns=columns)
        actuals = self.actuals.loc[cutoffs, leads]
        return replace(self, forecasts=forecasts, actuals=actuals, quantiles=quantiles)

    def scores(self, by: str | None = None) -> pd.DataFrame:
        """Scores pooled over every observed target, not averaged over cutoffs.

        Parameters
        ----------
        by : {None, "overall", "lead", "season", "month"}
            One row in all, or one per lead, season or month. A forecast falls in its target's season
            (DJF, MAM, JJA or SON) and month.

        Returns
        -------
        pd.DataFrame
            Columns n, mse, rmse, mae, bias (forecast minus actual), r2 and skill (in MSE, over
            persistence). With a capacity, also nmae, nrmse, nbias, accuracy and qualification_rate.
            With quantiles, also pinball, and the coverage between the outermost two.
        """
        check_choice("by", by, (None, "overall", "lead", "season", "month"))
        targets = self._target_rows()
        actual = self.actuals.to_numpy().ravel()
        error = self.forecasts.to_numpy().ravel() - actual
        naive_error = self.persistence().forecasts.to_numpy().ravel() - actual
        share = None if self.capacity is None else error / self._capacity_at(targets).ravel()
        alpha = np.array(self.alpha)
        if self.quantiles is not None:
            levels = self.quantiles.to_numpy().reshape(len(targets), len(alpha), -1)
            levels = levels.swapaxes(1, 2).reshape(len(actual), len(alpha))
        codes, labels = self._groups(by, targets)
        rows = {}
        for code, points in sorted(pd.Series(codes).groupby(codes).indices.items()):
            points = points[~np.isnan(actual[points])]
            row = _point_scores(error[points], actual[points], naive_error[points])
            if share is not None:
                row |= _capacity_scores(share[points])
            if self.quantiles is not None:
                row |= _quantile_scores(actual[points], levels[points], alpha)
            rows[code] = row
        return pd.DataFrame(list(rows.values()), labels[list(rows)])

    def ramp_scores(
        self, threshold: float = formulas.RAMP_THRESHOLD, window: int = formulas.RAMP_WINDOW
    ) -> pd.Series:
        """The count of ramps, and their hit and false-alarm rates, pooled over all forecasts.

        Parameters
        ----------
        threshold : float, default=0.2
            The smallest change that is a ramp, as a share of capacity.
        window : int, default=4
            Steps between the two leads of one forecast that the change is taken over.
        """
        check_real("threshold", threshold, 0, 1, strict=True)
        check_integer("window", window, 1)
        if self.capacity is None:
            raise ValueError("A ramp is a share of capacity. Pass capacity= to backtest.")
        leads = self.forecasts.columns
        ends = np.flatnonzero(leads.isin(leads + window))
        if len(ends) == 0:
            raise ValueError(f"No two leads of this backtest are window={window} steps apart. Shorten it.")
        starts, capacity = leads.get_indexer(leads[ends] - window), self._capacity_at(self._target_rows())
        actual, forecast = (
            (values[:, ends] - values[:, starts]) / capacity[:, ends]
            for values in (self.actuals.to_numpy(), self.forecasts.to_numpy())
        )
        seen = ~np.isnan(actual)
        return pd.Series(formulas.ramps(actual[seen], forecast[seen], threshold))

    def _target_rows(self) -> np.ndarray:
        return self.y.index.get_indexer(self.forecasts.index)[:, None] + self.forecasts.columns.to_numpy()

    def _capacity_at(self, rows: np.ndarray) -> np.ndarray:
        return pd.Series(self.capacity, self.y.index, float).to_numpy()[rows]

    def _groups(self, by: str | None, targets: np.ndarray) -> tuple[np.ndarray, pd.Index]:
        """Each point's group as a number, and the label of each number."""
        index = self.y.index
        if by in (None, "overall"):
            return np.zeros(targets.size, int), pd.Index(["overall"])
        if by == "lead":
            return np.arange(targets.size) % targets.shape[1], self.forecasts.columns
        if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
            raise ValueError(f"Scores by {by} need dates, and y is indexed by integers.")
        months = ((index.year - 1970) * 12 + index.month - 1).to_numpy()[targets.ravel()]
        if by == "season":
            return (months + 1) % 12 // 3, pd.Index(SEASONS, name="season")
        codes, ordinals = pd.factorize(months, sort=True)
        return codes, pd.PeriodIndex.from_ordinals(ordinals.astype(np.int64), freq="M", name="month")


def _point_scores(error: np.ndarray, actual: np.ndarray, naive_error: np.ndarray) -> dict[str, float]:
    return {
        "n": len(error),
        "mse": formulas.mse(error),
        "rmse": formulas.rmse(error),
        "mae": formulas.mae(error),
        "bias": formulas.mean(error),
        "r2": formulas.r2(error, actual),
        "skill": formulas.skill(error, naive_error),
    }


def _capacity_scores(share: np.ndarray) -> dict[str, float]:
    share = share[~np.isnan(share)]
    return {
        "nmae": formulas.mae(share),
        "nrmse": formulas.rmse(share),
        "nbias": formulas.mean(share),
        "accuracy": formulas.accuracy(share),
        "qualification_rate": formulas.qualification_rate(share),
    }


def _quantile_scores(actual: np.ndarray, levels: np.ndarray, alpha: np.ndarray) -> dict[str, float]:
    scores = {"pinball": formulas.pinball(actual, levels, alpha)}
    if len(alpha) > 1:
        scores["coverage"] = formulas.mean((levels[:, 0] <= actual) & (actual <= levels[:, -1]))
    return scores
