"""`Service`: the verbs of the command, on one folder."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import pandas as pd
from filelock import FileLock

from .. import InputFaultWarning, StaleRunWarning, evaluation, market
from ..saving.files import replace_file
from . import outputs
from .archive import TABLES, Archive
from .arrivals import take_in
from .config import TOTAL, load_settings
from .inputs import Inputs
from .models import Models
from .outcome import Outcome
from .starter import write_starter

_SECONDS_TO_WAIT, _RECENT_PRICES = 3600, pd.Timedelta("60D")


class Service:
    """Forecasts from the files in a folder, as its wind.toml says. The command `sktime-wind` calls this.

    Each method's `now` is a stamp, by default the clock's. One with no offset is in wind.toml's zone.

    Examples
    --------
    >>> from sktime_wind import Service
    >>> Service.init("my farms").settings.forecast.gate
    '12:00'
    """

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        self.settings = load_settings(Path(folder, "wind.toml"))
        self._state, self._forecasts = self.folder / "state", self.folder / "forecasts"

    @classmethod
    def init(cls, folder: str | PathLike[str]) -> Self:
        """Write a commented wind.toml, and the files of a simulated fleet."""
        write_starter(Path(folder))
        return cls(folder)

    def fit(self, now: Any = None) -> Outcome:
        """Read the new files, and fit a model to the history. It replaces the last one, which is kept."""
        with self._session(now) as (now, models, outcome):
            models.save(model := models.fitted(models.inputs.cutoff(now)))
            outcome.sites = self._status(model, range(1, 2))
        return outcome

    def run(self, now: Any = None) -> Outcome:
        """Read the new files, update, forecast, write and save. Then refit, if that is due."""
        with self._session(now) as (now, models, outcome):
            model = models.as_of(cutoff := models.inputs.cutoff(now))
            if is_past := model.cutoff[0] > cutoff:
                outcome.notes.append("The model has seen later rows, so one was fitted for this time alone.")
            rows = self._forecast(models.fitted(cutoff) if is_past else model, now, models.inputs, outcome)
            outcome.path = str(self._forecasts / f"{outputs.file_stem(now)}{' replayed' * is_past}.csv")
            replace_file(Path(outcome.path), text := outputs.as_csv(rows).encode("utf-8-sig"))
            if not is_past:
                replace_file(self._forecasts / "latest.csv", text)
                outputs.append_to_log(rows, self._forecasts / "log.csv", now, models.inputs.archive)
            if hasattr(model, "service_") and not is_past:
                models.save(model)
                models.refit_if_due(model)
        return outcome

    def status(self) -> Outcome:
        """How the last `fit` or `run` went, and what each site's forecast rested on."""
        if not (path := self._state / "status.json").exists():
            raise FileNotFoundError(f"Nothing has run in {self.folder} yet. Begin with `sktime-wind fit`.")
        return msgspec.json.decode(path.read_bytes(), type=Outcome)

    def history(self, now: Any = None) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """The y and X that `fit` would learn from, for backtests of your own."""
        with self._session(now, is_recorded=False) as (now, models, _):
            return models.history(models.inputs.cutoff(now))

    def report(self, now: Any = None) -> Outcome:
        """Write report.html, of the log or, until some of that can be scored, of a backtest."""
        own = self.settings
        title = "Issued forecasts"
        results = {}
        with self._session(now, is_recorded=False) as (now, models, outcome):
            y, X = models.history(models.inputs.cutoff(now))
            prices = models.inputs.prices(y.index[0][1], now)
            gate = own.gate and {"gate": own.gate}
            meter: dict[str, Any] = gate or {"stamps": own.stamps, "meter_delay": own.meter_delay}
            with suppress(ValueError):  # there is no log, or none of it was issued in time for a reading
                log = outputs.read_logs(self._forecasts, list(own.capacity))
                results["forecast"] = evaluation.score_log(log, y, capacity=own.capacity, **meter)
                if prices and "bid" in log:
                    results["optimal bid"] = evaluation.score_log(log.assign(forecast=log["bid"]), y, **meter)
            if not any(result.actuals.notna().any(axis=None) for result in results.values()):
                when: dict[str, Any] = gate or {"fh": own.n_leads, "step": "6h"}
                model, title = own.model.build(own.capacity), "Backtest"
                result = evaluation.backtest(model, y, X, alpha=outputs.DECILES, **when)
                results = {"forecast": result}
                if prices:
                    results["optimal bid"] = result.optimal_bid(prices)
            labels: dict[str, Any] = {"title": f"{title}: {self.folder.resolve().name}", "unit": own.unit}
            labels["currency"] = own.prices.currency if own.prices else ""
            outcome.path = str(self.folder / "report.html")
            evaluation.write_report(results, outcome.path, prices=prices, X=X, **labels)
        return outcome

    @contextmanager
    def _session(self, now: Any, is_recorded: bool = True) -> Iterator[tuple[pd.Timestamp, Models, Outcome]]:
        """Hold the folder, take in its new files, and turn warnings into the outcome's notes."""
        for folder in (self._state, self._forecasts):
            folder.mkdir(exist_ok=True)
        lock = FileLock(self._state / "lock", _SECONDS_TO_WAIT)
        recorder = warnings.catch_warnings(record=True)
        with lock, closing(Archive(self._state / "archive.sqlite")) as archive, recorder as caught:
            warnings.simplefilter("always", InputFaultWarning)
            warnings.simplefilter("ignore", StaleRunWarning)  # only that at the cutoff matters
            for folder in (self.folder, self._state, self._forecasts):
                for unfinished in folder.glob(".*.part"):
                    unfinished.unlink()
            archive.executescript(TABLES)
            outcome = Outcome(str(now := self._time(now)))
            models = Models(self._state, self.settings, Inputs(self.settings, archive), outcome)
            try:
                outcome.problems += take_in(self.folder, self.settings, archive)
                yield now, models, outcome
            except BaseException as error:
                outcome.failure, error.__notes__ = str(error) or repr(error), outcome.problems
                raise
            finally:
                told = (str(own.message) for own in caught if issubclass(own.category, UserWarning))
                outcome.notes += dict.fromkeys(told)
                if is_recorded and "replayed" not in Path(outcome.path).stem:
                    replace_file(self._state / "status.json", msgspec.json.encode(outcome))

    def _time(self, now: Any) -> pd.Timestamp:
        time = pd.Timestamp.now("UTC").floor("s") if now is None else pd.Timestamp(now)
        time = time if time.tz else time.tz_localize(self.settings.zone, ambiguous="NaT", nonexistent="NaT")
        if time is pd.NaT:
            raise ValueError(f"{now!r} is not one time in {self.settings.zone}. Add its offset from UTC.")
        return time.tz_convert(self.settings.zone)

    def _forecast(self, model: Any, now: pd.Timestamp, inputs: Inputs, outcome: Outcome) -> pd.DataFrame:
        gate = self.settings.gate
        leads = gate.leads(model, now) if gate else range(1, self.settings.n_leads + 1)
        table, deciles = outputs.forecast_table(model, leads, sorted(self.settings.forecast.quantiles))
        try:
            if prices := inputs.prices(now - _RECENT_PRICES, now):
                sizes = self.settings.capacity | {TOTAL: sum(self.settings.capacity.values())}
                table["bid"] = market.optimal_bid(deciles, prices, cutoff=model.cutoff, capacity=sizes)
        except ValueError as error:
            outcome.problems.append(f"The bid is the mean. {error}")
            table["bid"] = table["forecast"]
        outcome.sites = self._status(model, leads)
        states = {name: site["state"] for name, site in outcome.sites.items()}
        return outputs.as_rows(table, now, states | {TOTAL: "degraded" if outcome.exit_code else "ok"})

    def _status(self, model: Any, leads: range) -> dict[str, dict[str, str]]:
        # It needs no column, since the model has the runs.
        X = pd.DataFrame(index=pd.MultiIndex.from_product([model.sites_, model.cutoff]))
        sites = model.status(X, leads).reindex(list(self.settings.capacity)).fillna({"state": "not forecast"})
        is_late = pd.to_timedelta(sites["silent_for"]) > self.settings.late_after
        sites.loc[is_late & (sites["state"] == "ok"), "state"] = "late"
        text = sites.round({"availability": 2, "weather_lost": 2}).map(str)
        return text.mask(sites.isna(), "").to_dict("index")
