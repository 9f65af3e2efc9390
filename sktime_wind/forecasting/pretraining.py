"""One network learned from a fleet, as the start for a farm with a short history."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from ..checks import check_horizon_size
from ..data.frames import naming_site, split_sites
from ..data.history import History
from ..data.panel import Panel
from ..data.screen import Screen
from ..data.timegrid import TimeGrid, rows_per_day
from ..data.winds import check_wind_units, windiest
from ..model.configuration import Configuration
from ..model.wind_model import WindModel
from ..sktime_patches import ANY_FRAME
from ..training.train import pretrain
from .neural import NeuralForecaster

_FEWEST_ROWS = 4
_FREE_SETTINGS = ("dropout",)  # no weight depends on these


class PretrainableForecaster(NeuralForecaster):
    """Farms share one scaling, with power as a share of each farm's capacity or peak."""

    _tags = {"capability:pretrain": True}

    pretrained_: WindModel

    def pretrain(self, y: Any, X: Any = None, fh: Any = None) -> Self:
        """Learn from a panel of farms, for the leads `fh`. Each later `fit` starts from what was learned."""
        check_horizon_size(fh)
        with self._next_state() as draft:
            # sktime lets y be a panel here, but would refuse an X that is one.
            draft.set_tags(X_inner_mtype=ANY_FRAME)
            BaseForecaster.pretrain(draft, y, X, fh)
            draft.set_tags(X_inner_mtype=self.get_tag("X_inner_mtype"))
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters, keeping pretrained weights; one that they depend on cannot be changed."""
        if (pretrained := self._start()) is None:
            return super().set_params(**params)
        for name in ("window_length", "recipe", *self._settings):
            changed = name in params and not np.array_equal(params[name], getattr(self, name))
            if changed and name not in _FREE_SETTINGS:
                raise ValueError(
                    f"{name}={params[name]!r} does not fit the weights pretrained with "
                    f"{name}={getattr(self, name)!r}. Set it before pretrain."
                )
        try:
            return super().set_params(**params)
        finally:
            self._keep_pretrained("pretrained_", pretrained)

    def _start(self) -> WindModel | None:
        return getattr(self, "pretrained_", None)

    def _pretrain(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, fh: ForecastingHorizon | None = None
    ) -> Self:
        self._check_parameters()
        if fh is not None and not (fh.is_relative and fh.to_pandas().dtype.kind == "i" and min(fh) > 0):
            raise ValueError(
                "pretrain takes fh as leads, such as range(1, 25), since its series share no cutoff."
            )
        farms, screens = zip(*self._each_farm(y, X), strict=True)
        longest = int(np.argmax([farm.n_measured[0] for farm in farms]))
        configuration = self._configure(farms[longest], None if fh is None else fh.to_numpy())
        for farm, screen in zip(farms, screens, strict=True):
            self._check_fleets_units(farm, screen)
        start = self._start()
        model = pretrain(farms, configuration, self._recipe(), start, **self._run_options())
        self.pretrained_ = replace(
            model, winds=start.winds if start else windiest([screen.winds[0] for screen in screens])
        )
        return self

    def _each_farm(self, y: pd.DataFrame, X: pd.DataFrame | None) -> Iterator[tuple[Panel, Screen]]:
        """A screened panel for each site and column of y, since farms need not share their dates."""
        roles = self._roles_of(X)
        power, weather = split_sites(y), {} if X is None else split_sites(X)
        step = TimeGrid.infer(max(power.values(), key=len).index).step
        for site, frame in power.items():
            if X is not None and site not in weather:
                raise ValueError(f"X has no rows for site {site!r}, which y has.")
            grid = TimeGrid(frame.index.min(), step)
            for column in range(frame.shape[1]):
                with naming_site(site):
                    panel = Panel.from_frames(frame.iloc[:, [column]], weather.get(site), roles, grid)
                history, screened = History.begin(replace(panel, sites=(site,)), self._rated_power())
                yield screened, history.screen

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> None:
        self._check_fleets_units(panel, self._history.screen)
        super()._learn(panel, leads)

    def _check_fleets_units(self, panel: Panel, screen: Screen) -> None:
        """A farm's weather is scaled as the fleet's was, so it must be in the fleet's units."""
        if (start := self._start()) is not None:
            winds = tuple(wind for wind in start.winds if wind.column in panel.roles.columns)
            is_new = np.ones(panel.values.shape[1:], bool)
            for site in range(len(panel.sites)):
                check_wind_units(winds, panel, site, screen.share(panel, site), is_new, since="pretrain")

    def _configure(self, panel: Panel, leads: np.ndarray | None) -> Configuration:
        """Take the pretrained window and horizon, if the columns, step and leads suit them."""
        if (start := self._start()) is None:
            return super()._configure(panel, leads)
        pretrained, roles = start.configuration, panel.roles
        fleet = pretrained.roles
        if (roles.measured, roles.ahead, roles.runs) != (fleet.measured, fleet.ahead, fleet.runs):
            raise ValueError(
                f"The weights were pretrained on the columns {list(fleet.columns)} with known_future "
                f"{list(fleet.ahead)}, but these are {list(roles.columns)} with {list(roles.ahead)}."
            )
        if rows_per_day(panel.grid.step) != pretrained.rows_per_day:
            raise ValueError(
                f"The weights were pretrained at a step of {pretrained.step}, but y has a step of "
                f"{panel.grid.step}. Resample one to the other."
            )
        if leads is None:
            leads = roles.run_leads if roles.runs else np.arange(1, pretrained.horizon + 1)
            leads = leads[leads <= pretrained.horizon]
        if leads.max() > pretrained.horizon:
            raise ValueError(
                f"fh asks for lead {leads.max()}, but the weights were pretrained for leads up to "
                f"{pretrained.horizon}. Pass the longest horizon that you need as fh to pretrain."
            )
        if (n_rows := panel.n_measured.max()) < _FEWEST_ROWS:
            raise ValueError(
                f"A pretrained forecaster needs {_FEWEST_ROWS} rows of measured power, but y has {n_rows}."
            )
        return self._configuration(panel, pretrained.window_length, pretrained.horizon, leads)
