"""Series held once on the device, from which batches of windows are gathered."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data.curtailment import censoring, likely_power
from ..data.panel import Panel
from ..networks.constants import DEFAULTS, Constants
from ..networks.inputs import Inputs
from .context import fade_gaps, long_context
from .modes import Decomposition
from .scaling import Scaling, learned_power

MODE_BUDGET = 128 * 2**20  # bytes
_CACHED_VALUES = 50_000


class InputTable(NamedTuple):
    """A panel as networks read it: standardised, with NaN in the gaps."""

    targets: np.ndarray  # [row, site]
    measured: np.ndarray  # [row, variable], power first, of the one site that a model with a past reads
    ahead: np.ndarray  # [row, site, variable]: weather forecasts by the time they are for
    runs: np.ndarray  # [row, lead, site, variable]: weather forecasts by the time they were known
    time_of_day: np.ndarray  # [row], as a share of the day; NaN without a clock
    time_of_year: np.ndarray = np.empty(0)  # only a fleet reads it
    censoring: np.ndarray = np.empty(0)  # like targets, given a limit column: the level that hides power

    @property
    def power(self) -> np.ndarray:
        """The one site's power as a network reads it, at the rows that are targets."""
        return np.where(np.isnan(self.targets[:, 0]), np.nan, self.measured[:, 0])


def make_tables(
    panel: Panel, scaling: Scaling, horizon: int, by_site: bool, runs_from: int = 0
) -> list[InputTable]:
    """Standardise a panel, with its weather runs up to `horizon`, as one table or one for each site.

    The runs before the place `runs_from` will not be read.
    """
    power, first_ahead, first_run = learned_power(panel), 1 + len(panel.roles.measured), panel.roles.n_series
    readings = np.concatenate([power[..., None], panel.values[..., 1:first_ahead]], -1)
    measured = scaling.standardise(readings, slice(first_ahead))
    targets = measured[..., 0].copy()
    levels = np.empty((len(power), 0))
    if panel.roles.limit:
        levels = censoring(power, learned_power(panel, panel.roles.limit), scaling.peak)
        power = likely_power(power, levels, scaling.peak)
        measured[..., :1] = scaling.standardise(power[..., None], slice(1))
        levels = scaling.standardise(levels[..., None], slice(1), clip=True)[..., 0]
    # A storm's forecast is extreme but no fault, so weather is clipped where a measurement is dropped.
    forecasts = slice(first_ahead, first_run)
    ahead = scaling.standardise(panel.values[..., forecasts], forecasts, clip=True)
    runs = np.zeros((*power.shape, horizon, len(panel.roles.run_variables)), np.float32)
    wanted = panel.span(panel.first_row + runs_from, panel.last_row).runs(horizon)
    runs[:, runs_from:] = scaling.standardise(wanted, slice(first_run, None), clip=True)
    time_of_day, time_of_year = panel.grid.time_of_day(panel.rows), panel.grid.time_of_year(panel.rows)
    series = np.concatenate([measured, ahead], -1)
    groups = [slice(site, site + 1) for site in range(len(panel.sites))] if by_site else [slice(0, None)]
    return [
        InputTable(
            targets=targets[sites].T,
            measured=series[sites.start],
            ahead=ahead[sites].swapaxes(0, 1),
            runs=runs[sites].transpose(1, 2, 0, 3),
            time_of_day=time_of_day,
            time_of_year=time_of_year,
            censoring=levels[sites].T,
        )
        for sites in groups
    ]


