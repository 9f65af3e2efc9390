"""What a backtest returns, and its tables of scores."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.frames import describe_stamp
from ..data.timegrid import TimeGrid
from ..market import bids
from ..market.intervals import HOUR, hours_in_step, step_length
from ..market.prices import Prices, check_prices
from ..saving import Versioned
from . import indexes
from .capacities import capacity_by_row, sum_power_and_capacity
from .indexes import drop_site_levels, is_at, lead_columns, sites_of, times_of
from .scores import formulas
from .scores.scenario_summary import ScenarioSummary
from .scores.table import RAMP_COLUMNS, Targets, energy_scores, score_table, stitch

_NOT_A_LIST = "cutoffs and leads must each be a list or a slice, such as leads=[4]."
_BY_SITE = ("forecasts", "actuals", "quantiles", "skipped", "degraded", "y")
_OF_THE_TOTAL = ("n", "pinball", "coverage", "crps", "ramp_skill", "energy_pinball", "energy_coverage")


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
    degraded : pd.Index or None
        Rows that were forecast with some of their weather missing, if any. `n_degraded` counts them.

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
    degraded: pd.Index | None = None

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
        index = indexes.cutoff_index(y.index, cutoffs)
        power = indexes.split_by_site(y, y.index)
        shape = len(cutoffs), len(power), len(leads)
        wanted = np.broadcast_to(wanted, shape)[..., None]
        is_used = wanted.any(axis=(0, 1, 3))
        columns = pd.Index(leads[is_used], name="lead")

        def label(values: np.ndarray, columns: pd.Index) -> pd.DataFrame:
            values = np.where(wanted, values.reshape(*shape, -1), np.nan)
            return indexes.to_frame(values[:, :, is_used], index, columns)

        forecasts = label(mean, columns)
        actuals = label(power.take(cutoffs[:, None] + leads, axis=1, mode="clip").swapaxes(0, 1), columns)
        levels = None if quantiles is None else label(quantiles, lead_columns(alpha, columns))
        n_wanted = wanted.sum(axis=(2, 3)).T.ravel()
        usable = (n_wanted > 0) & (_count_finite(forecasts) == n_wanted)
        if levels is not None:
            usable &= _count_finite(levels) == n_wanted * len(alpha or ())
            levels = levels[usable]
        if not usable.any():
            raise ValueError(
                f"None of the {len(cutoffs):,} cutoffs from {times_of(index)[0]} has a usable forecast. "
                "Check that X covers the test rows."
            )
        return cls(forecasts[usable], actuals[usable], levels, index[~usable], y, **details)

    def __repr__(self) -> str:
        name = "" if self.forecaster is None else f"{type(self.forecaster).__name__}, "
        sites = f"{len(self.sites):,} sites by " if self.sites else ""
        shape = f"{sites}{len(times_of(self.forecasts.index)):,} cutoffs by {self.forecasts.shape[1]} leads"
        degraded = f", {self.n_degraded:,} degraded" if self.n_degraded else ""
        return f"BacktestResult({name}{shape}, {self.n_skipped:,} skipped{degraded})"

    @property
    def sites(self) -> list[Hashable]:
        """The sites that have forecasts; none for a single series."""
        return sites_of(self.forecasts.index) if self.y.index.nlevels > 1 else []

    @property
    def n_skipped(self) -> int:
        """How many cutoffs, or in a fleet pairs of site and cutoff, had no usable forecast."""
        return len(self.skipped)

    @property
    def n_degraded(self) -> int:
        """How many cutoffs, or pairs of site and cutoff, were forecast with some of their weather missing."""
        return 0 if self.degraded is None else int(self.forecasts.index.isin(self.degraded).sum())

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
        return self._with_forecasts(indexes.forward_fill(self.y).to_numpy()[self._cutoff_rows(), None])

    def select(
        self, cutoffs: Any = slice(None), leads: Any = slice(None), sites: Any = None
    ) -> "BacktestResult":
        """The same result on some of its cutoffs and leads, each a list of labels or a slice, and sites.

        In a fleet, `cutoffs` may also be part of the frames' index, or a mask of their rows.
        """
        if sites is not None:
            if not pd.api.types.is_list_like(sites) or not len(sites := list(sites)):
                raise TypeError("sites must be a list of one or more names. For one series, use at_site.")
            return self._on_sites(sites).select(cutoffs, leads)
        cutoffs = self._fleet_rows(cutoffs) if self.forecasts.index.nlevels > 1 else cutoffs
        forecasts = self.forecasts.loc[cutoffs, leads]
        if not isinstance(forecasts, pd.DataFrame):
            raise TypeError(_NOT_A_LIST)
        quantiles = self.quantiles
        if quantiles is not None:
            columns = lead_columns(self.alpha, forecasts.columns)
            quantiles = quantiles.loc[cutoffs].reindex(columns=columns)
        actuals = self.actuals.loc[cutoffs, leads]
        return replace(self, forecasts=forecasts, actuals=actuals, quantiles=quantiles)

    def at_site(self, site: Hashable) -> "BacktestResult":
        """One site of a fleet, as the result of a single series."""
        own = self._on_sites([site])
        capacity = own.capacity.get(site) if isinstance(own.capacity, dict) else own.capacity
        if isinstance(capacity, pd.Series):
            capacity = drop_site_levels(capacity.reindex(own.y.index))
        tables = {name: drop_site_levels(vars(own)[name]) for name in _BY_SITE if vars(own)[name] is not None}
        scenarios = own.scenarios and own.scenarios._at_site(site)
        return replace(own, capacity=capacity, scenarios=scenarios, **tables)

    def total(self) -> "BacktestResult":
        """The sum of a fleet's sites, as the result of a single series, whose errors net out.

        Its quantiles are those of the summed paths, so they need `n_scenarios` and all the backtest's sites.
        A cutoff at which a site has no forecast is skipped, and a target that a site lacks is a gap.
        """
        if not self.sites:
            return self
        if (total := self._sum_sites()).forecasts.empty:
            counts = Counter(self.forecasts.index.droplevel(-1))
            rarest = min(sites_of(self.y.index), key=lambda site: counts[site])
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
        n_leads, hours = self.forecasts.count(axis=1), hours_in_step(self._grid)
        actual = self.actuals.sum(axis=1).where(self.actuals.count(axis=1) == n_leads)
        table = hours * pd.DataFrame({"actual": actual, "forecast": self.forecasts.sum(axis=1)})
        if self.scenarios is not None:
            table = pd.concat([table, self.scenarios._energy_quantiles(n_leads)], axis=1)
        return table[n_leads > 0]

    def scores(self, by: str | Sequence[str] | None = None, prices: Prices | None = None) -> pd.DataFrame:
        """Scores pooled over every observed target of every site, not averaged over cutoffs.

        Parameters
        ----------
        by : {None, "overall", "site", "lead", "hour", "day", "season", "month"}, or a list of the last six
            One row in all, or one per value or combination of values. A forecast falls in its target's
            hour and day (on the index's clock), season (DJF, MAM, JJA or SON) and month.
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
        targets = self._targets()
        last_values = indexes.forward_fill(self.y).to_numpy()
        targets["persistence"] = last_values[targets["row"] - targets["lead"]]
        if self.capacity is not None:
            targets["capacity"] = self._capacity_at(targets["row"])
        if self.scenarios is not None:
            targets |= self.scenarios._by_target(self.actuals)
        if prices is not None:
            targets["cost"] = self._hourly_costs(prices, targets["row"], targets)
        return score_table(targets, by, self.y.index, self.forecasts.columns, self.alpha)

    def scenario_scores(self) -> pd.Series:
        """The pooled scores of a backtest with `n_scenarios`.

        Returns
        -------
        pd.Series
            The scenarios' columns of `scores`; energy_score and variogram_score, of all sites and leads at
            once; and energy_n, energy_pinball and energy_coverage, of `energy`. A fleet also has the main
            scores of its `total`, named total_pinball and so on. A score of whole paths leaves out
            the forecasts that have lost leads or sites to `select`. The energy score's distances are root
            mean squares. The variogram score is of order 1/2, over pairs 1, 2, 4, ... leads or sites apart.
        """
        if self.scenarios is None:
            raise ValueError("This result has no scenarios. Pass n_scenarios= to backtest.")
        scores = self.scores().reindex(columns=["crps", *RAMP_COLUMNS]).mean().to_dict()
        scores |= self.scenarios._joint_scores(self.actuals) | energy_scores(self.energy(), self.alpha)
        if self.sites:
            total, of_total = self._sum_sites(), {}
            if total.scenarios is not None and len(total.forecasts):
                of_total = total.scores().to_dict("records")[0] | energy_scores(total.energy(), total.alpha)
            scores |= {f"total_{name}": of_total.get(name, np.nan) for name in _OF_THE_TOTAL}
        return pd.Series(scores, dtype=float)

    def stitched(self) -> pd.DataFrame:
        """The newest forecast for each time, such as day-ahead bids end to end.

        The rows are on time or (site, time). The columns are actual, forecast, lead and each of `alpha`.
        """
        return stitch(pd.DataFrame(self._targets()), self.y)

    def costs(self, prices: Prices) -> pd.Series:
        """The money lost to imbalance in each period of `stitched`. Each site is settled by itself."""
        newest, hours = self.stitched(), step_length(self._grid) / HOUR
        costs = self._hourly_costs(prices, self.y.index.get_indexer(newest.index), newest)
        return pd.Series(hours * costs, newest.index, name="cost")

    def optimal_bid(self, prices: Prices, *, within: tuple[float, float] = bids.WITHIN) -> "BacktestResult":
        """The result of bidding, in place of the mean, what `sktime_wind.market.optimal_bid` would."""
        check_prices(prices, self._grid)
        if self.quantiles is None:
            raise ValueError(
                "The optimal bid is a quantile, and this result has none. Pass alpha= to backtest, "
                "or for a fleet's total, n_scenarios=."
            )
        made = pd.DataFrame(self._targets()).dropna(subset="forecast")
        times = self.y.index.get_level_values(-1)
        penalties = prices.expected(times[made["row"]], times[made["row"] - made["lead"]])
        penalties = prices.shaped(penalties, hours_in_step(self._grid), self._capacity_at(made["row"]))
        best = bids.best_bids(penalties, times[made["row"]], made[self.alpha].to_numpy(), self.alpha, within)
        values = np.full(self.forecasts.shape, np.nan)
        np.put(values, made.index, best)
        forecasts = pd.DataFrame(values, *self.forecasts.axes)
        return replace(self, forecasts=forecasts, quantiles=None, scenarios=None)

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
        formulas.check_ramp(threshold, window)
        if self.capacity is None:
            raise ValueError("A ramp is a share of capacity. Pass capacity= to backtest.")
        leads = self.forecasts.columns.to_numpy()
        if not np.isin(leads - window, leads).any():
            raise ValueError(f"No two leads of this backtest are window={window} steps apart. Shorten it.")
        capacity = self._capacity_at(self._cutoff_rows()[:, None] + leads)
        actual, forecast = (
            formulas.ramp_direction(formulas.changes(power.to_numpy(), leads, window) / capacity, threshold)
            for power in (self.actuals, self.forecasts)
        )
        rates = formulas.ramp_rates(formulas.overall_mean, actual, forecast)
        return pd.Series({"n_ramps": np.nansum(np.abs(actual)), **rates}, dtype=float)

    @property
    def _grid(self) -> TimeGrid:
        return TimeGrid.infer(self.y.index)

    def _capacity_at(self, rows: np.ndarray) -> np.ndarray:
        return capacity_by_row(self.capacity, self.y.index)[rows]

    def _hourly_costs(self, prices: Prices, rows: np.ndarray, table: Any) -> np.ndarray:
        """The cost of a table's forecast against its actual, at these rows of y."""
        check_prices(prices, grid := self._grid)
        times = self.y.index.get_level_values(-1)[rows]
        capacity = self._capacity_at(rows)
        forecast, actual = np.asarray(table["forecast"]), np.asarray(table["actual"])
        return bids.hourly_costs(prices, times, forecast, actual, hours_in_step(grid), capacity)

    def _with_forecasts(self, values: np.ndarray) -> "BacktestResult":
        """The result of a reference that forecasts these values, at the leads that this one has."""
        forecasts = pd.DataFrame(np.where(self.forecasts.isna(), np.nan, values), *self.forecasts.axes)
        return BacktestResult(forecasts, self.actuals, None, self.skipped[:0], self.y, self.capacity)

    def _cutoff_rows(self) -> np.ndarray:
        return self.y.index.get_indexer(self.forecasts.index)

    def _targets(self) -> Targets:
        leads = self.forecasts.columns.to_numpy()
        targets: Targets = {
            # A horizon ends within its site's rows, so in a fleet too a lead is a count of rows.
            "row": (self._cutoff_rows()[:, None] + leads).ravel(),
            "actual": self.actuals.to_numpy().ravel(),
            "forecast": self.forecasts.to_numpy().ravel(),
            "lead": np.tile(leads, len(self.forecasts)),
        }
        if self.quantiles is not None:
            targets |= {level: self.quantiles[level].to_numpy().ravel() for level in self.alpha}
        return targets

    def _sum_sites(self) -> "BacktestResult":
        """The total, from the cutoffs at which every site was forecast, which may be none."""
        sites = sites_of(self.y.index)
        sums, actuals = (
            table.groupby(level=-1).sum(min_count=len(sites)) for table in (self.forecasts, self.actuals)
        )
        forecasts, quantiles = sums.dropna(how="all"), None
        # Only the total of all the sites was drawn.
        summary = self.scenarios.total if self.scenarios and self.scenarios.sites == sites else None
        if summary and summary.quantiles is not None:
            columns = lead_columns(self.alpha, forecasts.columns)
            quantiles = summary.quantiles.reindex(index=forecasts.index, columns=columns)
        return replace(
            self,
            forecasts=forecasts,
            actuals=actuals.loc[forecasts.index],
            quantiles=quantiles,
            skipped=times_of(self.skipped).union(sums.index).difference(forecasts.index),
            degraded=None if self.degraded is None else times_of(self.degraded),
            scenarios=summary,
            **sum_power_and_capacity(self.y, self.capacity),
        )

    def _on_sites(self, sites: list[Hashable]) -> "BacktestResult":
        if not (known := self.sites):
            raise ValueError("This is the backtest of one series, which has no sites to choose from.")
        if absent := [site for site in sites if site not in known]:
            names = indexes.name_sites(known)
            raise ValueError(f"The site {absent[0]!r} has no forecast here. These have: {names}.")
        skipped = self.skipped[is_at(self.skipped, sites)]
        y = self.y[is_at(self.y.index, sites)]
        degraded = None if self.degraded is None else self.degraded[is_at(self.degraded, sites)]
        chosen = self.select(is_at(self.forecasts.index, sites))
        return replace(chosen, skipped=skipped, degraded=degraded, y=y)

    def _fleet_rows(self, cutoffs: Any) -> Any:
        """What picks these cutoffs from a fleet's frames."""
        if isinstance(cutoffs, pd.MultiIndex) or np.asarray(cutoffs).dtype == bool:
            return cutoffs
        chosen = times_of(self.forecasts.index).to_series().loc[cutoffs]
        if not isinstance(chosen, pd.Series):
            raise TypeError(_NOT_A_LIST)
        return self.forecasts.index.isin(chosen.index, level=-1)


def _count_finite(forecasts: pd.DataFrame) -> np.ndarray:
    if (is_infinite := np.isinf(forecasts.to_numpy()).any(axis=1)).any():
        origin = describe_stamp(forecasts.index[is_infinite][0])
        raise ValueError(f"The forecast from {origin} is infinite: the model diverged.")
    return np.isfinite(forecasts.to_numpy()).sum(axis=1)
