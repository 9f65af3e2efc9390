"""What a backtest returns, and its tables of scores."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_integer, check_real
from ..market.prices import Prices
from ..saving import Versioned
from . import formulas, targets
from .capacities import capacity_by_row
from .groups import group_targets
from .labelling import label_forecasts
from .scenario_scores import PathPoints, all_scores, horizon_energy
from .scenario_summary import ScenarioSummary
from .score_table import Points
from .site_index import is_at, name_sites, number_sites, times_of
from .totals import sum_sites

_NOT_A_LIST = "cutoffs and leads must each be a list or a slice, such as leads=[4]."


@dataclass(repr=False, eq=False)
class BacktestResult(Versioned):
    """The forecasts of a backtest beside what happened.

    Attributes
    ----------
    forecasts : pd.DataFrame
        One row per cutoff, or in a fleet per (site, cutoff), and one column per lead. A lead is NaN
        where it lies outside a gate's day, or a log lacks it.
    actuals : pd.DataFrame
        The same shape; NaN where power was not observed, or not forecast.
    quantiles : pd.DataFrame or None
        Columns are (alpha, lead), so ``quantiles[0.9]`` is shaped like `forecasts`.
    skipped : pd.Index
        Rows that had no usable forecast, which the frames leave out. `n_skipped` counts them.
    y : pd.Series
        The whole series, with a row for every step. A fleet's is on (site, time).
    capacity : float, dict by site, pd.Series like `y`, or None
        What normalised scores are divided by.
    forecaster : sktime forecaster
        As it was after its last fit.
    n_fits : int
    fit_seconds, predict_seconds : float
        Wall-clock totals, less the time for scenarios.
    scenarios : ScenarioSummary or None
        What was read from the paths of a backtest with `n_scenarios`.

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
    capacity: float | dict[Hashable, float] | pd.Series | None = None
    forecaster: Any = None
    n_fits: int = 0
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    scenarios: ScenarioSummary | None = None

    @classmethod
    def from_arrays(
        cls,
        y: pd.Series,
        cutoffs: np.ndarray,
        leads: np.ndarray,
        mean: np.ndarray,
        quantiles: np.ndarray | None,
        alpha: list[float] | None,
        wanted: np.ndarray | bool = True,
        **details: Any,
    ) -> "BacktestResult":
        """Label `mean[cutoff, lead]` and `quantiles[cutoff, lead, alpha]`, made at these rows of `y`.

        A fleet's have an axis of sites after the first, and each site has the same rows in `y`.
        `wanted[cutoff, site, lead]` says which leads belong to each forecast; the others become NaN.
        """
        return cls(*label_forecasts(y, cutoffs, leads, mean, quantiles, alpha, wanted), y, **details)

    def __repr__(self) -> str:
        name = "" if self.forecaster is None else f"{type(self.forecaster).__name__}, "
        sites = f"{len(self.sites):,} sites by " if self.sites else ""
        shape = f"{sites}{len(times_of(self.forecasts.index)):,} cutoffs by {self.forecasts.shape[1]} leads"
        return f"BacktestResult({name}{shape}, {self.n_skipped:,} skipped)"

    @property
    def sites(self) -> list[Hashable]:
        """The sites that have forecasts; none for a single series."""
        index = self.forecasts.index
        return number_sites(index)[1].tolist() if index.nlevels > 1 else []

    @property
    def n_skipped(self) -> int:
        """How many cutoffs, or in a fleet pairs of site and cutoff, had no usable forecast."""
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
        last = self.y.groupby(number_sites(self.y.index)[0]).ffill().to_numpy()[targets.cutoff_rows(self)]
        values = np.where(self.forecasts.isna(), np.nan, last[:, None])
        forecasts = pd.DataFrame(values, self.forecasts.index, self.forecasts.columns)
        return BacktestResult(forecasts, self.actuals, None, self.skipped[:0], self.y, self.capacity)

    def select(
        self, cutoffs: Any = slice(None), leads: Any = slice(None), sites: Any = None
    ) -> "BacktestResult":
        """The same result on some of its cutoffs and leads, each a list of labels or a slice, and sites.

        In a fleet, `cutoffs` may also be part of the frames' index, or a mask of their rows.
        """
        if sites is not None:
            if not pd.api.types.is_list_like(sites) or not len(sites := list(sites)):
                raise TypeError(
                    "sites must be a list of one or more names. For one as a series, use at_site."
                )
            return self._on_sites(sites).select(cutoffs, leads)
        cutoffs = self._fleet_rows(cutoffs) if self.forecasts.index.nlevels > 1 else cutoffs
        forecasts = self.forecasts.loc[cutoffs, leads]
        if not isinstance(forecasts, pd.DataFrame):
            raise TypeError(_NOT_A_LIST)
        quantiles = self.quantiles
        if quantiles is not None:
            columns = pd.MultiIndex.from_product([self.alpha, forecasts.columns], names=["alpha", "lead"])
            quantiles = quantiles.loc[cutoffs].reindex(columns=columns)
        actuals = self.actuals.loc[cutoffs, leads]
        return replace(self, forecasts=forecasts, actuals=actuals, quantiles=quantiles)

    def at_site(self, site: Hashable) -> "BacktestResult":
        """One site of a fleet, as the result of a single series."""
        own, levels = self._on_sites([site]), list(range(self.y.index.nlevels - 1))
        capacity = own.capacity
        if isinstance(capacity, dict):
            capacity = capacity[site]
        elif isinstance(capacity, pd.Series):
            capacity = capacity.reindex(own.y.index).droplevel(levels)
        tables = {name: getattr(own, name) for name in ("forecasts", "actuals", "quantiles", "skipped", "y")}
        tables = {name: table.droplevel(levels) for name, table in tables.items() if table is not None}
        return replace(
            own, capacity=capacity, scenarios=own.scenarios and own.scenarios._at_site(site), **tables
        )

    def total(self) -> "BacktestResult":
        """The sum of a fleet's sites, as the result of a single series, whose errors net out.

        Its quantiles are those of the summed paths, so they need `n_scenarios` and all the backtest's sites.
        A cutoff at which a site has no forecast is skipped, and a target that a site lacks is a gap.
        """
        if not self.sites:
            return self
        if (total := sum_sites(self)).forecasts.empty:
            counts = Counter(self.forecasts.index.droplevel(-1))
            rarest = min(number_sites(self.y.index)[1], key=lambda site: counts[site])
            raise ValueError(
                f"No cutoff has a forecast for every site, and {rarest!r} has the fewest. Backtest "
                "the fleet without it, or sum the others' means with select(sites=...).total()."
            )
        return total

    def energy(self) -> pd.DataFrame:
        """The energy over each forecast's leads, such as a gate's day: MWh, if power is in MW.

        The columns are actual, which is NaN unless every lead was observed, and forecast. With scenarios,
        each of `alpha` follows, and is NaN once leads have been cut. Without dates, a step counts as an hour.
        """
        return horizon_energy(self)

    def scores(self, by: str | Sequence[str] | None = None, prices: Prices | None = None) -> pd.DataFrame:
        """Scores pooled over every observed target of every site, not averaged over cutoffs.

        Parameters
        ----------
        by : {None, "overall", "site", "lead", "hour", "season", "month"}, or a list of the last five
            One row in all, or one per value or combination of values. A forecast falls in its target's
            hour (on the index's clock), season (DJF, MAM, JJA or SON) and month.
        prices : Prices, optional
            To settle each forecast as a bid.

        Returns
        -------
        pd.DataFrame
            Columns n, mse, rmse, mae, bias (forecast minus actual), r2 and skill (in MSE, over
            persistence). With a capacity, also nmae, nrmse, nbias, accuracy and qualification_rate.
            With quantiles, also pinball, and the coverage between the outermost two. With scenarios, also
            crps, ramp_brier, ramp_brier_climatology, ramp_skill, rise_skill and fall_skill. With prices, also
            imbalance_cost (for an hour at one site) and cost_per_energy (for a unit that was produced).
        """
        rows, actual = targets.target_rows(self), self.actuals.to_numpy().ravel()
        groups = group_targets(by, self.y.index, rows, self.forecasts.columns)
        points = Points(
            actual=actual,
            error=self.forecasts.to_numpy().ravel() - actual,
            naive_error=self.persistence().forecasts.to_numpy().ravel() - actual,
            capacity=None if self.capacity is None else self._capacity_at(rows).ravel(),
            quantiles=targets.flat_quantiles(self),
            alpha=np.array(self.alpha),
            cost=None if prices is None else targets.hourly_costs(self, prices),
            paths=None if self.scenarios is None else PathPoints.of(self),
        )
        return points.table(groups)

    def scenario_scores(self) -> pd.Series:
        """The pooled scores of a backtest with `n_scenarios`.

        Returns
        -------
        pd.Series
            The scenarios' columns of `scores`; energy_score and variogram_score, of all sites and leads at
            once; and energy_n, energy_pinball and energy_coverage, of `energy`. A fleet also has the main
            scores of its `total`, named total_pinball and so on. A score of whole paths leaves out
            the forecasts that have lost leads or sites to `select`.
        """
        return pd.Series(all_scores(self), dtype=float)

    def stitched(self) -> pd.DataFrame:
        """The newest forecast for each time, such as day-ahead bids end to end.

        The rows are on time or (site, time). The columns are actual, forecast, lead and each of `alpha`.
        """
        return targets.stitch(self)

    def costs(self, prices: Prices) -> pd.Series:
        """The money lost to imbalance in each period of `stitched`. Each site is settled by itself."""
        return targets.settle(self, prices)

    def optimal_bid(self, prices: Prices) -> "BacktestResult":
        """The result of bidding, in place of the mean, the quantile with the lowest expected cost."""
        return replace(self, forecasts=targets.optimal_bids(self, prices), quantiles=None, scenarios=None)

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
        starts, ends = formulas.ramp_windows(self.forecasts.columns.to_numpy(), window)
        if len(ends) == 0:
            raise ValueError(f"No two leads of this backtest are window={window} steps apart. Shorten it.")
        capacity = self._capacity_at(targets.target_rows(self))
        actual, forecast = (
            (values[:, ends] - values[:, starts]) / capacity[:, ends]
            for values in (self.actuals.to_numpy(), self.forecasts.to_numpy())
        )
        seen = ~np.isnan(actual)
        return pd.Series(formulas.ramps(actual[seen], forecast[seen], threshold))

    def _capacity_at(self, rows: np.ndarray) -> np.ndarray:
        return capacity_by_row(self.capacity, self.y.index)[rows]

    def _on_sites(self, sites: list[Hashable]) -> "BacktestResult":
        if not (known := self.sites):
            raise ValueError("This is the backtest of one series, which has no sites to choose from.")
        if absent := [site for site in sites if site not in known]:
            raise ValueError(
                f"The site {absent[0]!r} has no forecast here. These have: {name_sites(pd.Index(known))}."
            )
        skipped, y = self.skipped[is_at(self.skipped, sites)], self.y[is_at(self.y.index, sites)]
        return replace(self.select(is_at(self.forecasts.index, sites)), skipped=skipped, y=y)

    def _fleet_rows(self, cutoffs: Any) -> Any:
        """What picks these cutoffs from a fleet's frames."""
        if isinstance(cutoffs, pd.MultiIndex) or np.asarray(cutoffs).dtype == bool:
            return cutoffs
        chosen = times_of(self.forecasts.index).to_series().loc[cutoffs]
        if not isinstance(chosen, pd.Series):
            raise TypeError(_NOT_A_LIST)
        return self.forecasts.index.isin(chosen.index, level=-1)
