"""The report's first part, for a reader who has two minutes: what happened, what it cost, and where."""

from collections.abc import Hashable, Iterator
from html import escape

import numpy as np
import pandas as pd

from ...market.intervals import as_instants, hours_in_step
from ...market.prices import Prices
from .. import plots
from ..indexes import plain_name, times_of
from ..result import BacktestResult
from . import markup
from .contents import Contents, total_costs
from .markup import amount, axes, heading, image, numbers, paragraph, with_unit

_RECENT = pd.Timedelta("14D")
_MOST_POINTS = 1500  # of a line; past them, days are drawn
_N_WORST = 5
_SHORT, _STANDARD_ERRORS = 0.9, 3  # the first is a share of the expected energy
_ARTICLES = {"power curve": "a plain power curve"}
_ENERGIES = {"actual": "Produced", "forecast": "Forecast", "missed": "Missed, over or under"}


class Overview:
    """Each section is given as pieces of HTML."""

    def __init__(self, contents: Contents) -> None:
        self.contents, self.hours = contents, hours_in_step(contents.grid)
        self.n_sites = len(contents.subject.sites)
        self.total = _total_of(contents.subject)
        prices = contents.prices
        self.costs = {name: own.costs(prices) for name, own in contents.results.items()} if prices else {}

    def sections(self) -> Iterator[str]:
        """Those that the results have something for."""
        yield f'<p class="summary">{escape(" ".join(self._sentences()))}</p>'
        yield from self._against_what_happened()
        if self.contents.prices:
            yield from self._money(self.contents.prices)
        if self.contents.has_dates:
            yield from self._worst_days()
            yield from self._short_sites()

    def _sentences(self) -> Iterator[str]:
        contents, total, unit = self.contents, self.total, self.contents.unit
        subject = contents.own[0]
        reference = contents.reference
        has_dates = contents.has_dates
        first, last = (f"{own.day} {own:%B %Y}" if has_dates else own for own in total.index[[0, -1]])
        energy = (self.hours * total.sum()).apply(amount, unit=contents.energy_unit)
        who = f"the {self.n_sites:,} sites" if self.n_sites > 1 else "the site"
        yield f"From {first} to {last}, {who} produced {energy.actual}, where {energy.forecast} was forecast."
        miss = total["missed"].mean()
        other = _total_of(contents.results[reference])["missed"].mean()
        rival = _ARTICLES.get(str(reference), plain_name(reference))
        share = f", or {miss / size:.0%} of the mean output" if (size := total["actual"].mean()) > 0 else ""
        versus = "" if reference == subject else f"; {rival} missed by {amount(other, unit)}"
        what = "the forecast of their total" if self.n_sites > 1 else "the forecast"
        yield f"On average {what} missed by {amount(miss, unit)}{share}{versus}."
        if self.costs:
            best = min(contents.own, key=lambda name: self.costs[name].sum())
            cost = {name: amount(own.sum(), contents.currency) for name, own in self.costs.items()}
            versus = "" if reference == subject else f", against {cost[reference]} with {rival}"
            cheaper = "" if best == subject else f"; “{plain_name(best)}” cost {cost[best]}"
            yield f"As a bid it cost {cost[subject]} in imbalances{versus}{cheaper}."
        else:
            worst = total["missed"].idxmax()
            when = f"{worst:%Y-%m-%d %H:%M}" if has_dates else worst
            yield f"The largest miss was {amount(total['missed'].max(), unit)}, at {when}."

    def _against_what_happened(self) -> Iterator[str]:
        total, label = self.total, with_unit("power", self.contents.unit)
        if self.n_sites > 1:
            yield paragraph("The sum of the sites that were measured, and the newest forecast for each time:")
        if not self.contents.has_dates or total.index[-1] - total.index[0] <= 1.5 * _RECENT:
            yield _timeline("Forecast and actual power", total[-_MOST_POINTS:], ylabel=label)
            return
        recent = total[total.index[-1] - _RECENT :]
        yield _timeline("The last two weeks", recent, ylabel=label, title="The last two weeks")
        days = self.hours * total.tz_localize(None).resample("D").sum(min_count=1)
        label = with_unit("energy", self.contents.energy_unit)
        yield _timeline("Each day's energy", days, ylabel=label, title="Each day")

    def _money(self, prices: Prices) -> Iterator[str]:
        currency, terms = self.contents.currency, "prices that vary"
        if prices.is_constant:
            terms = f"{prices.day_ahead:g} {currency}".strip()
            terms += f" for the bid, {prices.surplus:g} for a surplus"
            terms += f" and {prices.shortfall:g} for a shortfall"
        terms += ", with a price impact" * bool(prices.impact) + ", with tolerance bands" * bool(prices.bands)
        yield heading("Cost of imbalance")
        yield paragraph(
            f"The money lost against a perfect bid, at {terms}. Each period is settled once, on its newest "
            f"forecast{', and each site by itself' if self.n_sites else ''}."
        )
        costs = total_costs(self.costs)
        energy = self.hours * self.total["actual"].sum()
        per_unit = with_unit(f"For each {self.contents.energy_unit or 'unit'} produced", currency)
        rates = numbers(costs / (energy or np.nan), digits=3)
        yield markup.table({with_unit("Total", currency): numbers(costs), per_unit: rates})
        ax = plots.plot_cost(self.contents.results, prices, ax=axes(8, 3.8))
        yield image("The running total of the cost", ax, ylabel=with_unit("cost so far", currency))

    def _worst_days(self) -> Iterator[str]:
        days = self.hours * self.total.groupby(_days_of(self.total.index)).sum()
        headings = {name: with_unit(text, self.contents.energy_unit) for name, text in _ENERGIES.items()}
        if self.costs:
            costs = self.costs[self.contents.own[0]]
            days["cost"] = costs.groupby(_days_of(costs.index)).sum()
            headings["cost"] = with_unit("Cost", self.contents.currency)
        worst = days.nlargest(_N_WORST, days.columns[-1]).to_period("D")
        yield heading("The worst days")
        yield markup.table({text: numbers(worst[name]) for name, text in headings.items()})

    def _short_sites(self) -> Iterator[str]:
        rows = self.contents.subject.stitched()
        basis = "the forecast, which follows an outage within days"
        if self.contents.expected is not None:
            rows["forecast"] = self.contents.expected
            basis = "a power curve of the forecast wind, learned before this period"
        rows = rows[["actual", "forecast"]].dropna()
        sites = rows.index.droplevel(-1).to_flat_index() if self.n_sites else np.repeat("The site", len(rows))
        days = rows.groupby([sites, _days_of(rows.index)]).sum()
        is_recent = days.index.get_level_values(-1) > self.total.index[-1].tz_localize(None) - _RECENT
        whole = _shortfalls(days)
        recent = _shortfalls(days[is_recent]).reindex(days.index.unique(0))
        short = whole[whole["is_short"] | recent["is_short"].eq(True)].sort_values("share")
        yield heading("Sites that fall short of their weather")
        yield paragraph(
            f"{'These' if len(short) else 'None'} made under {_SHORT:.0%} of the expected energy, in all or "
            f"in the last two weeks, and too steadily for chance. What is expected comes from {basis}."
        )
        if len(short):
            columns: dict[Hashable, pd.Series] = {
                "Share made": numbers(short["share"], "{:.0%}"),
                "In the last two weeks": numbers(recent["share"].reindex(short.index), "{:.0%}"),
                with_unit("Short by", self.contents.energy_unit): numbers(self.hours * short["lacking"]),
            }
            yield markup.table(columns)


