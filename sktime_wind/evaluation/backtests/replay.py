"""History replayed to a forecaster through sktime's public calls, never past the cutoff."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster

from ...data.coarse_weather import fill_between
from ...data.frames import describe_stamp, naming_site
from ...data.names import as_known
from ...data.panel import Panel
from ...data.run_columns import parse_run_column, run_column
from ...data.sites import SiteChange
from ...data.tally import Tally, subject_of
from ...data.weather_gaps import faults_of_runs
from ...sktime_patches import in_a_loop
from ..indexes import forward_fill, is_at, name_sites, split_by_site
from . import parts
from .chains import Chain
from .inputs import power_name, to_series


@dataclass(frozen=True, eq=False)
class Replay:
    """Hands a forecaster what it could have had at a cutoff, which is a row of the panel.

    Forecasts are [cutoff, site, lead, output], where the outputs are the mean and then each quantile.
    """

    panel: Panel
    given_y: pd.Series | pd.DataFrame  # only for its layout and its labels, which the forecaster expects
    X: pd.DataFrame | None
    takes_gaps: bool
    leads: np.ndarray
    alpha: list[float]
    known_ahead: Sequence[Hashable] = ()  # the columns of X that may be read after a cutoff

    def fit(self, template: BaseForecaster, cutoff: int) -> BaseForecaster:
        """A clone fitted on all the sites at once, each from its first row up to the cutoff."""
        y, X = self._shown_rows(0, cutoff)
        is_usable = y.index.isin(self.given_y.index) if self.takes_gaps else _is_complete(y, X)
        has_begun = np.logical_or.accumulate(split_by_site(is_usable, y.index), axis=1).ravel()
        if X is not None and (not self.takes_gaps or template.get_tag("X-y-must-have-same-index")):
            X = X[has_begun]
        return template.clone().fit(y[has_begun], X=X, fh=self.leads.tolist())

    def batch(self, chain: Chain, cutoffs: np.ndarray) -> np.ndarray:
        """Forecasts by `predict_rolling`, which must itself read nothing after each cutoff."""
        mean, quantiles = chain.predict_rolling(*self._batch_arguments(chain, cutoffs), self.alpha or None)
        mean, quantiles = (self._by_our_sites(chain, values, axis=1) for values in (mean, quantiles))
        shape = len(cutoffs), len(self.panel.sites), len(self.leads)
        if mean.size != np.prod(shape):
            raise ValueError(
                f"{type(chain.forecaster).__name__}.predict_rolling gave the shape {mean.shape}, where "
                f"{shape} would be [cutoff, site, lead]. Fit it on the sites of y: "
                f"{name_sites(self.panel.sites)}."
            )
        outputs = [values.reshape(*shape, -1) for values in (mean, quantiles) if values is not None]
        forecasts = np.concatenate(outputs, axis=-1)
        if chain.steps:  # one of them may have filled in a missing weather forecast
            forecasts[~self._can_forecast(chain.forecaster, cutoffs)] = np.nan
        return forecasts

    def scenarios(self, chain: Chain, cutoffs: np.ndarray, n_scenarios: int) -> Iterator[np.ndarray]:
        """Each cutoff's paths [site, lead, scenario] in turn, from the rows that `batch` reads."""
        arguments = self._batch_arguments(chain, cutoffs)
        drawn = chain.forecaster.predict_rolling_scenarios(*arguments, n_scenarios)
        return (self._by_our_sites(chain, paths, axis=0) for paths in drawn)

    def loop(self, fitted: BaseForecaster, cutoffs: np.ndarray) -> np.ndarray:
        """Forecasts by `update` and `predict`, on a copy. They are NaN where it needs missing weather."""
        has_weather = self.has_weather(fitted, cutoffs)
        can_forecast = self._can_forecast(fitted, cutoffs)
        forecasts = np.full((*has_weather.shape, len(self.leads), 1 + len(self.alpha)), np.nan)
        forecaster, seen = parts.independent_copy(fitted), self.cutoff_row(fitted)
        n_ahead = int(self.leads[-1])
        if own := parts.own_forecaster(fitted):  # only these read X past the last lead
            n_ahead = max(n_ahead, own.rows_read_ahead(self.leads))
        for i in np.flatnonzero(can_forecast.any(axis=1)):
            cutoff = cutoffs[i]
            try:
                if cutoff > seen:
                    with in_a_loop():
                        forecaster.update(*self._shown_rows(seen + 1, cutoff), update_params=False)
                    seen = cutoff
                X = self._future_X(cutoff, n_ahead, can_forecast[i])
                forecasts[i] = self._predict(forecaster, self.panel, cutoff, X, has_weather[i])
            except Exception as error:
                stamp = self.panel.grid.stamp(cutoff)
                error.add_note(f"The backtest of {type(fitted).__name__} was at {stamp}.")
                raise
        forecasts[~can_forecast] = np.nan
        return forecasts

    def stale_part(self, fitted: BaseForecaster, cutoffs: np.ndarray) -> Any:
        """The part, if any, that would not follow `update` over these cutoffs."""
        later = cutoffs[(cutoffs > self.cutoff_row(fitted)) & self._can_forecast(fitted, cutoffs).any(axis=1)]
        if len(later) == 0:
            return None
        if (part := parts.part_without_update(fitted)) is not None:
            return part
        if parts.declares_update(fitted):
            return None
        past = self.panel.values[:, : later[0] + 1]
        low, high = (extreme.reduce(past, axis=1, keepdims=True) for extreme in (np.fmin, np.fmax))
        # Having an `_update` proves nothing: see whether a calm and a gale leave the same forecast.
        forecasts = []
        for level in (low, np.where(high > low, high, low + 1)):
            steady = replace(self.panel, values=np.broadcast_to(level, self.panel.values.shape))
            forecasts.append(replace(self, panel=steady, alpha=[]).loop(fitted, later[-1:]))
        calm, gale = forecasts
        return fitted if np.isfinite(calm).any() and np.array_equal(calm, gale, equal_nan=True) else None

    def cutoff_row(self, fitted: BaseForecaster) -> int:
        """The last row that a fitted forecaster has been given."""
        return self.panel.grid.row(fitted.cutoff[0])

    @cached_property
    def _y(self) -> pd.Series | pd.DataFrame:
        """The panel's power, laid out as the user's y was."""
        panel, name = self.panel, power_name(self.given_y)
        if not panel.is_fleet:
            return to_series(panel, self.given_y)
        if self.given_y.index.nlevels == 1:
            return pd.DataFrame(panel.power.T, panel.times.rename(panel.index_names[-1]), list(panel.sites))
        return pd.DataFrame(panel.power.ravel(), panel.index(panel.rows), ["power" if name is None else name])

    @cached_property
    def _filled(self) -> tuple[Any, Any]:
        """y and X, with the last value carried into each gap."""
        return forward_fill(self._y), None if self.X is None else forward_fill(self.X)

    def _rows(self, frame: Any, first: int, last: float = np.inf) -> Any:
        """Some rows of y or X. A copy, since a view would keep the later rows within reach."""
        if frame is None:
            return None
        n_sites = len(self.panel.sites) if frame.index.nlevels > 1 else 1
        n_rows = len(frame) // n_sites
        rows = np.arange(first, min(last + 1, n_rows), dtype=int)
        part = frame.take((n_rows * np.arange(n_sites)[:, None] + rows).ravel())
        return part.set_axis(self.panel.index(rows)) if frame.index.nlevels > 1 else part.copy()

    def _shown_rows(self, first: int, last: int) -> tuple[Any, Any]:
        y, X = (self._y, self.X) if self.takes_gaps else self._filled
        return self._rows(y, first, last), self._rows(X, first, last)

    def _batch_arguments(self, chain: Chain, cutoffs: np.ndarray) -> tuple[Any, Any, pd.Index, np.ndarray]:
        # As in a loop, the steps are given only the rows that they have not seen.
        first = self.cutoff_row(chain.forecaster) + 1 if chain.steps else 0
        y, X = chain.transform(self._rows(self._y, first), self._rows(self.X, first))
        return y, X, self.panel.times[cutoffs], self.leads

    def _future_X(self, cutoff: int, n_ahead: int, has_weather: np.ndarray) -> pd.DataFrame | None:
        """X over the horizon, with each measured column held at its last value."""
        if self.X is None:
            return None
        future = self._rows(self.X if self.takes_gaps else self._filled[1], cutoff + 1, cutoff + n_ahead)
        latest = self._rows(self._filled[1], cutoff, cutoff)
        sites = np.arange(len(latest)).repeat(len(future) // len(latest))
        held = latest.take(sites).set_axis(future.index)
        for name in self.known_ahead:
            # One site's gap must not stop the others' forecasts. Its own is thrown away.
            is_missing = future[name].isna().to_numpy() & ~has_weather[sites]
            held[name] = future[name].mask(is_missing, held[name]) if is_missing.any() else future[name]
        return held

    def without(self, found: Tally) -> "Replay":
        """With gaps in X where the forecaster has set values aside."""
        faults = [fault for fault in found if fault.problem.sets_aside and fault.subject != "y"]
        if self.X is None or not faults:
            return self
        subjects = np.array(list(map(subject_of, self.X.columns)))
        times = self.X.index.get_level_values(-1)
        is_false = np.zeros(self.X.shape, bool)
        for fault in faults:
            is_here = is_at(self.X.index, [fault.site]) if self.X.index.nlevels > 1 else True
            is_false[np.ix_(times.isin(found[fault].index) & is_here, subjects == fault.subject)] = True
        return replace(self, X=self.X.mask(is_false))

    def _by_our_sites(self, chain: Chain, values: Any, axis: int) -> Any:
        """Forecasts for the panel's sites, with NaN at any that the forecaster has left out."""
        theirs = getattr(chain.forecaster, "sites_", None)
        if values is None or theirs in (None, [None]) or not self.panel.is_fleet:
            return values
        places = pd.Index(theirs).get_indexer(pd.Index(as_known(self.panel.sites, theirs)))
        return SiteChange(places).apply(values, np.nan, axis)

    def _can_forecast(self, fitted: BaseForecaster, cutoffs: np.ndarray) -> np.ndarray:
        return self.has_weather(fitted, cutoffs) | (self.takes_gaps and parts.does_without_weather(fitted))

    def has_weather(self, fitted: BaseForecaster, cutoffs: np.ndarray) -> np.ndarray:
        """Whether all that must be known ahead is there, as [cutoff, site]."""
        has_weather = np.ones((len(cutoffs), len(self.panel.sites)), bool)
        if (X := self.X) is None:
            return has_weather
        if needed := parts.needed_columns(fitted, self.known_ahead):
            has_known = _has_values(fitted, X[needed])
            has_weather &= has_known[:, cutoffs[:, None] + self.leads].all(-1).T
        runs = {name: run[0] for name in X if (run := parse_run_column(name)) and run[1] in self.leads}
        if not runs:
            return has_weather
        if parts.does_without_weather(fitted):
            by_variable = [[run_column(name, lead) for lead in self.leads] for name in set(runs.values())]
            gaps = [split_by_site(X.reindex(columns=own).isna(), X.index)[:, cutoffs] for own in by_variable]
            return has_weather & ~faults_of_runs(np.array(gaps)).any((0, 3)).T
        has_runs = split_by_site(X[list(runs)].notna().all(axis=1), X.index)
        return has_weather & has_runs[:, cutoffs].T

    def _predict(
        self, forecaster: BaseForecaster, panel: Panel, cutoff: int, X: Any, has_weather: np.ndarray
    ) -> np.ndarray:
        """The forecast [site, lead, output] of the panel's sites; NaN where the forecaster declines."""
        fh = self.leads.tolist()
        try:
            outputs = [forecaster.predict(fh, X)]
        except ValueError:
            forecasts = np.full((len(panel.sites), len(fh), 1 + len(self.alpha)), np.nan)
            if panel.is_fleet and (members := parts.forecasters_by_site(forecaster, panel.sites)):
                # Ask each site's own forecaster, so that one which declines does not silence the others.
                for i in np.flatnonzero(has_weather).tolist():
                    site = panel.of_site(i)
                    own = X if X is None or X.index.nlevels == 1 else X.loc[panel.sites[i]]
                    with naming_site(panel.sites[i]):
                        forecasts[i] = self._predict(members[i], site, cutoff, own, has_weather[[i]])
                return forecasts
            # Deep in an outage of a meter, or of one site's weather, a forecaster may rightly decline.
            if self.takes_gaps and (np.isnan(panel.power[:, cutoff]) | ~has_weather).any():
                return forecasts
            raise
        if self.alpha:
            outputs.append(forecaster.predict_quantiles(fh, X, self.alpha))
        return np.dstack([_to_array(output, panel, cutoff + self.leads) for output in outputs])


def _has_values(fitted: BaseForecaster, X: pd.DataFrame) -> np.ndarray:
    """Where every column has a value, or the forecaster can interpolate one, as [site, time]."""
    own = parts.own_forecaster(fitted)
    for name, step in own._weather_steps().items() if own else ():
        if name in X.columns:
            X = X.copy()
            X[name] = fill_between(split_by_site(X[name], X.index).astype(float), name, step).ravel()
    return split_by_site(X.notna().all(axis=1), X.index)


def _to_array(forecast: pd.Series | pd.DataFrame, panel: Panel, rows: np.ndarray) -> np.ndarray:
    """What `predict` or `predict_quantiles` returned for these rows, as [site, lead, column]."""
    if forecast.index.nlevels == 1 and len(panel.sites) > 1:
        forecast = pd.concat({site: forecast[site] for site in panel.sites if site in forecast})
    # By name, since a reconciler adds totals and may reorder the sites.
    labels = panel.index(rows) if forecast.index.nlevels > 1 else panel.grid.stamps(rows)
    positions = forecast.index.get_indexer(labels)
    is_absent = positions.reshape(len(panel.sites), -1) < 0
    if is_absent.all() or (is_absent.any(1) != is_absent.all(1)).any():  # a whole site may have been left out
        raise ValueError(
            f"The forecast has no row for {describe_stamp(labels[positions.argmin()])}. It is stamped "
            f"{describe_stamp(forecast.index[0])} to {describe_stamp(forecast.index[-1])}."
        )
    values = forecast.to_numpy(float)[positions].reshape(len(panel.sites), len(rows), -1)
    return np.where(is_absent[..., None], np.nan, values)


def _is_complete(y: pd.Series | pd.DataFrame, X: pd.DataFrame | None) -> np.ndarray:
    """Which of these filled rows have every column. Refuses a column that never began."""
    gaps = pd.DataFrame(y).isna().to_numpy().any(axis=1, keepdims=True)
    names = ["y"]
    if X is not None:
        gaps, names = np.hstack([gaps, X.isna().to_numpy(bool)]), ["y", *X.columns]
    if (at_cutoff := split_by_site(gaps, y.index)[:, -1]).any():
        site, column = np.argwhere(at_cutoff)[0]
        cutoff = y.index[(site + 1) * len(y) // len(at_cutoff) - 1]
        raise ValueError(
            f"{names[column]!r} has no value up to {describe_stamp(cutoff)}, and this forecaster takes no "
            "gaps. Drop the column or start later."
        )
    return ~gaps.any(axis=1)
