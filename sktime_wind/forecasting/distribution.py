"""All that is read from a forecast's one distribution: quantiles, scenarios, variances and sums."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from sktime.forecasting.base import ForecastingHorizon

from ..checks import check_integer
from ..data.tally import one_warning
from ..extras import import_extra
from ..model.calibration import Calibration
from ..model.forecast import Forecast
from ..model.scenarios import FEWEST_PATHS, draw_ranks
from .base import PanelForecaster, checked_leads

MAX_PATH_VALUES = 100_000_000
_OWN_PATHS, _OWN_PATH_VALUES = 1000, 20_000_000  # behind a total's quantiles, a variance and a distribution
_OWN_SEED = 0


class DistributionForecaster(PanelForecaster):
    """A forecaster whose `Forecast` has quantiles, and whose `Calibration` has past errors."""

    _tags = {"capability:pred_int": True, "capability:pred_int:insample": False}

    _calibration: Calibration

    def predict_scenarios(
        self, fh: Any = None, X: Any = None, n_scenarios: int = 500, random_state: int | None = None
    ) -> pd.DataFrame:
        """Equally likely paths of power, joint over the leads and the sites.

        At each lead they have the quantiles of `predict_quantiles`, and they go together as past errors did.
        So any sum or difference can be taken path by path.

        Parameters
        ----------
        fh, X
            As for `predict`.
        n_scenarios : int, default=500
        random_state : int, optional
            The same seed gives the same paths. By default it is the forecaster's own.

        Returns
        -------
        pd.DataFrame
            `predict`'s index, and a column for each path. If y has a column for each site, the columns
            are (site, scenario).
        """
        self.check_is_fitted()
        seed = self._seed_of_paths(n_scenarios, random_state)
        with self._snapshot() as snapshot:
            paths = snapshot._call_predictor("_scenario_frame", fh, X, n_scenarios=n_scenarios, seed=seed)
        return self._named(paths, ["scenario"])

    def predict_rolling_scenarios(
        self,
        y: pd.Series | pd.DataFrame,
        X: pd.DataFrame | None,
        cutoffs: pd.Index,
        leads: Sequence[int] | np.ndarray,
        n_scenarios: int = 500,
        random_state: int | None = None,
    ) -> Iterator[np.ndarray]:
        """For each cutoff in turn, what `update` without learning, then `predict_scenarios`, would give.

        The arguments are those of `predict_rolling`, with the cutoffs in order. Each item is
        [site, lead, scenario], with the sites sorted by name, and NaN at one that has no forecast.
        """
        self.check_is_fitted()
        seed, steps, cutoffs = (
            self._seed_of_paths(n_scenarios, random_state),
            checked_leads(leads),
            pd.Index(cutoffs),
        )
        if not cutoffs.is_monotonic_increasing:
            raise ValueError("cutoffs must be in order of time.")
        options = {"cutoffs": cutoffs, "leads": steps, "n_scenarios": n_scenarios, "seed": seed}
        if hasattr(self, "forecasters_"):
            each = self._call_each_series("_rolling_paths", pd.DataFrame(y), X, options)
            return map(np.concatenate, zip(*each, strict=True))
        return copy(self)._rolling_paths(pd.DataFrame(y), X, **options)

    # sktime's side

    def _predict_quantiles(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        forecast, leads = self._forecast_from_cutoff(fh, X, with_quantiles=True)
        paths = self._own_paths(forecast, leads) if self._layout.totals else np.empty(0)
        return self._frame(
            leads,
            forecast.quantiles(alpha)[0],
            self._get_columns("predict_quantiles", alpha=alpha),
            of_total=lambda sites: np.quantile(paths[sites].sum(0), alpha, axis=-1).T,
        )

    def _predict_var(
        self, fh: ForecastingHorizon, X: pd.DataFrame | None = None, cov: bool = False
    ) -> pd.DataFrame:
        forecast, leads = self._forecast_from_cutoff(fh, X, with_quantiles=True)
        if cov:
            check_size(len(self._history.recent.sites), len(leads), len(leads), "Ask for fewer leads.")
        paths, columns = self._own_paths(forecast, leads), self._get_columns("predict")
        paths = paths - paths.mean(-1, keepdims=True)

        def moments(own: np.ndarray) -> np.ndarray:
            return own @ own.mT / own.shape[-1] if cov else np.square(own).mean(-1, keepdims=True)

        if cov:
            stamps = self._history.recent.grid.stamps(self._history.cutoff + leads)
            columns = pd.MultiIndex.from_product([columns, stamps])
        return self._frame(
            leads, moments(paths), columns, of_total=lambda sites: moments(paths[sites].sum(0))
        )

    def predict_proba(self, fh: Any = None, X: Any = None, marginal: bool = True) -> Any:
        """The forecast as skpro's `Empirical`. Without `marginal`, its samples are whole paths."""
        self.check_is_fitted()
        try:
            empirical = import_extra("skpro.distributions", "proba").Empirical
        except ModuleNotFoundError as error:
            # This is how sktime tells its callers that a forecaster has no distribution to give.
            raise NotImplementedError(f"{error} Or use predict_quantiles or predict_scenarios.") from error
        with self._snapshot() as snapshot:
            paths = snapshot._call_predictor("_scenario_frame", fh, X, n_scenarios=_OWN_PATHS, seed=_OWN_SEED)
        columns = pd.Index(self._get_columns("predict"))
        values = paths.to_numpy().reshape(len(paths), len(columns), _OWN_PATHS)
        tables = (pd.DataFrame(table, paths.index, columns) for table in np.moveaxis(values, -1, 0))
        samples = pd.concat(tables, keys=range(_OWN_PATHS))
        return empirical(samples, time_indep=marginal, index=paths.index, columns=columns)

    # Paths

    def _named(self, table: pd.DataFrame, levels: list[str]) -> pd.DataFrame:
        """A table whose columns are y's and then these levels, less the first if y has only one."""
        table = table.rename_axis(columns=[None, *levels])
        return table if len(self._get_columns("predict")) > 1 else table.droplevel(0, axis=1)

    def _seed_of_paths(self, n_scenarios: int, random_state: int | None) -> int:
        check_integer("n_scenarios", n_scenarios, 1)
        if random_state is None:
            random_state = getattr(self, "random_state", None)
        else:
            check_integer("random_state", random_state, 0)
        return int(np.random.default_rng(random_state).integers(2**63))

    def _scenario_frame(
        self,
        fh: ForecastingHorizon,
        X: pd.DataFrame | None = None,
        *,
        n_scenarios: int,
        seed: int,
        stream: int = 0,
    ) -> pd.DataFrame:
        forecast, leads = self._forecast_from_cutoff(fh, X, with_quantiles=True)
        paths = forecast.paths(self._ranks(self._history.cutoff, leads, n_scenarios, seed, stream))
        columns = pd.MultiIndex.from_product([self._get_columns("predict"), range(n_scenarios)])
        return self._frame(leads, paths[..., :n_scenarios], columns)

    def _own_paths(self, forecast: Forecast, leads: np.ndarray) -> np.ndarray:
        """Paths that are the same at every call."""
        n_paths = min(_OWN_PATHS, _OWN_PATH_VALUES // math.prod(self._calibration.scores.shape[1:]))
        return forecast.paths(self._ranks(self._history.cutoff, leads, n_paths, _OWN_SEED))

    def _ranks(self, cutoff: int, leads: np.ndarray, n_paths: int, seed: int, stream: int = 0) -> np.ndarray:
        n_paths, remedy = max(n_paths, FEWEST_PATHS), "Ask for fewer scenarios or leads."
        check_size(len(self._history.recent.sites), int(leads.max()), n_paths, remedy)
        return draw_ranks(self._calibration, cutoff, leads, n_paths, seed, stream)

    def _rolling_paths(
        self,
        y: pd.DataFrame,
        X: pd.DataFrame | None,
        cutoffs: pd.Index,
        leads: np.ndarray,
        n_scenarios: int,
        seed: int,
        stream: int = 0,
    ) -> Iterator[np.ndarray]:
        rows, n_given = self._history.recent.grid.rows(cutoffs), 0
        nothing = np.broadcast_to(np.nan, (len(self._history.recent.sites), len(leads), n_scenarios))
        blocks = self._rolling_forecasts(y, X, rows, leads, with_quantiles=True)
        while True:
            # A warning must not be left open across a yield, when the caller's code runs.
            with one_warning():
                if (block := next(blocks, None)) is None:
                    break
            places, usable, forecast = block
            ranked_at = None
            for number, place in enumerate(places):
                yield from [nothing] * (place - n_given)
                if (n_scored := self._calibration.n_scored(rows[place])) != ranked_at:
                    ranks, ranked_at = self._ranks(rows[place], leads, n_scenarios, seed, stream), n_scored
                paths = forecast.at(number).paths(ranks)[..., :n_scenarios]
                paths[~usable[number]] = np.nan
                yield paths
                n_given = place + 1
        yield from [nothing] * (len(rows) - n_given)


def check_size(n_sites: int, n_leads: int, n_each: int, remedy: str) -> None:
    """Refuse a table with too many values."""
    if (size := n_sites * n_leads * n_each) > MAX_PATH_VALUES:
        raise ValueError(f"This would take {size:,} values, and the limit is {MAX_PATH_VALUES:,}. {remedy}")
