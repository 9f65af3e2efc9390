"""The report's first part, for a reader who has two minutes: what happened, what it cost, and where."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from ...data.timegrid import TimeGrid
from ...market.intervals import hours_in_step
from ...market.prices import Prices
from .. import plots
from ..comparison import Results
from ..indexes import plain_name, times_of
from ..plots import canvas
from ..result import BacktestResult
from . import markup
from .markup import Units, amount, numbers, with_unit

_RECENT = pd.Timedelta("14D")
_MOST_POINTS = 1500  # of a line; past them, days are drawn
_N_WORST = 5
_SHORT, _STANDARD_ERRORS = 0.9, 3  # the first is a share of the expected energy
_ARTICLES = {"power curve": "a plain power curve"}


@dataclass(frozen=True, eq=False)
class Overview:
    """The first of the results is its subject, and those in `own` are the user's."""

    results: Results
    own: list[Hashable]
    reference: Hashable
    prices: Prices | None
    units: Units
    expected: pd.Series | None  # by a power curve, on the index of y

    def parts(self) -> Iterator[str]:
        """As HTML."""
        yield f'<p class="summary">{escape(" ".join(self._sentences()))}</p>'
        yield from self._against_what_happened()
        if self.prices is not None:
            yield from self._money(self.prices)
        if self._has_dates:
            yield from self._worst_days()
            yield from self._short_sites()

    @property
    def _subject(self) -> BacktestResult:
        return self.results[self.own[0]]

    @property
    def _has_dates(self) -> bool:
        return isinstance(self._total.index, pd.DatetimeIndex)

    @cached_property
    def _hours(self) -> float:
        return hours_in_step(TimeGrid.infer(self._subject.y.index))

    @cached_property
    def _total(self) -> pd.DataFrame:
        return _total_of(self._subject)

    @cached_property
    def _costs(self) -> dict[Hashable, pd.Series]:
        return {name: own.costs(self.prices) for name, own in self.results.items()} if self.prices else {}

    def _sentences(self) -> Iterator[str]:
        total, n_sites, units = self._total, len(self._subject.sites), self.units
        first, last = (f"{own.day} {own:%B %Y}" if self._has_dates else own for own in total.index[[0, -1]])
        made, meant = (
            amount(self._hours * total[name].sum(), units.energy) for name in ("actual", "forecast")
        )
        who = f"the {n_sites:,} sites" if n_sites > 1 else "the site"
        yield f"From {first} to {last}, {who} produced {made}, where {meant} was forecast."
        miss, other = (_mean_miss(own) for own in (total, _total_of(self.results[self.reference])))
        rival = _ARTICLES.get(str(self.reference), plain_name(self.reference))
        share = f", or {miss / size:.0%} of the mean output" if (size := total["actual"].mean()) > 0 else ""
        versus = "" if self.reference == self.own[0] else f"; {rival} missed by {amount(other, units.power)}"
        what = "the forecast of their total" if n_sites > 1 else "the forecast"
        yield f"On average {what} missed by {amount(miss, units.power)}{share}{versus}."
        if self._costs:
            subject, best = self.own[0], min(self.own, key=lambda name: self._costs[name].sum())
            cost = {name: amount(own.sum(), units.currency) for name, own in self._costs.items()}
            versus = f", against {cost[self.reference]} with {rival}" * (self.reference != subject)
            cheaper = f"; “{plain_name(best)}” cost {cost[best]}" * (best != subject)
            yield f"As a bid it cost {cost[subject]} in imbalances{versus}{cheaper}."
        else:
            errors = (total["forecast"] - total["actual"]).abs()
            when = f"{errors.idxmax():%Y-%m-%d %H:%M}" if self._has_dates else errors.idxmax()
            yield f"The largest miss was {amount(errors.max(), units.power)}, at {when}."

    def _against_what_happened(self) -> Iterator[str]:
        total, label = self._total, with_unit("power", self.units.power)
        if len(self._subject.sites) > 1:
            yield markup.paragraph(
                "The sum of the sites that were measured, and the newest forecast for each time:"
            )
        if not self._has_dates or total.index[-1] - total.index[0] <= 1.5 * _RECENT:
            yield markup.image(
                "Forecast and actual power", (11, 3.2), _plot_total, total[-_MOST_POINTS:], ylabel=label
            )
            return
        recent = total[total.index[-1] - _RECENT :]
        yield markup.image(
            "The last two weeks", (11, 3.2), _plot_total, recent, ylabel=label, title="The last two weeks"
        )
        days, label = (
            self._hours * total.tz_localize(None).resample("D").sum(min_count=1),
            with_unit("energy", self.units.energy),
        )
        yield markup.image("Each day's energy", (11, 3.2), _plot_total, days, ylabel=label, title="Each day")

    def _money(self, prices: Prices) -> Iterator[str]:
        currency, terms = self.units.currency, "prices that vary"
        if prices.is_constant:
            terms = (
                f"{prices.day_ahead:g} {currency}".strip() + f" for the bid, {prices.surplus:g} for a surplus"
            )
            terms += f" and {prices.shortfall:g} for a shortfall"
        terms += ", with a price impact" * bool(prices.impact) + ", with tolerance bands" * bool(prices.bands)
        yield markup.heading("Cost of imbalance")
        yield markup.paragraph(
            f"The money lost against a perfect bid, at {terms}. Each period is settled once, on its newest "
            f"forecast{', and each site by itself' * bool(self._subject.sites)}."
        )
        costs = pd.Series(
            [own.sum() for own in self._costs.values()], pd.Index(list(self._costs), tupleize_cols=False)
        )
        costs, energy = costs.sort_values(), self._hours * self._total["actual"].sum()
        per_unit = with_unit(f"For each {self.units.energy or 'unit'} produced", currency)
        yield markup.table(
            {
                with_unit("Total", currency): numbers(costs),
                per_unit: numbers(costs / (energy or np.nan), digits=3),
            }
        )
        label = with_unit("cost so far", currency)
        yield markup.image(
            "The running total of the cost", (8, 3.8), plots.plot_cost, self.results, prices, ylabel=label
        )

    def _worst_days(self) -> Iterator[str]:
        total = self._total.assign(missed=(self._total["forecast"] - self._total["actual"]).abs())
        days = self._hours * total.groupby(total.index.strftime("%Y-%m-%d")).sum()
        headings = {
            name: with_unit(text, self.units.energy)
            for name, text in {
                "actual": "Produced",
                "forecast": "Forecast",
                "missed": "Missed, over or under",
            }.items()
        }
        if self._costs:
            costs = self._costs[self.own[0]]
            days["cost"] = costs.groupby(_stamps(costs.index).strftime("%Y-%m-%d")).sum()
            headings["cost"] = with_unit("Cost", self.units.currency)
        worst = days.nlargest(_N_WORST, days.columns[-1])
        yield markup.heading("The worst days")
        yield markup.table({text: numbers(worst[name]) for name, text in headings.items()})

    def _short_sites(self) -> Iterator[str]:
        rows, basis = self._subject.stitched(), "the forecast, which follows an outage within days"
        if self.expected is not None:
            rows, basis = (
                rows.assign(forecast=self.expected),
                "a power curve of the forecast wind, learned before this period",
            )
        rows = rows[["actual", "forecast"]].dropna()
        sites = (
            rows.index.droplevel(-1).to_flat_index()
            if self._subject.sites
            else pd.Index(["The site"] * len(rows))
        )
        days = rows.groupby([sites, _stamps(rows.index).tz_localize(None).normalize()]).sum()
        is_recent = days.index.get_level_values(-1) > self._total.index[-1].tz_localize(None) - _RECENT
        whole, recent = _shortfalls(days), _shortfalls(days[is_recent]).reindex(days.index.unique(0))
        short = whole[whole["is_short"] | recent["is_short"].eq(True)].sort_values("share")
        yield markup.heading("Sites that fall short of their weather")
        yield markup.paragraph(
            f"{'These' if len(short) else 'None'} made under {_SHORT:.0%} of the expected energy, in all or "
            f"in the last two weeks, and too steadily for chance. What is expected comes from {basis}."
        )
        if len(short):
            columns: dict[Hashable, pd.Series] = {
                "Share made": numbers(short["share"], "{:.0%}"),
                "In the last two weeks": numbers(recent["share"].reindex(short.index), "{:.0%}"),
                with_unit("Short by", self.units.energy): numbers(self._hours * short["lacking"]),
            }
            yield markup.table(columns)


