"""The estimators that each format keeps a saved model of, their data, and the calls that are recorded."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sktime.forecasting.compose import ForecastingPipeline, TransformedTargetForecaster

import sktime_wind as wind
from sktime_wind.baselines import make_baseline

FOLDER = Path(__file__).parent
N_TRAINING, N_NEW = 120, 10
LEADS = [1, 2, 3, 4]
N_AFTER_A_MONTH = N_TRAINING + 30 * 24


def farm():
    X = pd.read_csv(FOLDER / "format_1" / "simulated_farm.csv", index_col=0, parse_dates=True).asfreq("h")
    return X.pop("power"), X


def forecasts_only():
    y, X = farm()
    return y, X[["nwp_speed"]]


def power_only():
    y, X = farm()
    return y, X[[]]


def panel(site=farm):
    """Two sites of different sizes, not in sorted order."""
    y, X = site()
    sites = {"west": (y, X), "east": (0.3 * y[::-1].set_axis(y.index), X[::-1].set_axis(X.index))}
    y, X = (
        pd.concat(parts, keys=list(sites), names=["site", "time"])
        for parts in zip(*sites.values(), strict=True)
    )
    return y.to_frame(), X


def zoned():
    """The clocks go forward between the training rows and the last that `update` sees."""
    index = pd.date_range("2024-03-25 21:00", periods=140, freq="h", tz="Europe/Berlin")
    return tuple(data.set_axis(index) for data in farm())


def with_runs():
    y, X = farm()
    runs = {f"speed[t+{lead}]": X["nwp_speed"].shift(-lead) for lead in [0, *LEADS]}
    return y, X[["mast_speed"]].assign(**runs)


def only_runs():
    y, X = with_runs()
    return y, X.drop(columns="mast_speed")


def with_capacity():
    y, X = farm()
    available = np.resize([99.0, 99.0, 60.0, 0.0, 99.0, 30.0, 99.0], len(y))
    return y * available / 99, X.assign(available=available)


def with_limit():
    y, X = farm()
    limit = np.resize([np.nan, np.nan, 30.0, 30.0, np.nan, 0.0, np.nan], len(y))
    return np.fmin(y, limit), X.assign(limit=limit)


def with_faults():
    """A sentinel in the training rows, and an anemometer that freezes as they end."""
    y, X = farm()
    X.loc[X.index[40], "mast_speed"] = -99
    X.loc[X.index[117:128], "mast_speed"] = 7.5
    return y, X


def long_farm():
    """The farm's rows over and over, with a swell that no repeat shares."""
    y, X = farm()
    times = np.arange(N_AFTER_A_MONTH + 20)
    index = pd.date_range(y.index[0], periods=len(times), freq="h")
    y, X = (data.iloc[times % len(y)].set_axis(index) for data in (y, X))
    return y * (0.8 + 0.2 * np.cos(times / 50)), X


def growing_fleet():
    """The site in the middle, by name, is the one that joins."""
    y, X = panel(long_farm)
    return tuple(pd.concat([data, 0.9 * data.loc[["west"]].rename({"west": "north"})]) for data in (y, X))


def wide():
    y, X = farm()
    return pd.DataFrame({"west": y, "east": 0.3 * y[::-1].to_numpy()}), X


def with_total():
    y, X = panel()
    total = y.groupby(level="time").sum(), X.loc["west"]
    return tuple(
        pd.concat([data, pd.concat({"__total": own}, names=["site"])])
        for data, own in zip((y, X), total, strict=True)
    )


class Case(NamedTuple):
    estimator: object
    data: Callable = farm
    pretrain: bool = False
    n_rows: int = N_TRAINING  # that it has seen when it is saved; those after fit come in daily updates
    joins: str | None = None  # a site that fit does not see, and the last update brings


