"""The model in service: fitted, brought up to date, and replaced only by one that is no worse."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import sktime_wind

from ..saving.files import load_model, replace_file, save_model
from .arrivals import POWER
from .config import Settings, fingerprint
from .inputs import Inputs
from .outcome import Outcome

_LONGEST_TRIAL, _MEMORY = pd.Timedelta("14D"), pd.Timedelta("70D")
_CUTOFFS_IN_A_TRIAL = 60


@dataclass
class Models:
    """A model's `service_` is saved with it: what it was fitted for, and what it has seen of the archive."""

    folder: Path
    settings: Settings
    inputs: Inputs
    outcome: Outcome

    def as_of(self, cutoff: pd.Timestamp) -> Any:
        """The saved model, or else the previous, a new or the pretrained one, moved on to the cutoff."""
        for path in filter(Path.exists, (self.folder / "model", self.folder / "previous model")):
            try:
                if (model := load_model(path)).service_["fitted for"] != self._purpose():
                    self.outcome.notes.append("wind.toml has changed, so the model is fitted again.")
                    break
                return model if model.cutoff[0] > cutoff else self._updated(model, cutoff)
            except (AttributeError, OSError, ValueError) as error:
                self.outcome.problems.append(f"The {path.name} cannot be used. {error}")
        try:
            return self.fitted(cutoff)
        except ValueError as error:
            self.outcome.problems.append(f"No model can be fitted, so the pretrained one stands in. {error}")
            stand_in = sktime_wind.ZeroShotForecaster(self.settings.capacity, random_state=0)
            return stand_in.fit(self.inputs.readings(cutoff - _MEMORY, cutoff)[[POWER]])

    def fitted(self, cutoff: pd.Timestamp) -> Any:
        """A new model, of the history up to the cutoff."""
        y, X = self.history(cutoff)
        leads = range(1, self.settings.n_leads + 1)
        model = self.settings.model.build(self.settings.capacity).fit(y, X, leads)
        model.service_ = {"fitted for": self._purpose(), "columns": [] if X is None else list(X), "new": True}
        model.service_ |= {"last refit": cutoff.value, "version": self.inputs.archive.version()}
        return model

    def history(self, cutoff: pd.Timestamp) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """y and X for training, from the first reading on."""
        readings = self.inputs.readings(cutoff - self.settings.model.history, cutoff)
        times = readings.index.get_level_values("time")
        if not len(measured := times[readings[POWER].notna()]):
            raise ValueError(f"No site has a reading up to {cutoff}. Check `measurements` and `sites`.")
        y, X, self.outcome.stale = self.inputs.with_weather(readings[times >= measured.min()])
        return y, X if X.shape[1] and self.settings.model.forecaster != "ZeroShotForecaster" else None

    def save(self, model: Any) -> None:
        """A new model's predecessor is kept."""
        if model.service_.pop("new", False) and (self.folder / "model").exists():
            replace_file(self.folder / "previous model", (self.folder / "model").read_bytes())
        save_model(model, self.folder / "model")

    def refit_if_due(self, model: Any) -> None:
        """Fit without the latest rows, and score both models on those, which neither has learned."""
        cutoff = model.cutoff[0]
        step = self.settings.step
        every = self.settings.model.refit_every
        if not every or cutoff.value - model.service_["last refit"] < every.value:
            return
        try:
            n_rows = min(_LONGEST_TRIAL, (cutoff - model.trained_until_) / 2) // step
            rival = self.fitted(cutoff - n_rows * step)
            trial = {"start": rival.cutoff[0] + step, "step": n_rows // _CUTOFFS_IN_A_TRIAL + 1, "fit": False}
            rows = self.history(cutoff)
            leads = self.settings.n_leads
            results = [sktime_wind.backtest(own, *rows, leads, **trial) for own in (rival, model)]
            new, old = sktime_wind.compare(dict(enumerate(results)))["rmse"].loc[[0, 1]]
            verdict = "replaces the model" if new <= old else "is set aside"
            self.outcome.notes.append(f"A refit {verdict}: its RMSE is {new:.4g}, and that was {old:.4g}.")
            model = self._updated(rival, cutoff) if new <= old else model
        except ValueError as error:
            self.outcome.problems.append(f"The refit failed, and the model is kept. {error}")
        model.service_["last refit"] = cutoff.value
        self.save(model)

    def _purpose(self) -> str:
        own = self.settings
        weather = [(one.name, one.delay, one.read) for one in self.settings.weather]
        inputs = own.zone, own.step, own.stamps, own.sites, own.measurements, weather
        return fingerprint(*inputs, own.n_leads, own.model.forecaster, own.model.parameters)

    def _updated(self, model: Any, cutoff: pd.Timestamp) -> Any:
        """With the new rows, and the days that have been corrected or have come late."""
        changed = self.inputs.archive.first_change(model.service_["version"]) or cutoff
        first = min(max(changed, cutoff - _MEMORY), model.cutoff[0])
        y, X, self.outcome.stale = self.inputs.with_weather(self.inputs.readings(first, cutoff))
        X = X.reindex(columns=model.service_["columns"]) if model.service_["columns"] else None
        try:
            model.update(y, X, update_params=False)
        except ValueError as error:
            self.outcome.problems.append(f"The new readings are set aside. {error}")
            model.update(y[y.index.get_level_values("time") > model.cutoff[0]] * float("nan"), X, False)
        model.service_["version"] = self.inputs.archive.version()
        return model
