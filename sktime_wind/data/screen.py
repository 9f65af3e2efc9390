"""The screen between a user's readings and every forecaster."""

from collections.abc import Hashable, Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..schema import Part, Schema, adding
from . import lookalikes, tally, training_faults
from .coarse_weather import fill_between, learn_steps
from .curtailment import check_limits
from .frames import describe_site, naming_site
from .meter import OTHER_UNIT, Meter, Verdict
from .panel import Panel, overlay
from .quantities import quantity
from .ranges import ABSURD, SUSTAINED, Ranges, is_usual_code, without_codes
from .sites import Capacity, SiteChange, rating_of
from .tally import Fault, Problem
from .timegrid import rows_in_a_day
from .training_faults import FAR_ABOVE
from .winds import WIND_UNIT, Wind, in_another_unit, is_like_a_speed, learn_winds, report_storms

_LARGEST_EXPANSION = 2.5  # of a capacity column, beyond what it was in training or power has since shown
_LONGEST_DOUBT = 30  # days for which rows are kept because a verdict on them is open
Verdicts = dict[int, Verdict]  # by site


class Screened(NamedTuple):
    """A panel whose false readings are gaps, as they are judged at one row."""

    panel: Panel
    ceilings: np.ndarray  # [site, time]: what no forecast from each row may pass
    revisions: dict[int, int]  # each row that changed the verdict on earlier ones, and the first of those
    verdicts: Verdicts  # of the sites whose power needed a closer look
    is_false: np.ndarray  # like the panel's values
    is_other_unit: np.ndarray  # those of them that are speeds in another unit

    def ceilings_at(self, cutoffs: np.ndarray) -> np.ndarray:
        """The ceilings at these rows of the grid, [site, cutoff]."""
        return self.ceilings[:, cutoffs - self.panel.first_row]

    def first_revised(self, row: int) -> int:
        """The first row whose verdict was given or changed at this row or later."""
        return min([row, *(since for revised, since in self.revisions.items() if revised >= row)])

    def report(self, raw: Panel, is_new: np.ndarray | bool = True) -> None:
        """Tell the user of the false readings among these, which are the panel's last rows as they came."""
        rows = slice(raw.first_row - self.panel.first_row, None)
        if (is_told := self.is_false[:, rows] & is_new).any():
            is_other_unit = self.is_other_unit[:, rows]
            tally.report(tally_of(raw, is_told & ~is_other_unit))
            tally.report(tally_of(raw, is_told & is_other_unit, WIND_UNIT))


