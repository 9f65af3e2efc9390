"""History replayed to a forecaster through sktime's public calls, never past the cutoff."""

from collections.abc import Hashable, Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster

from ..data.frames import describe_site, describe_stamp, naming_site
from ..data.run_columns import parse_run_column
from ..sktime_patches import in_a_loop
from .chains import Chain, Forecasts
from .inputs import rows_of
from .parts import (
    follows_update,
    forecasters_by_site,
    ignores_recent_power,
    independent_copy,
    needed_columns,
    part_without_update,
    rows_read_ahead,
)
from .regular_fleet import RegularFleet
from .site_index import name_sites, site_time_index


class Replay:
    """Hands a forecaster what it could have had at a cutoff, which is a row of the fleet's grid.

    Means are [cutoff, site, lead], and quantiles [cutoff, site, lead, alpha].
    """

    def __init__(
        self, forecaster: BaseForecaster, fleet: RegularFleet, leads: np.ndarray, alpha: list[float] | None
    ) -> None:
        self.leads, self.alpha, self.times = leads, alpha, fleet.times
        self.observed = fleet if forecaster.get_tag("capability:exogenous") else replace(fleet, X=None)
        self.takes_gaps = forecaster.get_tag("capability:missing_values")
        self.shown = self.observed if self.takes_gaps else self.observed.filled()

    def for_leads(self, leads: np.ndarray) -> "Replay":
        """The same history, asked for other leads."""
        other = copy(self)
        other.leads = leads
        return other

    def fit(self, template: BaseForecaster, cutoff: int) -> BaseForecaster:
        """A clone fitted on the rows up to the cutoff, of all the sites at once."""
        fleet = self.shown
        begins = fleet.first_rows if self.takes_gaps else self._first_complete_rows(cutoff)
        if fleet.form != "panel":
            y, X = self._rows(0 if begins is None else int(begins.max()), cutoff)
        else:
            assert begins is not None
            y, X = self._rows(0, cutoff)
            has_begun = (np.arange(cutoff + 1) >= begins[:, None]).ravel()
            y = y[has_begun]
            if X is not None and (not self.takes_gaps or template.get_tag("X-y-must-have-same-index")):
                X = X[has_begun]
        return template.clone().fit(y, X=X, fh=self.leads.tolist())

    def batch(self, chain: Chain, cutoffs: np.ndarray, known: list[Hashable]) -> Forecasts:
        """Forecasts by `predict_rolling`, which answers for reading nothing after each cutoff."""
        y, X = self._batch_rows(chain)
        mean, quantiles = chain.predict_rolling(y, X, self.times[cutoffs], self.leads, self.alpha)
        sites = self.observed.sites
        shape = len(cutoffs), len(sites), len(self.leads)
        if mean.size != np.prod(shape):
            raise ValueError(
                f"{type(chain.forecaster).__name__}.predict_rolling gave the shape {mean.shape}, where "
                f"{shape} would be [cutoff, site, lead]. Fit it on the sites of y: {name_sites(sites)}."
            )
        mean = mean.reshape(shape)
        if chain.steps:
            mean = np.where(self._has_weather(chain.forecaster, cutoffs, known)[..., None], mean, np.nan)
        return mean, None if quantiles is None else quantiles.reshape(*shape, -1)

    def scenarios(self, chain: Chain, cutoffs: np.ndarray, n_scenarios: int) -> Iterator[np.ndarray]:
        """Each cutoff's paths [site, lead, scenario] in turn, from the rows that `batch` reads."""
        y, X = self._batch_rows(chain)
        return chain.predict_rolling_scenarios(y, X, self.times[cutoffs], self.leads, n_scenarios)

    def loop(self, fitted: BaseForecaster, cutoffs: np.ndarray, known: list[Hashable]) -> Forecasts:
        """Forecasts by `update` and `predict`, on a copy. A site with no weather forecast is NaN."""
        has_weather = self._has_weather(fitted, cutoffs, known)
        mean = np.full((*has_weather.shape, len(self.leads)), np.nan)
        quantiles = np.full((*mean.shape, len(self.alpha or ())), np.nan)
        forecaster, seen = independent_copy(fitted), self.cutoff_row(fitted)
        latest, reach = self.shown.filled().X, rows_read_ahead(fitted, self.leads)
        for i in np.flatnonzero(has_weather.any(axis=1)):
            cutoff = cutoffs[i]
            try:
                if cutoff > seen:
                    in_a_loop()(forecaster.update)(*self._rows(seen + 1, cutoff), update_params=False)
                    seen = cutoff
                ahead = self._ahead(latest, cutoff, reach, known, has_weather[i])
                mean[i], quantiles[i] = self._forecast(forecaster, cutoff, ahead, has_weather[i])
            except Exception as error:
                error.add_note(f"The backtest of {type(fitted).__name__} was at {self.times[cutoff]}.")
                raise
        mean[~has_weather] = np.nan
        return mean, quantiles if self.alpha else None

    def stale_part(self, fitted: BaseForecaster, cutoffs: np.ndarray, known: list[Hashable]) -> Any:
        """The part, if any, that would not follow `update` over these cutoffs."""
        seen = self.cutoff_row(fitted)
        later = cutoffs[(cutoffs > seen) & self._has_weather(fitted, cutoffs, known).any(axis=1)]
        if len(later) == 0:
            return None
        if (part := part_without_update(fitted)) is not None:
            return part
        if follows_update(fitted) or ignores_recent_power(fitted):
            return None
        past = pd.DataFrame(self.shown.power[:, : later[0] + 1].T)
        low, high = past.min().to_numpy(), past.max().to_numpy()
        # Having an `_update` proves nothing: see whether a calm and a gale leave the same forecast.
        forecasts = []
        for levels in (low, np.where(high > low, high, low + 1)):
            steady = replace(self.observed, power=np.repeat(levels[:, None], len(self.times), axis=1))
            forecasts.append(Replay(fitted, steady, self.leads, None).loop(fitted, later[-1:], known)[0])
        calm, gale = forecasts
        return fitted if np.isfinite(calm).any() and np.array_equal(calm, gale, equal_nan=True) else None

    def cutoff_row(self, fitted: BaseForecaster) -> int:
        """The last row that a fitted forecaster has been given."""
        return int(rows_of(fitted.cutoff, self.times)[0])

    def _forecast(
        self, forecaster: BaseForecaster, cutoff: int, X: pd.DataFrame | None, has_weather: np.ndarray
    ) -> tuple[Any, Any]:
        fh = self.leads.tolist()
        try:
            mean = forecaster.predict(fh, X)
        except ValueError:
            if self.shown.form != "series" and (members := forecasters_by_site(forecaster, self.shown.sites)):
                return self._forecast_each(members, cutoff, X, has_weather)
            # Deep in an outage of a meter, or of one site's weather, a forecaster may rightly decline.
            if self.takes_gaps and (np.isnan(self.shown.power[:, cutoff]) | ~has_weather).any():
                return np.nan, np.nan
            raise
        levels = (
            self._values(forecaster.predict_quantiles(fh, X, self.alpha), cutoff) if self.alpha else np.nan
        )
        return self._values(mean, cutoff)[..., 0], levels

    def _forecast_each(
        self, members: list[BaseForecaster], cutoff: int, X: pd.DataFrame | None, has_weather: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ask each site's own forecaster, so that one which declines does not silence the others."""
        fleet = self.shown
        mean = np.full((len(members), len(self.leads)), np.nan)
        quantiles = np.full((*mean.shape, len(self.alpha or ())), np.nan)
        for place in np.flatnonzero(has_weather):
            site, member = fleet.sites[place], members[place]
            alone = RegularFleet("series", pd.Index([None]), self.times, fleet.power[[place]])
            own = X.loc[site] if X is not None and fleet.form == "panel" else X
            with naming_site(site):
                replay = Replay(member, alone, self.leads, self.alpha)
                mean[place], quantiles[place] = replay._forecast(member, cutoff, own, has_weather[[place]])
        return mean, quantiles

    def _batch_rows(self, chain: Chain) -> tuple[Any, pd.DataFrame | None]:
        # As in a loop, the steps are given only the rows that they have not seen.
        first = self.cutoff_row(chain.forecaster) + 1 if chain.steps else 0
        return self.observed.y_rows(first), self.observed.X_rows(first)

    def _rows(self, first: int, last: int) -> tuple[Any, pd.DataFrame | None]:
        return self.shown.y_rows(first, last), self.shown.X_rows(first, last)

    def _ahead(
        self,
        latest: pd.DataFrame | None,
        cutoff: int,
        reach: int,
        known: list[Hashable],
        has_weather: np.ndarray,
    ) -> pd.DataFrame | None:
        """X over the horizon, with each measured column held at its last value."""
        future = self.shown.X_rows(cutoff + 1, cutoff + reach)
        if latest is None or future is None:
            return None
        n_rows = len(future) // self.shown.n_blocks
        ahead = latest.take(self.shown.X_places(np.full(n_rows, cutoff))).set_axis(future.index)
        for name in known:
            column = future[name].copy()
            if not has_weather.all():
                # One site's gap must not stop the others' forecasts. Its own is thrown away.
                column = column.mask(column.isna() & np.repeat(~has_weather, n_rows), ahead[name])
            ahead[name] = column
        return ahead

    def _has_weather(self, fitted: BaseForecaster, cutoffs: np.ndarray, known: list[Hashable]) -> np.ndarray:
        """Whether all that must be known ahead is there, as [cutoff, site]."""
        fleet, X = self.observed, self.observed.X
        if X is None:
            return np.ones((len(cutoffs), len(fleet.sites)), bool)
        runs = [name for name in X.columns if (run := parse_run_column(name)) and run[1] in self.leads]
        has_known, has_runs = (
            fleet.by_site(X[names].notna().all(axis=1).to_numpy())
            for names in (needed_columns(fitted, known), runs)
        )
        return (has_known[:, cutoffs[:, None] + self.leads].all(axis=-1) & has_runs[:, cutoffs]).T

    def _values(self, forecast: pd.Series | pd.DataFrame, cutoff: int) -> np.ndarray:
        """What `predict` or `predict_quantiles` returned, as [site, lead, column]."""
        fleet, expected = self.shown, self.times[cutoff + self.leads]
        if fleet.form == "panel":
            # By name, since a reconciler adds totals and may reorder the sites.
            labels = site_time_index(fleet.sites, expected)
            if (places := forecast.index.get_indexer(labels)).min() < 0:
                raise ValueError(f"The forecast has no row for {describe_stamp(labels[places.argmin()])}.")
            forecast = forecast.iloc[places]
        elif len(forecast) != len(expected) or not (forecast.index == expected).all():
            raise ValueError(
                f"The forecast is stamped {forecast.index[0]} to {forecast.index[-1]}, where "
                f"{expected[0]} to {expected[-1]} was asked for."
            )
        if fleet.form == "wide" and len(fleet.sites) > 1:
            forecast = pd.concat([forecast[site] for site in fleet.sites])
        return forecast.to_numpy(float).reshape(len(fleet.sites), len(expected), -1)

    def _first_complete_rows(self, cutoff: int) -> np.ndarray:
        """Where every column of each site has begun: carrying values forward cannot fill a leading gap."""
        fleet, names = self.shown, ["y"]
        gaps = np.isnan(fleet.power[:, : cutoff + 1, None])
        if fleet.X is not None:
            gaps = np.dstack([gaps, fleet.by_site(fleet.X.isna().to_numpy())[:, : cutoff + 1]])
            names += list(fleet.X.columns)
        if gaps[:, -1].any():
            site, column = np.argwhere(gaps[:, -1])[0]
            raise ValueError(
                f"{names[column]!r} has no value up to {self.times[cutoff]}"
                f"{describe_site(fleet.sites.tolist()[site])}, and this forecaster takes no gaps. "
                "Drop the column or start later."
            )
        return gaps.any(axis=2).sum(axis=1)
