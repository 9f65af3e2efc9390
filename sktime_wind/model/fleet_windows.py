"""The windows of a fleet: each site's own, with its neighbours' at the same cutoff."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..networks.inputs import FleetInputs, Inputs
from ..networks.sites import NEIGHBOUR_ROWS
from .architectures import architecture_of
from .configuration import Configuration
from .fleet import Fleet
from .leads import knot_shares
from .windows import InputTable, Windows, gather_rows


class FleetWindows(Windows):
    """Each site is a table, and all span the same rows, so a neighbour's origin is a fixed shift away."""

    def __init__(
        self,
        configuration: Configuration,
        tables: Sequence[InputTable],
        device: torch.device,
        fleet: Fleet,
        first: int,
    ) -> None:
        architecture = architecture_of(configuration)
        window_length, day = configuration.window_length, configuration.rows_per_day
        decomposition = architecture.decomposition()
        super().__init__(tables, window_length, day, device, decomposition, first, configuration.constants)
        self.stride, self.influence = len(self.values) // len(tables), fleet.influence
        sites = np.arange(len(tables))[:, None]
        nodes = np.hstack([sites, fleet.neighbours]) if architecture.reads_neighbours() else sites
        self.shifts = torch.from_numpy((nodes - sites) * self.stride).to(self.device)
        is_heard = (nodes != sites) | (np.arange(nodes.shape[1]) == 0)
        self.is_heard = torch.tensor(is_heard[..., None], dtype=torch.float32, device=self.device)
        self.n_recent = min(window_length, NEIGHBOUR_ROWS)
        self.recent = self.values.unfold(0, self.n_recent, 1).mT  # [first row, time, variable], a view
        self.previous_run = max(day // 2, 1)  # weather services issue a run at least twice a day
        blank_rows = self.starts[0] + self.n_dropped, self.horizon
        angle = 2 * np.pi * np.pad(tables[0].time_of_year[self.n_dropped :], blank_rows)
        season = np.nan_to_num(np.stack([np.sin(angle), np.cos(angle)], 1)) * fleet.has_seasons
        self.season = torch.from_numpy(season.astype(np.float32)).to(self.device)
        self.regression, self.is_cross_fitted = fleet.regression, False
        shares = knot_shares(np.arange(1, self.horizon + 1), self.horizon)
        self.between_knots = torch.tensor(shares, dtype=torch.float32, device=self.device)
        self.ridge_forecast = self.values.new_zeros(len(self.values), len(shares))
        self.power = np.array([table.measured[:, 0] for table in tables])

    def prepare(self, origins: Tensor) -> None:
        """Decompose the windows that these origins need, and apply the regression at their times."""
        super().prepare(origins)
        if self.regression and not self.is_cross_fitted and len(origins):
            times = (origins % self.stride).unique().cpu().numpy() - self.starts[0]
            self._hold(self.regression.forecast(self.power, times), times)

    def use_cross_fit(self, ridge_forecast: np.ndarray) -> None:
        """For the regression's own training rows, take what `Regression.learn` gave."""
        self.is_cross_fitted = True
        self._hold(ridge_forecast, np.arange(ridge_forecast.shape[1]))

    def _hold(self, ridge_forecast: np.ndarray, times: np.ndarray) -> None:
        by_site = self.ridge_forecast.unflatten(0, (-1, self.stride))
        by_site[:, torch.from_numpy(times + self.starts[0])] = torch.from_numpy(ridge_forecast).to(
            self.device
        )

    def sites_of(self, origins: Tensor) -> Tensor:
        """The place of each origin's site."""
        return origins // self.stride

    def inputs(self, origins: Tensor, leads: Tensor, shown: Tensor | None = None) -> Inputs:
        """What is known at each origin, at the site and at its neighbours."""
        inputs, sites = super().inputs(origins, leads, shown), self.sites_of(origins)
        nodes = origins[:, None] + self.shifts.index_select(0, sites)
        weather = self._weather_of(nodes) if self.has_weather else inputs.level[:, :0]
        at_knots = self.ridge_forecast.index_select(0, origins)
        ones = inputs.level.new_ones(len(origins), 1, 1)
        fleet = FleetInputs(
            sites=sites,
            past=gather_rows(self.recent, nodes + 1 - self.n_recent),
            observed=gather_rows(self.observed, nodes) * self.is_heard.index_select(0, sites),
            level=gather_rows(self.means[:, -1], nodes),
            ridge_forecast=(at_knots @ self.between_knots.index_select(1, leads))[..., None],
            weather=weather,
            season=self.season[origins % self.stride, None],
            earlier_runs=self._earlier_runs(inputs, origins),
            identity_shown=ones,
            influence=self.influence * ones,
        )
        return inputs._replace(fleet=fleet)

    def _weather_of(self, nodes: Tensor) -> Tensor:
        """The forecasts [batch, horizon, node, variable]. The site's own stand in for a neighbour's gaps."""
        is_complete = self.is_complete[nodes][..., 0].mT
        sources, steps = torch.where(is_complete, nodes[:, None], nodes[:, None, :1]), self.steps[:, None]
        weather = gather_rows(self.ahead[:, 0], sources + 1 + steps)
        if self.runs.shape[-1]:
            of_runs = gather_rows(self.runs.flatten(0, 2), sources * self.horizon + steps)
            weather = torch.cat([weather, of_runs], -1)
        return weather.nan_to_num_()

    def _earlier_runs(self, inputs: Inputs, origins: Tensor) -> Tensor:
        """How the previous run differed at each lead, and what was last forecast for the cutoff itself."""
        leads, n_runs = inputs.leads, self.runs.shape[-1]
        if not n_runs:
            return inputs.clock[..., :0]
        later = leads + self.previous_run
        previous = self.runs[origins - self.previous_run, :, 0].index_select(
            1, later.clamp(max=self.horizon - 1)
        )
        revision = previous - inputs.weather[:, :, 0, -n_runs:].index_select(1, leads)
        is_known = (later < self.horizon)[:, None] & (inputs.available.index_select(1, leads) > 0)
        of_cutoff = self.runs[origins - 1, :1, 0].expand(-1, len(leads), -1)
        return torch.cat([revision.where(is_known, 0), of_cutoff], -1).nan_to_num()