def _shortfalls(days: pd.DataFrame) -> pd.DataFrame:
    """By site, from its days' actual and forecast sums. A few windless days must not raise an alarm."""
    lacking, sums = (days["forecast"] - days["actual"]).groupby(level=0), days.groupby(level=0).sum()
    share = sums["actual"] / sums["forecast"]
    is_short = (share < _SHORT) & (lacking.mean() > _STANDARD_ERRORS * lacking.sem())
    return pd.DataFrame({"share": share, "lacking": lacking.sum(), "is_short": is_short})


def _stamps(index: pd.Index) -> pd.Index:
    times = index.get_level_values(-1)
    return times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times


def _total_of(result: BacktestResult) -> pd.DataFrame:
    """Over the sites that have both a reading and a forecast."""
    rows = result.stitched()[["actual", "forecast"]].dropna()
    total = rows.groupby(level=-1).sum()
    times = times_of(result.y.index)
    total = total.reindex(times[(times >= total.index[0]) & (times <= total.index[-1])])
    return total.set_axis(_stamps(total.index))


def _mean_miss(total: pd.DataFrame) -> float:
    return (total["forecast"] - total["actual"]).abs().mean()


def _plot_total(total: pd.DataFrame, ax: Any) -> None:
    times, colours = canvas.time_axis(ax, total.index), {"actual": canvas.OBSERVED, "forecast": "C0"}
    marker = "." if total["actual"].isna().mean() > 0.5 else None  # a lone point draws no line
    lines = {
        name: ax.plot(times, total[name], color=own, linewidth=1.2, marker=marker)[0]
        for name, own in colours.items()
    }
    ax.margins(x=0)
    ax.grid(alpha=0.3)
    canvas.legend(ax, lines, outside=True)
