"""ZeroShotForecaster."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..checks import BOOLEAN
from ..data.panel import Panel
from ..data.roles import Roles
from ..data.sites import Capacity
from ..data.timegrid import hours_in
from ..model.devices import CPU
from ..model.members import zero_shot
from ..model.members.zero_shot import COARSEST_STEP_HOURS, FINEST_STEP_HOURS, ZeroShot, longest_lead
from ..model.probing import calibrated
from ..model.scaling import Scaling
from ..model.scope import Scope
from ..model.wind_model import WindModel
from .base import PanelForecaster
from .calibrated import CONSTRAINTS, TAGS, CalibratedModel


class ZeroShotForecaster(PanelForecaster):
    """A pretrained wind power model that comes with the package: no training, and no download.

    It reads the last eight weeks of power, or as little as there is, in any unit, at a step from 5 minutes
    to an hour, and forecasts up to 48 hours ahead. At a longer step it leans on Nielsen's reference, for up
    to 48 steps. It reads no weather. See the manual's model card.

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

    _tags = TAGS
    _constraints = {**CONSTRAINTS, "use_graph": BOOLEAN}
    _test_params = [{}, {"use_graph": False, "random_state": 0}]

    def __init__(
        self,
        capacity: Capacity = None,
        limit: str | None = None,
        use_graph: bool = True,
        random_state: int | None = None,
    ) -> None:
        self._store_parameters(locals())
        super().__init__()

    def _separates(self) -> tuple[bool, bool]:
        return False, False

    def _roles(self, columns: list[Any]) -> Roles:
        roles = Roles.assign(sorted(columns, key=str), (), self.capacity, self.limit)
        if unused := [*roles.measured, *roles.runs]:
            warnings.warn(
                f"ZeroShotForecaster reads only power, and ignores {len(unused):,} columns of X, such as "
                f"{unused[0]!r}. MSTGCNForecaster can learn from them.",
                stacklevel=6,
            )
        return replace(roles, measured=(), runs=())

    def _learn(self, panel: Panel, leads: np.ndarray | None) -> CalibratedModel:
        step_hours = _step_hours(panel)
        member = ZeroShot(zero_shot.shipped_weights(), step_hours, self.use_graph, longest_lead(step_hours))
        leads = np.array([member.max_lead]) if leads is None else leads
        member.check_leads(leads)
        scope = Scope(len(panel.sites), self._capacity(), panel.grid.step, int(leads.max()))
        model = WindModel.of(member, scope, _scaling(panel, scope.capacity), panel.grid.stamp(panel.last_row))
        # It has learned none of these rows, so their errors are honest.
        return CalibratedModel(
            model, calibrated(model, panel, None, panel.first_row + scope.rows_in_a_day, CPU)
        )


def _scaling(panel: Panel, capacity: Capacity) -> Scaling:
    """A history that is nearly all idle shows the site's size only in its few other rows."""
    scaling = Scaling.learn(panel, capacity)
    usual, highest = np.nanquantile(np.abs(panel.power), [0.98, 1], axis=1)
    is_idle = np.isinf(scaling.ceiling) & (usual < highest / 10)
    return replace(scaling, peak=np.where(is_idle, highest, scaling.peak))


def _step_hours(panel: Panel) -> float:
    hours = hours_in(panel.grid.step)
    if hours < FINEST_STEP_HOURS:
        raise ValueError(
            f"ZeroShotForecaster takes steps of 5 minutes or more, and y's is {60 * hours:g} minutes. "
            "Average it first, as sktime_wind.market.to_step(y, '5min') does."
        )
    if isinstance(panel.grid.step, int):
        warnings.warn(
            "ZeroShotForecaster takes each of y's rows for an hour. Give y a time index.", stacklevel=6
        )
    return float(np.fmin(hours, COARSEST_STEP_HOURS))
