"""What anyone could forecast a day ahead with no model: the usual power, and a power curve."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...data import tally
from ...data.panel import Panel
from ...data.quantities import quantity
from ...data.ranges import Ranges
from ...data.roles import Roles
from ...data.timegrid import TimeGrid, rows_per_day
from ...model.derivation import Derivation, at_leads, correlation_by_site, latest
from ...model.power_curves import PowerCurves
from ..backtests.inputs import align_exogenous, read_power
from ..result import BacktestResult

_FEWEST_ROWS = 100  # before the first cutoff, to learn from


def climatology(result: BacktestResult) -> BacktestResult:
    """Each site's mean at the target's time of day, over all the rows up to the cutoff."""
    y, rows = result.y.reset_index(drop=True), result._cutoff_rows()[:, None]
    times = result.y.index.get_level_values(-1)
    sites = np.arange(len(y)) // times.nunique()
    day = rows_per_day(TimeGrid.infer(result.y.index).step) or 1
    overall, by_clock = (_mean_so_far(y, keys) for keys in (sites, sites * day + np.arange(len(y)) % day))
    leads = result.forecasts.columns.to_numpy()
    last_alike = rows - (-leads % day)
    is_same_site = (last_alike >= 0) & (sites[last_alike] == sites[rows])
    usual = np.where(is_same_site, by_clock[last_alike], np.nan)
    return result._with_forecasts(np.where(np.isnan(usual), np.nan_to_num(overall[rows]), usual))


def power_curve(result: BacktestResult, X: pd.DataFrame) -> tuple[BacktestResult, pd.Series] | None:
    """Each site's binned curve of one forecast speed, from the rows before the first cutoff.

    Also gives what it last expected of each row of y. None if X has no forecast speed, or the rows are few.
    """
    declared = getattr(result.forecaster, "known_ahead_", ())
    known = [name for name in X if quantity(name).is_forecast or name in declared]
    roles = replace(Roles.assign(list(X.columns), known, None), measured=())
    with tally.collecting():  # the backtest has told of them
        y, panel = read_power(result.y)
        panel = Panel.from_frames(y.to_frame(), align_exogenous(X, panel, y)[0], roles, panel.grid)
    is_false = np.array([Ranges.learn(own, [None, *roles.columns]).impossible(own) for own in panel.values])
    is_false[..., 0] = False  # it has been screened
    panel = replace(panel, values=np.where(is_false, np.nan, panel.values))
    sites, cutoffs = np.divmod(result._cutoff_rows(), len(panel.rows))
    past = panel.span(0, cutoffs.min())
    derivation = Derivation.learn(past) if roles.n_weather and len(past.rows) >= _FEWEST_ROWS else None
    if not (derivation and (names := derivation.of_kind("speed"))):
        return None
    ahead, runs = derivation.apply(panel)
    leads, speeds = result.forecasts.columns.to_numpy(), {}
    for name in names:  # [site, time, lead], and what was last said of each row
        if name in derivation.of_ahead:
            own = ahead[..., derivation.of_ahead.index(name)]
            speeds[name] = at_leads(own, leads), own
        else:
            own = runs[..., derivation.of_runs.index(name)]
            places = np.searchsorted(roles.run_leads, leads).clip(max=own.shape[-1] - 1)
            by_lead = np.where(np.isin(leads, roles.run_leads), own[..., places], np.nan)
            speeds[name] = by_lead, latest(own, roles.run_leads)
    n_past = len(past.rows)
    by_lead, last = max(speeds.values(), key=lambda own: correlation_by_site(own[1][:, :n_past], past.power))
    curves = PowerCurves.learn(last[:, :n_past, None], np.zeros((*past.power.shape, 2)), past.power, 1)
    forecasts, expected = (
        curves.apply(own[..., None], np.zeros((*own.shape, 2)))[1] for own in (by_lead, last)
    )
    forecasts = np.where(np.isnan(own := forecasts[sites, cutoffs]), climatology(result).forecasts, own)
    return result._with_forecasts(forecasts), pd.Series(expected.ravel(), result.y.index)


def _mean_so_far(values: pd.Series, keys: np.ndarray) -> np.ndarray:
    return (values.fillna(0).groupby(keys).cumsum() / values.notna().groupby(keys).cumsum()).to_numpy()
