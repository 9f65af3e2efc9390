"""WeatherToPowerForecaster."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from sktime.forecasting.base import ForecastingHorizon
from torch import nn

from ..backend.inference import forecast
from ..backend.quantiles import LEVELS
from ..backend.windows import Table, Windows
from ..checks import check_integer
from ..networks.weather_to_power import WeatherToPower
from ..saving import public
from ..timegrid import time_of_day
from .base import BackendForecaster
from .columns import (
    assign_roles,
    place,
    read_rows,
    require_forecasts,
    run_columns_for,
    run_leads,
    split_sites,
)
from .parameter_docs import with_shared_docs
from .units import learn_units, make_table, to_power

_SEGMENT = 32  # rows in a training window; the convolutions then serve any horizon
_MIN_ROWS = 4
_MAX_POINTS = 2_000_000  # leads times sites in one forecast


@public()
@with_shared_docs
class WeatherToPowerForecaster(BackendForecaster):
    """Bi-TGCN over weather forecasts alone, for any horizon and with no need for recent power.

    Every column of X is taken as a forecast, known ahead: give it no measurements. With no X it
    forecasts from the time of day. On a panel (site, time) it trains one network for all sites, each of
    which can read the others' weather; all sites share the latest cutoff.

    Parameters
    ----------
    width : int
        Channels of the convolutions.
    n_layers : int
        Bi-TGCN layers. Each reads four more steps of weather to either side.
    {training}

    Attributes
    ----------
    {fitted}

    Examples
    --------
    >>> from sktime_wind import WeatherToPowerForecaster, make_wind_farm
    >>> y, X = make_wind_farm(600)
    >>> weather = X[["nwp_speed"]]
    >>> model = WeatherToPowerForecaster(capacity=99.0, max_steps=10).fit(y[:400], X=weather[:400])
    >>> len(model.predict(fh=range(1, 201), X=weather[400:]))
    200
    """

    _tags = {
        "y_inner_mtype": ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"],
        "X_inner_mtype": ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"],
    }

    _rows_per_step = 16
    all_columns_known_ahead = True  # tells backtest to hand over X at the leads

    def __init__(
        self,
        capacity: float | str | None = None,
        width: int = 32,
        n_layers: int = 1,
        n_members: int = 2,
        max_steps: int | None = None,
        batch_size: int = 12,
        learning_rate: float = 6e-3,
        device: str = "auto",
        cuda_options: Sequence[str] = (),
        random_state: int | None = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(locals())

    def _build(self, member: int) -> nn.Module:
        return WeatherToPower(
            n_sites=len(self._sites),
            n_weather=len(self._roles["ahead"]) + len(self._roles["run_variables"]),
            width=self.width,
            n_layers=self.n_layers,
            levels=torch.tensor(LEVELS),
        )

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> None:
        self._check_settings()
        check_integer("width", self.width, 1, 1024)
        check_integer("n_layers", self.n_layers, 1, 64)
        self._roles = assign_roles(X, () if X is None else X.columns, self.capacity)
        self._sites, self._site_names = list(split_sites(y)), list(y.index.names[:-1])
        self._fit_leads = run_leads(self._roles) if self._roles["runs"] else np.arange(1, _SEGMENT + 1)
        self._check_memory(12 * self.width * len(self._sites) * int(self._fit_leads.max()), "width")
        rows = np.arange(self._rows(self._cutoff)[0] + 1)
        values = self._read_sites(y, X, rows)
        for site, own in zip(self._sites, values, strict=True):
            if (n_rows := int((~np.isnan(own[:, 0])).sum())) < _MIN_ROWS:
                where = "y" if site is None else f"site {site!r}"
                raise ValueError(
                    f"Training needs {_MIN_ROWS} rows of measured power, but {where} has {n_rows}."
                )
        self._units = [
            learn_units(own, self._roles, self.capacity, site)
            for site, own in zip(self._sites, values, strict=True)
        ]
        self._keep(*self._train(self._windows(values, rows, self._fit_leads), self._fit_leads, self._units))
        self._latest, self._latest_row = values[:, -1].copy(), int(rows[-1])

    def _update(self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True) -> None:
        if unknown := [site for site in split_sites(y) if site not in self._sites]:
            raise ValueError(
                f"y has the site {unknown[0]!r}, but fit saw {self._sites}. Fit again to add it."
            )
        given = self._rows(y.index.get_level_values(-1))
        cutoff = int(given.max())
        n_new = max(0, cutoff - max(self._latest_row, int(given.min()) - 1)) if update_params else 0
        rows = np.arange(cutoff - n_new, cutoff + 1)
        if X is None and not (n_new or self._roles["runs"]):
            self._latest_row = cutoff  # only the cutoff moves, and that needs no weather
            return
        values = self._read_sites(y, X, rows)
        if n_new:
            self._fine_tune(self._windows(values, rows, self._fit_leads), self._fit_leads, self._units, n_new)
        self._latest, self._latest_row = values[:, -1].copy(), cutoff

    def _forecast(
        self, leads: np.ndarray, X: pd.DataFrame | None, alpha: list[float] | None
    ) -> tuple[pd.Index, np.ndarray]:
        check_integer("the largest lead of fh", int(leads.max()), 1, _MAX_POINTS // len(self._sites))
        roles, times = self._roles, self._stamps_ahead(leads)
        known, runs = [*roles["ahead"], *roles["capacity"]], run_columns_for(roles, leads)
        values = np.full((len(self._sites), 1 + leads.max(), self._latest.shape[1]), np.nan)
        values[:, 0] = self._latest
        for site, own, weather in zip(self._sites, values, self._by_site(X if known else None), strict=True):
            ahead = read_rows(weather, known, self._latest_row + leads, self._origin, self._step)
            require_forecasts(ahead, known, times, site)
            require_forecasts(own[:1, place(roles, runs)], runs, self._cutoff, site)
            own[leads[:, None], place(roles, known)] = ahead
        windows = self._windows(values, self._latest_row + np.arange(values.shape[1]), leads)
        outputs = forecast(self._networks(), windows, np.zeros(1, np.int64), leads, 1 + len(LEVELS))[0]
        forecasts = []
        for own, units, output in zip(values, self._units, outputs.swapaxes(0, 1), strict=True):
            mean, quantiles = to_power(
                output, units, own[leads][:, place(roles, roles["capacity"])], self._spread, alpha
            )
            forecasts.append(mean[:, None] if quantiles is None else quantiles)
        return self._index(times), np.vstack(forecasts)

    def _index(self, times: pd.Index) -> pd.Index:
        if not self._site_names:
            return times
        sites = pd.DataFrame(self._sites if len(self._site_names) > 1 else {0: self._sites})
        levels = [sites[level].repeat(len(times)) for level in sites]
        repeated = times[np.tile(np.arange(len(times)), len(sites))]
        return pd.MultiIndex.from_arrays([*levels, repeated], names=[*self._site_names, times.name])

    def _by_site(self, frame: pd.DataFrame | None) -> list[pd.DataFrame | None]:
        """Each fitted site's rows; a site that is absent has none."""
        if frame is None:
            return [None] * len(self._sites)
        parts = split_sites(frame)
        return [parts.get(site, frame.iloc[:0]) for site in self._sites]

    def _read_sites(self, y: pd.DataFrame, X: pd.DataFrame | None, rows: np.ndarray) -> np.ndarray:
        """Power and weather [site, row, column]."""
        pairs = zip(self._by_site(y), self._by_site(X), strict=True)
        return np.stack([self._read(power, weather, rows) for power, weather in pairs])

    def _windows(self, values: np.ndarray, rows: np.ndarray, leads: np.ndarray) -> Windows:
        horizon, clock = int(leads.max()), time_of_day(rows, self._origin, self._step)
        tables = [
            make_table(*site, horizon, clock)
            for site in zip(values, [self._roles] * len(values), self._units, strict=True)
        ]
        side_by_side = Table(
            targets=np.concatenate([table.targets for table in tables], 1),
            measured=np.empty((len(rows), 0)),
            ahead=np.concatenate([table.ahead for table in tables], 1),
            runs=np.concatenate([table.runs for table in tables], 2),
            time_of_day=clock,
        )
        return Windows([side_by_side], window_length=0, horizon=horizon, day=0, device=self._device())

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Tiny settings for sktime's checks."""
        tiny = {"width": 4, "n_layers": 1, "n_members": 1, "max_steps": 1, "batch_size": 2}
        return [tiny, tiny | {"width": 3, "n_members": 2}]
