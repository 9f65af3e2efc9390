"""The trained networks' forecast of the validation rows, from which the blend and the widths are learned."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from torch import nn

from ..model.calibration import HeldOut
from ..model.forecast import Forecast
from .split import Samples
from .task import Task


class Validation(NamedTuple):
    """The forecast is standardised, as [origin, site, lead].

    In a model with a past each origin is of one site, and the second axis has length 1.
    """

    forecast: Forecast
    truth: np.ndarray
    tables: np.ndarray  # [origin]
    times: np.ndarray  # [origin]: places in the table
    leads: np.ndarray
    n_independent: float

    @classmethod
    def of(cls, networks: Sequence[nn.Module], task: Task, rows: Samples) -> Self | None:
        """None if there are no such rows."""
        if not len(rows.origins):
            return None
        windows, origins = task.windows, rows.origins.cpu().numpy()
        outputs, truth, leads = task.held_out(networks, rows)
        censoring = windows.censoring_at(rows.origins, leads)
        limit = None if censoring is None else censoring.mT.cpu().numpy()[..., None]
        tables = np.searchsorted(windows.starts, origins, side="right") - 1
        n_targets = int((~rows.targets.isnan()).sum())
        return cls(
            forecast=Forecast(
                outputs.transpose(1, 2).double().cpu().numpy(), task.bounds_at(rows.origins), limit=limit
            ),
            truth=truth.mT.double().cpu().numpy(),
            tables=tables,
            times=origins - windows.starts[tables],
            leads=1 + leads.cpu().numpy(),
            n_independent=n_targets / max(windows.horizon, task.recipe.rows_per_independent_error),
        )

    def held_out(self) -> HeldOut:
        """What calibration learns from."""
        stretch = self.forecast.stretch_to_cover(self.truth)
        origin, site, lead = np.nonzero(~np.isnan(stretch))
        return HeldOut(
            stretch[origin, site, lead], site + self.tables[origin], self.leads[lead], self.n_independent
        )