class Windows:
    """Tables laid end to end, with blank rows between them that no window can cross.

    An origin is the row of a cutoff. `starts` holds the row at which each table begins. `day` is the
    number of rows in a day, or 0. No origin lies before the row `first` of its table, so most earlier rows
    are only summarised.
    """

    stride = 0  # rows from one table's start to the next, if all span the same times
    power: np.ndarray  # [table, row], in a fleet
    influence = 1.0  # of a site's neighbours, if it has any

    def __init__(
        self,
        tables: Sequence[InputTable],
        window_length: int,
        day: int,
        device: torch.device,
        decomposition: Decomposition | None = None,
        first: int = 0,
        constants: Constants = DEFAULTS,
    ) -> None:
        horizon = tables[0].runs.shape[1]
        self.horizon, self.device, self.decomposition = horizon, device, decomposition
        before = max(window_length + (decomposition.reach if decomposition else 0), day, 1)
        # A gap fades over one window.
        n_dropped = self.n_dropped = max(first - before - window_length, 0)
        self.lengths = np.array([len(table.targets) for table in tables])
        extents = before + self.lengths - n_dropped + horizon
        places = np.cumsum([before, *extents[:-1]])
        self.starts = places - n_dropped

        def join(arrays: Sequence[np.ndarray], blank: float = np.nan) -> Tensor:
            joined = np.full((extents.sum(), *arrays[0].shape[1:]), blank, np.float32)
            for place, array in zip(places.tolist(), arrays, strict=True):
                joined[place : place + len(array)] = array
            return torch.from_numpy(joined).to(device)

        def kept(field: str) -> Tensor:
            return join([getattr(table, field)[n_dropped:] for table in tables])

        self.targets, measured, self.ahead, self.runs, time_of_day = map(kept, InputTable._fields[:5])
        self.censoring = kept("censoring") if tables[0].censoring.size else None
        self.has_weather = self.ahead.shape[-1] + self.runs.shape[-1] > 0
        # [origin, lead, site]: where the forecast has every variable. A sum is NaN if any term is.
        has_ahead = self.ahead[1:].sum(-1).isfinite().unfold(0, horizon, 1).mT
        has_runs = self.runs[:-horizon].sum(-1).isfinite() if self.runs.shape[-1] else None
        self.is_complete = has_ahead if has_runs is None else has_ahead & has_runs
        self.has_past, self.n_readings = window_length > 0, window_length * measured.shape[1]
        # The sine of NaN is slow.
        angle = 2 * torch.pi * time_of_day.nan_to_num()[:, None] * torch.arange(1, 3, device=device)
        self.clock = torch.cat([angle.sin(), angle.cos()], 1) * time_of_day.isfinite()[:, None]
        self.steps = torch.arange(horizon, device=device)
        if self.has_past:
            self.observed = ~measured.isnan()
            if self.censoring is not None:
                self.observed = self.observed.half()
                self.observed[(self.targets >= self.censoring)[:, 0], 0] = constants.held_weight
            # The blank rows between tables outlast any fading.
            self.values = torch.from_numpy(fade_gaps(measured.cpu().numpy(), window_length)).to(device)
            contexts = [long_context(power, day, n_dropped, constants) for power in _stacked_power(tables)]
            self.means = join([own for means, _ in contexts for own in means], 0)
            self.profile = join([own for _, profiles in contexts for own in profiles], 0)
            self.lags = torch.arange(1 - window_length, 1, device=device)
            # For each lead, the latest row at or before the cutoff with the same time of day.
            self.same_time = -((-1 - self.steps) % max(day, 1))
        if decomposition:
            self.patch_ends = torch.arange(0, -window_length, -decomposition.patch_length).flip(0).to(device)

    def leads_to_compute(self, wanted: Tensor) -> tuple[Tensor, Tensor | slice]:
        """The leads to run a network on, and where the wanted ones lie among them."""
        # A network without a past convolves along the leads, so it needs them all.
        return (wanted, slice(None)) if self.has_past else (self.steps, wanted)

    def sites_of(self, origins: Tensor) -> Tensor | None:
        """The place of each origin's site, if the tables are the sites of a fleet."""
        return None

    def max_origins(self, sharing: bool) -> int:
        """How many origins' modes fit the budget; neighbouring origins are `sharing` theirs."""
        if not self.decomposition:
            return len(self.targets)
        floats_per_series = max(self.decomposition.n_modes * self.decomposition.patch_length, 1)
        ends = MODE_BUDGET // (4 * self.values.shape[1] * floats_per_series)
        return max(1, ends if sharing else ends // len(self.patch_ends))

    def prepare(self, origins: Tensor) -> None:
        """Decompose, once each, the windows that these origins need, in place of any held before."""
        if self.decomposition:
            ends = (origins[:, None] + self.patch_ends).unique()
            self.modes = self.decomposition.modes(self.values, ends)
            self.mode_rows = torch.zeros(len(self.values), dtype=torch.long, device=self.device)
            self.mode_rows[ends] = torch.arange(len(ends), device=self.device)

    def truth(self, origins: Tensor, leads: Tensor, usable: Tensor, targets: Tensor) -> Tensor:
        """Targets [batch, lead, site], NaN wherever the weather forecast is not `usable`."""
        truth = gather_rows(targets, origins[:, None] + 1 + leads)
        return truth.where(usable.index_select(1, leads) > 0, torch.nan)

    def censoring_at(self, origins: Tensor, leads: Tensor) -> Tensor | None:
        """Like `truth`: the level above which a limit hides power, or NaN. None without a limit column."""
        return None if self.censoring is None else gather_rows(self.censoring, origins[:, None] + 1 + leads)

    def inputs(self, origins: Tensor, leads: Tensor, shown: Tensor | None = None) -> Inputs:
        """What is known at each origin. Training hides the weather that is not `shown` [..., horizon]."""
        weather = gather_rows(self.ahead, origins[:, None] + 1 + self.steps)
        available = self.is_complete[origins]
        if self.has_weather:
            if self.runs.shape[-1]:
                weather = torch.cat([weather, self.runs.index_select(0, origins)], -1)
            available = available if shown is None else available & shown[..., None]
            weather = weather.nan_to_num_() * available[..., None]
        past = observed = modes = means = profile = weather.new_empty(len(origins), 0)
        if self.has_past:
            rows = origins[:, None] + self.lags
            past, observed = gather_rows(self.values, rows), gather_rows(self.observed, rows).float()
            means = self.means[origins]
            profile = gather_rows(self.profile, origins[:, None] + self.same_time[leads])
            profile = profile - self.profile[origins, None]
            if self.decomposition:
                modes = gather_rows(
                    self.modes, gather_rows(self.mode_rows, origins[:, None] + self.patch_ends)
                )
        return Inputs(
            past=past,
            observed=observed,
            modes=modes,
            trends=means[:, :-1],
            level=means[:, -1:],
            profile=profile,
            past_shown=weather.new_ones(len(origins), 1, 1),
            n_body_windows=len(origins),
            weather=weather,
            available=available.float(),
            clock=gather_rows(self.clock, origins[:, None] + 1 + leads),
            leads=leads,
        )


def gather_rows(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], several times faster on a CPU."""
    # Single numbers are copied fastest from one axis.
    source = table.flatten() if table.numel() == len(table) else table
    return source.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])


def _stacked_power(tables: Sequence[InputTable]) -> Iterator[np.ndarray]:
    """Power [table, row], of as many tables of one length at a time as a CPU's cache holds."""
    for length, alike in groupby(tables, lambda table: len(table.targets)):
        power, size = [table.measured[:, 0] for table in alike], max(_CACHED_VALUES // length, 1)
        yield from (np.stack(power[start : start + size]) for start in range(0, len(power), size))