def _shortfalls(days: pd.DataFrame) -> pd.DataFrame:
    """By site, from its days' actual and forecast sums. A few windless days must not raise an alarm."""
    lacking = (days["forecast"] - days["actual"]).groupby(level=0)
    sums = days.groupby(level=0).sum()
    share = sums["actual"] / sums["forecast"]
    is_short = (share < _SHORT) & (lacking.mean() > _STANDARD_ERRORS * lacking.sem())
    return pd.DataFrame({"share": share, "lacking": lacking.sum(), "is_short": is_short})


def _days_of(index: pd.Index) -> pd.DatetimeIndex:
    return as_instants(index.get_level_values(-1)).tz_localize(None).normalize()


def _total_of(result: BacktestResult) -> pd.DataFrame:
    """The actual, the forecast and the miss, over the sites that have both a reading and a forecast."""
    total = result.stitched()[["actual", "forecast"]].dropna().groupby(level=-1).sum()
    total["missed"] = (total["forecast"] - total["actual"]).abs()
    total = total.reindex(times_of(result.y.index)).loc[total.index[0] : total.index[-1]]
    return total.set_axis(as_instants(total.index))


def _timeline(description: str, total: pd.DataFrame, **labels: str) -> str:
    ax = plots.plot_forecast(total["forecast"], total["actual"], average=None, ax=axes(11, 3.2))
    ax.grid(alpha=0.3)
    return image(description, ax, **labels)
