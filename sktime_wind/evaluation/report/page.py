"""`write_report`."""

from collections.abc import Hashable
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ...data.timegrid import TimeGrid, hours_in
from ...market.prices import Prices
from ...saving.files import replace_file
from ..comparison import PERSISTENCE, align_results
from ..result import BacktestResult
from . import references
from .contents import Contents
from .details import Details
from .markup import STYLE
from .overview import Overview

_HOURS_OF_A_DAY_AHEAD = 12  # from this mean lead on, persistence is no rival


def write_report(
    results: Any,
    path: str | PathLike[str],
    *,
    title: str = "Wind power forecasts",
    prices: Prices | None = None,
    reference: Hashable = None,
    X: pd.DataFrame | None = None,
    unit: str = "",
    currency: str = "",
) -> Path:
    """Write a summary, the cost, the worst days and the finer scores as one HTML file, with the `plot` extra.

    Parameters
    ----------
    results : BacktestResult, or dict of them by name
        They are scored on the sites, cutoffs and leads that they share. The summary is of the first.
    path : str or path
        A file that is there is replaced.
    title : str
    prices : Prices, optional
        Adds what each forecast would have cost as a bid.
    reference : name, optional
        What skill is measured against. By default that is "persistence". For a mean lead of 12 hours or
        more, "climatology" is added, and with X a "power curve", and the default is the last of them.
    X : pd.DataFrame, optional
        That of the backtest. Its forecast wind also shows which sites fall short of their weather.
    unit, currency : str, optional
        Of power, such as "MW", and of the prices.

    Examples
    --------
    >>> from sktime_wind import NielsenForecaster, backtest, make_wind_farm
    >>> from sktime_wind.evaluation import write_report
    >>> y, X = make_wind_farm(n_rows=500)
    >>> write_report(backtest(NielsenForecaster(), y, fh=4), "report.html").name
    'report.html'
    """
    shared, expected, default = align_results(results), None, PERSISTENCE
    own = [name for name in shared if name != PERSISTENCE] or [PERSISTENCE]
    subject = shared[own[0]]
    if not subject.actuals.notna().any(axis=None):
        raise ValueError("No target of these results was observed, so there is nothing to report.")
    if curve := X is not None and references.power_curve(subject, pd.DataFrame(X)):
        expected = curve[1]
    if _is_for_the_day_ahead(subject):
        shared.setdefault(default := "climatology", references.climatology(subject))
        if curve:
            shared.setdefault(default := "power curve", curve[0])
    reference = default if reference is None else reference
    contents = Contents(shared, own, reference, prices, unit, currency, expected)
    details, heading = Details(contents), escape(str(title))
    parts = [
        f'<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{heading}</title>',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<style>{STYLE}</style>\n<h1>{heading}</h1>",
        *Overview(contents).sections(),
        *details.sections(),
        "</html>\n",
    ]
    replace_file(Path(path), "\n".join(parts).encode())
    return Path(path)


def _is_for_the_day_ahead(result: BacktestResult) -> bool:
    counts = result.forecasts.count()
    hours = hours_in(TimeGrid.infer(result.y.index).step)
    return hours * (counts * counts.index).sum() / counts.sum() >= _HOURS_OF_A_DAY_AHEAD
