"""The parameters and the examples' data that the plots share, and the metrics, written once."""

import re
from collections.abc import Callable
from inspect import cleandoc, signature
from textwrap import indent
from typing import TypeVar

Member = TypeVar("Member", bound=Callable)

_PARAMETERS_HEADING = "Parameters\n----------\n"
_SHARED_PARAMETERS = """\
results : BacktestResult, or dict of them by name
result : BacktestResult
lead : int, optional
    One lead; by default all are pooled.
site : name, optional
    Which of a fleet's sites to draw.
coordinates : mapping from site to (latitude, longitude), optional
    Or a frame of those two columns, indexed by site.
ax : Axes, optional
capacity : float
    Rated power, in the unit of y.
threshold : float, default=0.2
    The smallest change that is a ramp, as a share of capacity.
window : int, default=4
    Rows that the change is taken over.
multioutput, multilevel, by_index
    As in sktime's metrics, but `by_index` gives each row's own score, not jackknife values."""

FOUR_ROWS = """import pandas as pd
actual, forecast = pd.Series([0, 40, 40, 80]), pd.Series([10, 30, 70, 70])"""
FARM = """from sktime_wind import make_wind_farm
y, X = make_wind_farm(n_rows=500)"""
BACKTEST = f"""from sktime_wind import NielsenForecaster, backtest
{FARM}
result = backtest(NielsenForecaster(), y, fh=4)"""
FLEET = """from sktime_wind import NielsenForecaster, backtest, make_wind_farm
y, X = make_wind_farm(n_rows=500, n_sites=4)
result = backtest(NielsenForecaster(), y, fh=4)"""
NETWORK = f"""from sktime_wind import MSTGCNForecaster
{FARM}
model = MSTGCNForecaster(max_steps=20, n_members=1).fit(y[:-8], X[["mast_speed", "temperature"]], fh=8)"""
SCENARIOS = f"""from sktime_wind import MSTGCNForecaster, backtest
{FARM}
result = backtest(MSTGCNForecaster(max_steps=2, n_members=1), y, fh=4, step=4, n_scenarios=100)"""


def documented(setup: str = "") -> Callable[[Member], Member]:
    """Complete a docstring that ends in an example: its setup, and the parameters that it leaves out."""

    def complete(member: Member) -> Member:
        text, _, example = cleandoc(member.__doc__ or "").rpartition("\n\n")
        summary, _, own = text.partition("\n\n" + _PARAMETERS_HEADING)
        entries = re.split(r"\n(?=\w)", f"{_SHARED_PARAMETERS}\n{own}".strip())
        by_name = {re.split(r"\W", entry)[0]: entry for entry in entries}
        parameters = [by_name[name] for name in signature(member).parameters if name in by_name]
        code = f"from sktime_wind.evaluation import {member.__name__}\n{setup}".strip()
        sections = (
            summary,
            _PARAMETERS_HEADING + "\n".join(parameters),
            f"Examples\n--------\n{indent(code, '>>> ')}\n{example}",
        )
        member.__doc__ = "\n\n".join(sections)
        return member

    return complete
