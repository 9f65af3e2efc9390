"""The manual's fixed tasks on public data, and their score. One site is a fleet of one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sktime_wind.datasets import load_gefcom2014, load_german_tso, load_kaggle_site, load_stategrid

DECILES = np.arange(1, 10) / 10
SITES = ("stategrid-3h", "50hertz-24h", "location1-48h", "location1-48h-nwp", "gefcom1-24h-nwp")
FLEETS = ("aemo-12h", "gefcom-12h", "gefcom-24h-nwp", "sdwpf-2h")
# The horizon, the time of each day's cutoff, and the first lead that is scored.
DAY_AHEAD = {
    "baram": (35, "04:00", 12),
    "hornsrev": (24, "00:00", 1),
    "cnr": (24, "00:00", 1),
    "longyuan": (96, "23:45", 1),
}
LAST_GEFCOM_ROW = "2013-12-01 00:00"


@dataclass(frozen=True)
class Task:
    """Models learn from the first 80% of the rows, and forecast from cutoffs spread over the rest."""

    power: pd.DataFrame  # a column for each site, sorted
    X: pd.DataFrame | None  # for a fleet, on (site, time)
    horizon: int
    known_ahead: bool = False
    daily_cutoff: str | None = None  # then the last 30% of the rows are forecast, once a day
    first_lead: int = 1

    @property
    def is_fleet(self):
        return self.power.shape[1] > 1

    @property
    def n_training(self):
        return int((0.7 if self.daily_cutoff else 0.8) * len(self.power))

    @property
    def leads(self):
        return np.arange(1, self.horizon + 1)

    @cached_property
    def peaks(self):
        """Errors are divided by these, so that small and large sites count alike."""
        return self.power[: self.n_training].quantile(0.995).to_numpy()

    @cached_property
    def cutoffs(self):
        """Rows at which most of a fleet has reported; for one site, those with no gap ahead."""
        if self.daily_cutoff:
            rows = self.power.index.indexer_at_time(self.daily_cutoff)
            rows = rows[(rows + 1 >= self.n_training) & (rows + self.horizon < len(self.power))]
            return rows[np.isfinite(self.columns[rows[:, None] + self.leads]).all((1, 2, 3))]
        count, measured = 160 if self.is_fleet else 250, self.power.notna().to_numpy()
        rows = np.linspace(self.n_training, len(measured) - self.horizon, count).astype(int) - 1
        if self.is_fleet:
            return rows[measured[rows].mean(1) > 0.5]
        return rows[measured[rows[:, None] + np.r_[0, self.leads], 0].all(1)]

    @cached_property
    def columns(self):
        """X as [row, site, column]."""
        if self.X is None:
            return np.empty((*self.power.shape, 0))
        sites = [self.X.loc[site] for site in self.power] if self.is_fleet else [self.X]
        return np.stack([own.reindex(self.power.index) for own in sites], 1)

    def y(self, n_rows=None):
        """Power as a forecaster takes it."""
        table = self.power[:n_rows]
        if not self.is_fleet:
            return table.iloc[:, 0]
        return pd.concat(dict(table.items()), names=["site", "time"]).to_frame("power")

    def without_test_rows(self):
        return replace(self, power=self.power[: self.n_training])

    def score(self, mean, quantiles=None):
        """From [cutoff, site, lead] and [..., decile] to MSE and pinball loss, as shares of persistence's."""
        power, peaks = self.power.to_numpy(), self.peaks[:, None]
        truth = power[self.cutoffs[:, None] + self.leads].swapaxes(1, 2)
        changes = (truth - power[self.cutoffs, :, None]) / peaks
        known = np.isfinite(changes) & (self.leads >= self.first_lead)
        scores = {"MSE": np.mean(((truth - mean) / peaks)[known] ** 2) / np.mean(changes[known] ** 2)}
        if quantiles is not None:
            misses = ((truth[..., None] - quantiles) / peaks[..., None])[known]
            pinball = np.mean(misses * (DECILES - (misses < 0)))
            scores["pinball"] = pinball / (np.abs(changes[known]).mean() / 2)
            scores["80% coverage"] = np.mean((misses[:, 0] >= 0) & (misses[:, -1] <= 0))
        return scores


def load_task(folder, name):
    """One of `SITES`, `FLEETS` or `DAY_AHEAD`, from the folder of the public data sets."""
    if name in DAY_AHEAD:
        return day_ahead_task(folder / "day-ahead", name)
    if name == "stategrid-3h":
        y, X = load_stategrid(folder / "stategrid" / "site1_first_20000.csv")
        speeds = X[["speed_10m", "speed_50m", "speed_hub"]]
        return Task(y.to_frame(), speeds.where(speeds >= 0), 12)
    if name == "50hertz-24h":
        return Task(load_german_tso(folder / "german-tso" / "50Hertz.csv")[0].to_frame(), None, 96)
    if name.startswith("location1"):
        y, X = load_kaggle_site(folder / "kaggle-sites" / "Location1.csv")
        speeds = X[["windspeed_100m", "windspeed_10m", "windgusts_10m"]]
        return Task(y.to_frame(), speeds, 48, known_ahead=name.endswith("nwp"))
    if name == "gefcom1-24h-nwp":
        y, X = load_gefcom2014(folder / "gefcom2014", site=1)
        return Task(y[:LAST_GEFCOM_ROW].to_frame(), gefcom_weather(X), 24, known_ahead=True)
    if name.startswith("gefcom"):
        y, X = load_gefcom2014(folder / "gefcom2014")
        power = y["power"].unstack("site")[:LAST_GEFCOM_ROW]
        return Task(power, gefcom_weather(X), 24, True) if name.endswith("nwp") else Task(power, None, 12)
    file = {"aemo-12h": "aemo_2020_power.parquet", "sdwpf-2h": "sdwpf_2021_power.parquet"}[name]
    return Task(pd.read_parquet(folder / "fleets" / file).astype(float).sort_index(axis=1), None, 12)


def day_ahead_task(folder, name):
    """The weather keeps its raw columns. Where runs overlap, the earliest is read."""
    power = pd.read_parquet(folder / f"{name}_power.parquet").astype(float).sort_index(axis=1)
    runs = pd.read_parquet(folder / f"{name}_nwp.parquet").sort_values("issue_time")
    power = power[: runs["valid_time"].max()]
    runs = runs.drop_duplicates(["model", "site", "valid_time"]).drop(columns="issue_time")
    weather = {}
    for site in power:
        own = runs[runs["site"] == site] if runs["site"].nunique() > 1 else runs
        table = own.drop(columns="site").pivot(index="valid_time", columns="model").dropna(axis=1, how="all")
        table.columns = [f"{model.lower()}_{variable}" for variable, model in table.columns]
        # Filled here, so that the peers and the choice of cutoffs have every row too.
        weather[site] = table.astype(float).reindex(power.index).interpolate(limit=2, limit_area="inside")
    X = pd.concat(weather, names=["site", "time"]) if len(weather) > 1 else weather[site]
    horizon, cutoff, first_lead = DAY_AHEAD[name]
    return Task(power, X, horizon, True, cutoff, first_lead)


def gefcom_weather(X):
    """GEFCom2014's forecasts, with the speed at hub height first."""
    speeds = {"speed_100m": np.hypot(X.u100, X.v100), "speed_10m": np.hypot(X.u10, X.v10)}
    return pd.DataFrame(speeds).join(X[["u100", "v100"]])
