"""ZeroShotForecaster."""

import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..checks import BOOLEAN
from ..data.frames import describe_site
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.sites import Capacity
from ..data.timegrid import hours_in
from ..model.calibration import Calibration
from ..model.configuration import Configuration
from ..model.probing import scheduled
from ..model.scaling import Scaling
from ..model.wind_model import WindModel
from ..model.zero_shot import COARSEST_STEP_HOURS, FINEST_STEP_HOURS, ZeroShotMember, ZeroShotModel
from ..networks.zero_shot import LONGEST_HOURS
from ..saving.files import load_model
from .with_model import ModelForecaster


@cache
def shipped_model() -> ZeroShotModel:
    """The weights that come with the package."""
    return load_model(Path(__file__).with_name("zero_shot.model"))


class ZeroShotForecaster(ModelForecaster):
    """A pretrained wind power model that comes with the package: no training, and no download.

    It reads the last eight weeks of power, or as little as there is, in any unit, at a step from 5 minutes
    to an hour, and forecasts up to 48 hours ahead. It reads no weather. See the manual's model card.

    Parameters
    ----------
    capacity : float, mapping or str, optional
        The largest possible power, in y's unit, for all sites or by site; or the column of X that holds the
        available capacity, known ahead. It matters most when the history is too short to show the peak.
    limit : str, optional
        The column of X that holds a setpoint, known ahead, with NaN where there is none.
    use_graph : bool, default=True
        Whether each site of a fleet reads the mean load of the others.
    random_state : int, optional
        The default seed of `predict_scenarios`. Nothing else is random.

    Attributes
    ----------
    trained_until_ : time stamp
        The last stamp of `fit`, whose rows set the bounds and the quantiles' widths.

    Examples
    --------
    >>> from sktime_wind import ZeroShotForecaster, make_wind_farm
    >>> y, _ = make_wind_farm(500)
    >>> len(ZeroShotForecaster().fit(y, fh=96).predict())
    96
    """

    _constraints = {**ModelForecaster._constraints, "use_graph": BOOLEAN}

    def __init__(
        self,
        capacity: Capacity = None,
        limit: str | None = None,
        use_graph: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.capacity = capacity
        self.limit = limit
        self.use_graph = use_graph
        self.random_state = random_state
        super().__init__()

    def _roles_of(self, X: Any) -> Roles:
        roles = self._assign_roles([] if X is None else list(X.columns))
        if unused := [*roles.measured, *roles.runs]:
            warnings.warn(
                f"ZeroShotForecaster reads only power, and ignores {len(unused):,} columns of X, such as "
                f"{unused[0]!r}. MSTGCNForecaster can learn from them.",
                stacklevel=6,
            )
        return replace(roles, measured=(), runs=())

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> None:
        if not panel.n_measured.all():
            raise ValueError(
                f"y has no observed value{describe_site(panel.sites[panel.n_measured.argmin()])}."
            )
        step_hours = _step_hours(panel)
        leads = np.arange(1, _longest_lead(step_hours) + 1) if leads is None else leads
        _check_leads(leads, step_hours)
        configuration = Configuration(
            architecture="zero_shot",
            settings={},
            head="wind",
            n_members=0,
            roles=panel.roles,
            capacity=self._own_capacity(),
            n_sites=len(panel.sites),
            step=panel.grid.step,
            window_length=1,
            horizon=int(leads.max()),
            leads=tuple(leads.tolist()),
        )
        member = ZeroShotMember.of(shipped_model(), step_hours, configuration.horizon, self.use_graph)
        scaling, last_stamp = Scaling.learn(panel, configuration.capacity), panel.grid.stamp(panel.last_row)
        self._model = WindModel(configuration, scaling, np.zeros(0), (), 0, last_stamp, zero_shot=member)
        blank = Calibration.fixed(1.0, configuration.n_sites, configuration.horizon)
        self._calibration = scheduled(blank, self._model, panel, self._compute())

    def _takes_new_sites(self) -> bool:
        return len(self._history.recent.index_names) > 1

    def rows_read_ahead(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff are read for these leads. Refuses leads that cannot be served."""
        assert self._model.zero_shot is not None
        _check_leads(leads, self._model.zero_shot.step_hours)
        return self._model.reach(leads)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Settings for sktime's checks."""
        return [{}, {"use_graph": False, "random_state": 0}]


def _step_hours(panel: Panel) -> float:
    hours = hours_in(panel.grid.step)
    if hours < FINEST_STEP_HOURS:
        raise ValueError(
            f"ZeroShotForecaster takes steps from 5 minutes to an hour, and y's is {60 * hours:g} minutes. "
            "Average it first, as sktime_wind.market.to_step(y, '5min') does."
        )
    if not hours <= COARSEST_STEP_HOURS:
        warnings.warn(
            "ZeroShotForecaster knows steps from 5 minutes to an hour, and takes each of y's rows for an "
            "hour. Give y a time index with such a step, or train an MSTGCNForecaster.",
            stacklevel=6,
        )
        return COARSEST_STEP_HOURS
    return hours


def _longest_lead(step_hours: float) -> int:
    return round(LONGEST_HOURS / step_hours)


def _check_leads(leads: np.ndarray, step_hours: float) -> None:
    if leads.max() > (longest := _longest_lead(step_hours)):
        raise ValueError(
            f"fh asks for lead {leads.max()}, and ZeroShotForecaster forecasts {longest} steps, which is "
            "48 hours. Further ahead only a weather forecast helps: see WeatherToPowerForecaster."
        )
