"""A model's forecasts from past rows, set beside what then happened."""

import numpy as np
import torch

from ..data.panel import Panel
from .calibration import Calibration, HeldOut, ProbeSchedule
from .scaling import idle_for, learned_power
from .weather import TRUSTED
from .wind_model import WindModel


def calibrated(
    model: WindModel,
    panel: Panel,
    held_out: HeldOut | None,
    unseen_from: int,
    device: torch.device,
    draws_scenarios: bool = True,
) -> Calibration:
    """A new model's calibration, with probes among its last training rows to draw scenarios from.

    Only probes from the row `unseen_from` on, whose targets the model has not learned, change its widths.
    """
    delay = model.reach(np.array([model.scope.horizon]))
    schedule = ProbeSchedule.of(model.scope, unseen_from, delay, draws_scenarios)
    since = max(panel.last_row + 1 - schedule.n_kept * schedule.stride, panel.first_row + delay)
    calibration = Calibration.learn(held_out, model.scope, schedule)
    return probed(calibration, model, panel, since, panel.last_row, device)


def probed(
    calibration: Calibration, model: WindModel, panel: Panel, first: int, last: int, device: torch.device
) -> Calibration:
    """The calibration as of the row `last`, given that the rows from `first` on are new or changed."""
    probes = calibration.schedule.due(first, last)
    calibration = calibration.before(min(first, last + 1))
    if not len(probes):
        return calibration
    leads = np.arange(1, calibration.horizon + 1)
    power = outcomes(model, panel, probes, leads)
    if not (has_outcome := ~np.isnan(power).all((1, 2))).any():
        return calibration
    forecast = model.forecast(panel, probes[has_outcome], leads, device)
    assert forecast.doubt is not None
    power = np.where(forecast.doubt > TRUSTED, np.nan, power[has_outcome])  # the standby has its own widths
    return calibration.update(probes[has_outcome], forecast, power, model.scope.has_horizon)


def outcomes(model: WindModel, panel: Panel, cutoffs: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The power that followed, as [cutoff, site, lead]. An outage is no error of a forecast, so it is NaN."""
    panel = panel.span(cutoffs[0] - model.scope.rows_in_a_day, cutoffs[-1] + leads[-1])
    power = np.where(in_an_outage(model, panel), np.nan, panel.power)
    return power[:, cutoffs[:, None] + leads - panel.first_row].swapaxes(0, 1)


def in_an_outage(model: WindModel, panel: Panel) -> np.ndarray:
    """Where a site has produced nothing for a day, as [site, time]."""
    return idle_for(learned_power(panel), model.scaling.peak, model.scope.rows_in_a_day)