@dataclass(frozen=True, eq=False)
class Screen(Part):
    """Turns false readings into gaps. A verdict depends on the rows up to the one at which it is given.

    The readings themselves are kept as they came, so that later rows can undo it.
    """

    ranges: Ranges  # [site, variable]
    winds: tuple[tuple[Wind, ...], ...]  # for each site
    available: np.ndarray  # [site, 2]: the least and the most of a capacity column in training, or NaN
    meters_at_fit: tuple[Meter, ...]
    meters: tuple[Meter, ...]
    first_row: int  # of the day at whose start the meters stand; the rows from it on must be kept
    weather_steps: dict[Hashable, int] = field(default_factory=dict)  # of the coarser forecast columns

    schema = Schema(
        "screen",
        "ranges winds available meters_at_fit meters first_row weather_steps",
        migrations=(adding(weather_steps={}),),
    )

    @classmethod
    def learn(cls, panel: Panel, capacity: Capacity, name: Hashable = None) -> Self:
        """Learn from the training rows. The `name` of y may say that it is a wind speed."""
        check_limits(panel)
        first_row = panel.first_row - panel.first_row % rows_in_a_day(panel.grid.step)
        by_site = []
        for site, label in enumerate(panel.sites):
            rating = rating_of(capacity, label)
            with naming_site(label):
                by_site.append(_learn_site(panel.of_site(site).span(first_row, panel.last_row), rating, name))
        ranges, available, meters = zip(*by_site, strict=True)
        stacked = Ranges(*map(np.array, zip(*(astuple(own) for own in ranges), strict=True)))
        clean = replace(panel, values=np.where(stacked.impossible(panel.values), np.nan, panel.values))
        winds = tuple(learn_winds(clean, site) for site in range(len(meters)))
        return cls(stacked, winds, np.array(available), meters, meters, first_row, learn_steps(clean))

    @property
    def rows_to_interpolate(self) -> int:
        """How far beyond a row the value may lie that its weather is interpolated from."""
        return max(self.weather_steps.values(), default=1) - 1

    def read(self, panel: Panel, until: int | None = None, later: Panel | None = None) -> Screened:
        """Screen the panel as of the row `until`, by default its last. No later power is read or given.

        `later` is joined to it, which spares the caller a copy of all the rows.
        """
        n_rows = len(panel.rows) if until is None else until + 1 - panel.first_row
        values = overlay([panel, later] if later else [panel], panel.first_row, (later or panel).last_row)
        screened = replace(panel, values=values[:])  # a view, which follows the changes below
        is_false = self.ranges.impossible(values)
        values[is_false] = values[:, n_rows:, 0] = np.nan
        verdicts, ceilings = self._judge_power(values[..., 0], n_rows, panel)
        is_other_unit = np.zeros(values.shape, bool)
        for site in self._stormy_sites(screened):
            is_other_unit[site] = in_another_unit(self.winds[site], screened, site)
            values[site, is_other_unit[site]] = np.nan
            is_false[site] |= is_other_unit[site]
        is_false[:, :n_rows, 0] = np.isnan(values[:, :n_rows, 0]) & ~np.isnan(panel.power[:, :n_rows])
        is_false[:, n_rows:, 0] = False
        for place in panel.roles.places(panel.roles.capacity):
            is_false[..., place] |= self._hold_capacity(values[..., place], verdicts)
        for name, step in self.weather_steps.items():
            (place,) = panel.roles.places([name])
            values[..., place] = fill_between(values[..., place], name, step)
        # Where sites revise at one row, the earliest start comes last, and so is kept.
        pairs = sorted((pair for own in verdicts.values() for pair in own.revisions.items()), reverse=True)
        revisions = {self.first_row + time: self.first_row + since for time, since in pairs}
        return Screened(screened, ceilings, revisions, verdicts, is_false, is_other_unit)

    def check(self, panel: Panel, screened: Screened, is_new: np.ndarray) -> None:
        """Refuse new values that are wrong as a whole, and report the false readings among the rest.

        `panel` holds the last of the screened rows as they came.
        """
        if not is_new.any():
            return
        is_given = is_new[..., 0] & ~is_usual_code(panel.power)
        is_false = is_given & screened.is_false[:, -len(panel.rows) :, 0]
        n_readings = (is_given & ((panel.power > 0) | is_false)).sum(1)
        is_unusable = (is_false.sum(1) > 0.9 * n_readings) | ~is_given.any(1)
        if is_false.any() and is_unusable.all():
            self._refuse_another_unit(panel, is_false)
        believed = screened.panel.tail(len(panel.rows))
        for site in self._stormy_sites(believed):
            report_storms(self.winds[site], believed, site, is_new[site])
        if (has_power := is_new[..., 0].any(0)).any():  # earlier rows that these put in doubt are told too
            first_new = panel.first_row + int(has_power.argmax())
            is_new = is_new.copy()
            is_new[:, (panel.rows >= screened.first_revised(first_new)) & (panel.rows < first_new), 0] = True
        screened.report(panel, is_new)

    def check_training(self, panel: Panel, screened: Screened) -> None:
        """Refuse training power that is in two units, and report the false readings of any other."""
        for site in screened.verdicts:
            with naming_site(panel.sites[site]):
                is_false = screened.is_false[site, :, 0]
                size = self.meters[site].size
                training_faults.check_one_unit(panel.of_site(site), is_false, size)
        screened.report(panel)

    def advanced(self, screened: Screened, row: int) -> Self:
        """The screen with the days before this row summed up in its meters, but for any that are in doubt."""
        day = rows_in_a_day(screened.panel.grid.step)
        if (last := (row - self.first_row) // day) <= 0:
            return self
        in_doubt = set().union(*(verdict.open_days for verdict in screened.verdicts.values()))
        number = next((n for n in range(last, last - _LONGEST_DOUBT, -1) if n not in in_doubt), last)
        meters = list(self.meters)
        for site, verdict in screened.verdicts.items():
            meters[site] = verdict.meters[number]
        return replace(self, meters=tuple(meters), first_row=self.first_row + number * day)

    def rewound(self, row: int, day: int) -> Self:
        """The screen as fit left it, for rows from this one on, which later ones must not judge."""
        return replace(self, meters=self.meters_at_fit, first_row=row - row % day)

    def with_sites(self, change: SiteChange, newcomers: "Screen | None") -> Self:
        names = ("ranges", "winds", "available", "meters_at_fit", "meters")
        parts = {name: change.apply(getattr(self, name), getattr(newcomers, name, None)) for name in names}
        return replace(self, **parts)

    def with_ratings(self, ratings: Mapping[int, float]) -> Self:
        """The screen with a capacity for the sites at these places."""
        at_fit = list(self.meters_at_fit)
        meters = list(self.meters)
        for site, rating in ratings.items():
            at_fit[site] = replace(at_fit[site], capacity=rating)
            meters[site] = replace(meters[site], capacity=rating)
        return replace(self, meters_at_fit=tuple(at_fit), meters=tuple(meters))

    def with_capacity_held(self, panel: Panel) -> Panel:
        """With the last capacity of a week, or else the site's usual one, in each gap of its column."""
        places = panel.roles.places(panel.roles.capacity)
        if not np.isnan(column := panel.values[..., places]).any():
            return panel
        held = pd.DataFrame(column[..., 0].T).ffill(limit=7 * rows_in_a_day(panel.grid.step)).to_numpy().T
        values = panel.values.copy()
        values[..., places[0]] = np.where(np.isnan(held), self.available[:, 1:], held)
        return replace(panel, values=values)

    def _judge_power(self, power: np.ndarray, n_rows: int, panel: Panel) -> tuple[Verdicts, np.ndarray]:
        """Put gaps in the first rows of the panel's `power`. Gives the verdicts, and the ceilings."""
        low, high, peak, size, ceiling, is_final = self._by_site
        raw = power[:, :n_rows].copy()
        ceilings = np.repeat(ceiling, power.shape[1], 1)
        is_outside = is_usual_code(raw) | (raw < low) | (raw > high)
        power[:, :n_rows][is_outside] = np.nan
        # Most sites have nothing near a limit, and so need not be judged one by one.
        is_odd = (raw > peak) | (lookalikes.is_small(raw, size) & (raw > 0))
        may_hold = is_odd | np.isnan(raw)
        for lag in range(1, SUSTAINED):
            is_odd[:, lag:] &= may_hold[:, :-lag]
        is_notable = (is_outside | is_odd).any(1) | (is_final[:, 0] == 0)
        offset = self.first_row - panel.first_row
        day = rows_in_a_day(panel.grid.step)
        verdicts = {}
        rows = slice(max(offset, 0), n_rows)
        n_blank = max(-offset, 0)
        for site in np.flatnonzero(is_notable & (offset < n_rows)).tolist():
            meter = self.meters[site]
            own = np.append(np.full(n_blank, np.nan), raw[site, rows])
            verdicts[site] = verdict = meter.judge(own, self.first_row, day)
            lookalikes.judge_codes(verdict, own, meter.capacity, day)
            lookalikes.judge_small_readings(verdict, meter.capacity, day)
            tops = meter.headroom * np.where(verdict.has_ceiling, verdict.peaks, np.inf)
            power[site, rows] = verdict.power[n_blank:]
            ceilings[site, rows] = tops[n_blank:]
        return verdicts, ceilings

    def _stormy_sites(self, panel: Panel) -> list[int]:
        columns, storms = self._storms
        return np.flatnonzero((np.abs(panel.select(columns)) > storms[:, None]).any((1, 2))).tolist()

    @cached_property
    def _storms(self) -> tuple[list[Hashable], np.ndarray]:
        """The columns of wind, and each site's `Wind.storm` in them, [site, column]."""
        storms = [{wind.column: wind.storm for wind in winds} for winds in self.winds]
        columns = list({column: None for own in storms for column in own})
        return columns, np.array([[own.get(column, np.inf) for column in columns] for own in storms])

    @cached_property
    def _by_site(self) -> np.ndarray:
        """The meters' bounds, peak, size and ceiling, and whether those are final, as columns [site, 1]."""
        columns = []
        for meter in self.meters:
            peak = np.inf if meter.capacity else meter.peak
            ceiling = meter.headroom * peak if meter.has_ceiling else np.inf
            is_final = meter.is_settled and (meter.has_ceiling or bool(meter.capacity))
            columns.append((*meter.bounds, peak, meter.size, ceiling, is_final))
        return np.array(columns).T[..., None]

    def _hold_capacity(self, column: np.ndarray, verdicts: Verdicts) -> np.ndarray:
        """Put a site's usual capacity in place of one that power does not bear out, and say where."""
        least, most = self.available.T[..., None]
        usual = most.copy()
        for site in np.flatnonzero((column > _LARGEST_EXPANSION * most).any(1)).tolist():
            if verdict := verdicts.get(site):
                doublings = np.log2(np.maximum(verdict.peaks / most[site], 1)).round()
                usual[site] *= 2 ** doublings[-1]
                for time in 1 + np.flatnonzero(np.diff(doublings)):
                    verdict.revise(int(time), int(time) - 1)
        is_doubted = (column > _LARGEST_EXPANSION * usual) | ((column != 0) & (column < least))
        np.copyto(column, usual, where=is_doubted)
        return is_doubted

    def _refuse_another_unit(self, panel: Panel, is_false: np.ndarray) -> None:
        site = int(is_false.any(1).argmax())
        meter = self.meters[site]
        readings = panel.power[site, is_false[site]]
        time = is_false[site].argmax()
        # One reading may be a code, unless it has too many digits for that.
        varies = len(np.unique(readings)) >= SUSTAINED
        is_measured = varies or (np.round(readings, 1) != readings).all()
        if not meter.is_settled or readings.max() >= ABSURD:
            return
        if readings.max() < 0 and varies:
            fault = "is metered as negative. Generation must be positive: multiply y by -1."
        elif is_measured and FAR_ABOVE < readings.max() / meter.size < 1.2 * lookalikes.KILO:
            fault = f"lies far above {meter.size:.4g}. Convert it to the unit of fit, such as kW to MW."
        elif len(readings) >= 24 and lookalikes.is_small(readings, meter.size).all():
            fault = "is a thousandth of what it was at fit. Convert it to the unit of fit, such as MW to kW."
        else:
            return
        where = f"{panel.grid.stamp(panel.first_row + time)}{describe_site(panel.sites[site])}"
        raise ValueError(f"From {where}, where it is {readings[0]:.4g}, y {fault}")


def tally_of(panel: Panel, masked: np.ndarray, problem: Problem = tally.IMPOSSIBLE) -> tally.Tally:
    """The values that are `masked` [site, time, variable], to be reported."""
    names = ["y"] * panel.roles.has_power + list(map(tally.subject_of, panel.roles.columns))
    found: dict[Fault, list[pd.Series]] = {}
    for site, variable in np.argwhere(masked.any(1)):
        times = np.flatnonzero(masked[site, :, variable])
        readings = pd.Series(panel.values[site, times, variable], panel.grid.stamps(panel.first_row + times))
        found.setdefault(Fault(panel.sites[site], names[variable], problem), []).append(readings)
    return {fault: pd.concat(parts).sort_index() if parts[1:] else parts[0] for fault, parts in found.items()}


def _learn_site(
    site: Panel, capacity: float | None, name: Hashable
) -> tuple[Ranges, tuple[float, float], Meter]:
    """The ranges of a site's variables, those of its capacity column, and its meter."""
    values = site.values[0]
    roles = site.roles
    day = rows_in_a_day(site.grid.step)
    power = np.where(is_usual_code(values[:, 0]) | ~(np.abs(values[:, 0]) < ABSURD), np.nan, values[:, 0])
    meter = Meter.learn(power, site.first_row, day)
    available = (np.nan, np.nan)
    kind = quantity(name).kind
    readings = power[~np.isnan(power)]
    is_speed = kind == "speed" or (not kind and len(readings) >= 14 * day and is_like_a_speed(readings))
    if is_speed and capacity is None and not roles.capacity:  # it has a physical range, and no peak
        return Ranges.learn(values, ["speed", *roles.columns]), available, replace(meter, bottom=-np.inf)
    # Power is for the meter to judge.
    ranges = Ranges.learn(np.column_stack([power * np.nan, values[:, 1:]]), [None, *roles.columns])
    ranges.is_code[0] = False
    if not np.isnan(power).all():
        training_faults.check_sign(site, power)
    if capacity is not None:
        training_faults.check_capacity(power, meter, capacity, f"capacity={capacity:g}")
    for column, place in zip(roles.capacity, roles.places(roles.capacity), strict=True):
        ranges.low[place], ranges.high[place] = -ABSURD, ABSURD
        if len(positive := without_codes(values[values[:, place] > 0, place])):
            usual = max(np.quantile(positive, 0.85), meter.peak)
            most = positive[positive <= _LARGEST_EXPANSION * usual].max()
            training_faults.check_capacity(power, meter, most, f"{most:g} in the capacity column {column!r}")
            # A tiny value that training has often seen, with no power beside it, stands for an outage.
            idle = values[(values[:, place] > 0) & (power <= values[:, place]), place]
            available = idle.min(initial=most / OTHER_UNIT), most
    for place in roles.places(roles.limit):
        highest = (FAR_ABOVE if meter.is_settled else OTHER_UNIT) * meter.size
        ranges.low[place] = 0
        ranges.high[place] = highest if meter.knows_unit else ABSURD
    return ranges, available, replace(meter, capacity=capacity)