def cases():
    training = {"max_steps": 30, "batch_size": 16, "random_state": 0}
    # A file with the pretrained member holds its weights, so only one trained case has it.
    window = training | {"window_length": 12, "n_members": 1, "use_zero_shot": False}
    weather = {"known_future": ("nwp_speed",), "capacity": 99.0}
    graph = window | {"width": 4, "channels": 2}
    attention = window | {"width": 8, "n_modes": 2, "patch_length": 4}
    plain = graph | {"recipe": "plain"}

    def weather_to_power(**settings):
        return wind.WeatherToPowerForecaster(width=4, known_future="all", **training | settings)

    steps = [wind.ScadaCleaner(), wind.WindFeatures(), wind.CorrelationSelector(n_features=1)]
    pipeline = ForecastingPipeline([*steps, wind.MSTGCNForecaster(**plain | weather)])
    return {
        "mstgcn": Case(wind.MSTGCNForecaster(**graph | {"n_members": 2, "use_zero_shot": True})),
        "mstgcn_published": Case(wind.MSTGCNForecaster.as_published(**graph | weather | {"n_heads": 2})),
        "time_attention": Case(wind.TimeAttentionForecaster(**attention | weather)),
        "time_attention_published": Case(wind.TimeAttentionForecaster.as_published(**attention)),
        "network": Case(wind.NetworkForecaster(network_params={"width": 4}, n_modes=1, **window)),
        "weather_to_power": Case(weather_to_power()),
        "zero_shot": Case(wind.ZeroShotForecaster(), lambda: panel(power_only)),
        "nielsen": Case(wind.NielsenForecaster()),
        "persistence": Case(make_baseline("persistence")),
        "ridge": Case(make_baseline("ridge", window_length=4)),
        "mlp": Case(make_baseline("mlp", window_length=4, hidden_size=4, **training)),
        "arima": Case(make_baseline("arima", order=(1, 0, 0), window_length=4)),
        "bilstm": Case(make_baseline("bilstm", network_params={"hidden_size": 2}, recipe="plain", **window)),
        "msf": Case(wind.MSFDecomposer()),
        "vmd": Case(wind.VMDDecomposer(n_modes=2, window_length=16)),
        "cleaner": Case(wind.ScadaCleaner()),
        "features": Case(wind.WindFeatures()),
        "selector": Case(wind.CorrelationSelector(n_features=1)),
        "panel": Case(wind.MSTGCNForecaster(**plain | weather, per_site=True), panel),
        "fleet": Case(wind.MSTGCNForecaster(**graph | weather), panel),
        "panel_weather_to_power": Case(weather_to_power(), lambda: panel(forecasts_only)),
        "panel_ridge": Case(make_baseline("ridge", window_length=4), panel),
        "panel_cleaner": Case(wind.ScadaCleaner(fill="forward"), lambda: panel(with_faults)),
        "panel_msf": Case(wind.MSFDecomposer(), panel),
        "pretrained": Case(wind.MSTGCNForecaster(**graph | weather), pretrain=True),
        "pipeline": Case(TransformedTargetForecaster([wind.ScadaCleaner(99.0), pipeline]), with_faults),
        "runs": Case(wind.MSTGCNForecaster(**graph), with_runs),
        "runs_weather_to_power": Case(weather_to_power(n_members=1), only_runs),
        "runs_ridge": Case(make_baseline("ridge", window_length=4), with_runs),
        "capacity_column": Case(wind.MSTGCNForecaster(**plain, capacity="available"), with_capacity),
        "limit_column": Case(wind.MSTGCNForecaster(**graph, limit="limit"), with_limit),
        "zoned": Case(wind.TimeAttentionForecaster(**attention | weather), zoned),
        "zoned_ridge": Case(make_baseline("ridge", window_length=4), zoned),
        "zoned_nielsen": Case(wind.NielsenForecaster(), zoned),
        "zoned_cleaner": Case(wind.ScadaCleaner(), zoned),
        "zoned_vmd": Case(wind.VMDDecomposer(n_modes=2, window_length=16), zoned),
        "month": Case(wind.MSTGCNForecaster(**graph), long_farm, n_rows=N_AFTER_A_MONTH),
        "trial": Case(wind.TimeAttentionForecaster(**attention | weather), long_farm, n_rows=480),
        "joined": Case(wind.MSTGCNForecaster(**graph | weather), growing_fleet, n_rows=480, joins="north"),
        "wide": Case(wind.TimeAttentionForecaster(**attention), wide),
        "wide_nielsen": Case(wind.NielsenForecaster(), wide),
        "total": Case(wind.MSTGCNForecaster(**graph | weather), with_total),
        "total_per_site": Case(wind.MSTGCNForecaster(**plain | weather, per_site=True), with_total),
        "weather_arima": Case(make_baseline("arima", order=(1, 0, 0), window_length=4, **weather)),
    }


def rows(data, start, stop=None):
    """The same rows of each site."""
    times = data.index.get_level_values(-1)
    return data[times.isin(times.unique()[start:stop])]


def is_transformer(estimator):
    return estimator.get_tag("object_type") == "transformer"


def fit(case):
    y, X = case.data()
    if case.joins:
        y, X = y.drop(case.joins, level="site"), X.drop(case.joins, level="site")
    if is_transformer(case.estimator):
        return case.estimator.fit(rows(X, 0, N_TRAINING), rows(y, 0, N_TRAINING))
    if case.pretrain:
        case.estimator.pretrain(*(rows(data, 0, 100) for data in panel()), fh=LEADS)
    model = case.estimator.fit(rows(y, 0, N_TRAINING), X=rows(X, 0, N_TRAINING), fh=LEADS)
    for start in range(N_TRAINING, case.n_rows, 24):
        model.update(*(rows(data, start, start + 24) for data in (y, X)))
    if case.joins:
        model.update(*(rows(data, case.n_rows - 200, case.n_rows) for data in case.data()))
    return model


def output(estimator, X, start):
    """The forecast from the row before `start`, or the transform of the rows from it."""
    if is_transformer(estimator):
        return estimator.transform(rows(X, start, start + N_NEW)).to_numpy(float)
    columns = [estimator.predict(X=rows(X, start))]
    if estimator.get_tag("capability:pred_int"):
        columns.append(estimator.predict_quantiles(X=rows(X, start), alpha=[0.05, 0.45, 0.9]))
    return np.column_stack(columns)


def outputs(estimator, case):
    """By the suffix of its file: what a fitted estimator gives as it is, and after a few more rows."""
    (y, X), start = case.data(), case.n_rows
    found = {".before.txt": output(estimator, X, start)}
    new_y, new_X = (rows(data, start, start + N_NEW) for data in (y, X))
    if is_transformer(estimator):
        return found | {".txt": output(estimator.update(new_X, update_params=False), X, start)}
    if estimator.get_tag("capability:pred_int") and hasattr(estimator, "predict_scenarios"):
        found[".paths.txt"] = estimator.predict_scenarios(X=rows(X, start), n_scenarios=8, random_state=0)
    if hasattr(estimator, "explain"):
        found[".explain.txt"] = estimator.explain(X=rows(X, start))
    return found | {".txt": output(estimator.update(new_y, X=new_X, update_params=False), X, start + N_NEW)}
