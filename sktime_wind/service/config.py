"""wind.toml, checked. The template beside this file describes each key."""

from datetime import tzinfo
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import pandas as pd
from msgspec import Meta

import sktime_wind

from ..checks import check_choice, to_duration
from ..data.names import name_key
from ..io.tables.options import as_zone
from ..market.gate import Gate

TOTAL = "total"
_HOUR, _NOT_EMPTY = pd.Timedelta("1h"), Meta(min_length=1)
_FORECASTERS = "MSTGCNForecaster", "TimeAttentionForecaster", "WeatherToPowerForecaster", "ZeroShotForecaster"


class Section(msgspec.Struct, forbid_unknown_fields=True):
    """A table of wind.toml."""


class SiteSection(Section):
    name: Annotated[str, _NOT_EMPTY]
    capacity: Annotated[float, Meta(gt=0)]
    aliases: list[str] = []
    coordinates: tuple[float, float] | None = None


class MeasurementsSection(Section):
    files: str
    power: str | None = None
    site: str | None = None
    belongs_to: str | None = None
    sensors: list[str] = []
    step: pd.Timedelta | None = None
    read: dict[str, Any] = {}

    def __post_init__(self) -> None:
        _check_names("read", self.read, sktime_wind.read_measurements, "path site columns freq")
        if bool(self.power) != bool(self.site or self.belongs_to) or (self.sensors and not self.power):
            raise ValueError("`power` needs `site` or `belongs_to`, and they and `sensors` need `power`")


class WeatherSection(Section):
    name: Annotated[str, _NOT_EMPTY]
    files: str
    delay: pd.Timedelta
    max_age: pd.Timedelta | None = None
    issued_in_name: str | None = None
    read: dict[str, Any] = {}

    def __post_init__(self) -> None:
        _check_names("read", self.read, sktime_wind.read_runs, "source coordinates issued")


class ForecastSection(Section):
    horizon: pd.Timedelta | None = None
    gate: str | None = None
    day_start: str = "00:00"
    quantiles: Annotated[frozenset[Annotated[float, Meta(gt=0, lt=1)]], _NOT_EMPTY] = frozenset([0.1, 0.9])

    def __post_init__(self) -> None:
        if bool(self.horizon) == bool(self.gate):
            raise ValueError("Give either `horizon` or `gate`")
        Gate(self.gate or "12:00", day_start=self.day_start)


class PricesSection(Section):
    day_ahead: float | str
    surplus: float | str
    shortfall: float | str
    currency: str = ""
    impact: float = 0.0
    bands: list[tuple[float, float]] = []
    files: str | None = None
    delay: pd.Timedelta | None = None
    read: dict[str, Any] = {}

    def __post_init__(self) -> None:
        _check_names("read", self.read, sktime_wind.read_measurements, "path site")
        values = self.day_ahead, self.surplus, self.shortfall
        if not any(isinstance(own, str) for own in values) == bool(self.files) == (self.delay is not None):
            raise ValueError("Prices that name a column need `files` and `delay`, and numbers take neither")
        numbers = (0, 0, 0) if self.files else values
        sktime_wind.market.Prices(*numbers, impact=self.impact, bands=dict(self.bands))


class ModelSection(Section):
    forecaster: str = _FORECASTERS[0]
    parameters: dict[str, Any] = {}
    history: pd.Timedelta = 400 * 24 * _HOUR
    refit_every: pd.Timedelta | None = None

    def __post_init__(self) -> None:
        check_choice("`forecaster`", self.forecaster, _FORECASTERS)
        kind = getattr(sktime_wind, self.forecaster)
        _check_names("parameters", self.parameters, kind, "capacity known_future limit")
        self.build(None)._check_parameters()

    def build(self, capacity: dict[str, float] | None) -> Any:
        """The forecaster, seeded so that a run can be repeated."""
        parameters = {"random_state": 0, **self.parameters, "capacity": capacity}
        return getattr(sktime_wind, self.forecaster)(**parameters)


class Settings(Section, kw_only=True):
    zone: tzinfo
    step: pd.Timedelta
    unit: str = "MW"
    stamps: Literal["start", "end"] = "start"
    meter_delay: pd.Timedelta = 0 * _HOUR
    late_after: pd.Timedelta = _HOUR
    sites: Annotated[list[SiteSection], _NOT_EMPTY]
    measurements: Annotated[list[MeasurementsSection], _NOT_EMPTY]
    weather: list[WeatherSection] = []
    forecast: ForecastSection
    prices: PricesSection | None = None
    model: ModelSection = msgspec.field(default_factory=ModelSection)

    def __post_init__(self) -> None:
        if not self.step or _HOUR % self.step:
            raise ValueError("`step` must divide an hour")
        names = [TOTAL, *(name for site in self.sites for name in (site.name, *site.aliases))]
        for key, own in {"sites": names, "weather": [source.name for source in self.weather]}.items():
            if (is_repeat := pd.Index(map(name_key, own)).duplicated()).any():
                raise ValueError(f"The name {own[is_repeat.argmax()]!r} in `{key}` is already taken")
        if unknown := {source.belongs_to for source in self.measurements} - {None, *self.capacity}:
            raise ValueError(f"`measurements.belongs_to` is {unknown.pop()!r}, which is not in `sites`")

    @property
    def capacity(self) -> dict[str, float]:
        return {site.name: site.capacity for site in self.sites}

    @property
    def names(self) -> dict[str, str]:
        """The site that each name or alias means."""
        return {name: site.name for site in self.sites for name in (site.name, *site.aliases)}

    @property
    def gate(self) -> Gate | None:
        """The market's, if bids are for tomorrow."""
        time = self.forecast.gate
        start = self.forecast.day_start
        return Gate(time, stamps=self.stamps, meter_delay=self.meter_delay, day_start=start) if time else None

    @property
    def n_leads(self) -> int:
        """The largest lead. With a gate, a run may come just after midnight, before a day of 25 hours."""
        return -(-(self.forecast.horizon or 49 * _HOUR + self.meter_delay) // self.step)


def load_settings(path: Path) -> Settings:
    """A mistake gets an error that names its key."""
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Settings, dec_hook=_decode)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ValueError(f"{path}: {str(error).replace('$.', '')}") from error


def fingerprint(*parts: Any) -> str:
    """Text that changes when these settings do."""
    return msgspec.json.encode(parts, enc_hook=str).decode()


def _decode(kind: type, value: Any) -> Any:
    return to_duration("It", value) if kind is pd.Timedelta else as_zone(value)


def _check_names(key: str, arguments: dict[str, Any], function: Any, but: str) -> None:
    allowed = [name for name in signature(function).parameters if name not in but.split()]
    for name in arguments:
        check_choice(f"A key of `{key}`", name, allowed)
