"""The weather as a model reads it: derived, filled in where it is missing, and with its doubt."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..data.panel import Panel
from ..data.sites import SiteChange
from ..data.timegrid import rows_in_a_day, rows_in_an_hour
from ..schema import Part, Schema
from .derivation import Derivation, at_leads
from .filling import Filling
from .scaling import learned_power

# A doubt is the share of what the weather usually tells of power that is lost with its missing values.
TRUSTED = 0.15  # up to this, weather is learned from, and power is judged against it
USELESS = 0.8  # beyond this, it is not read
_NEGLIGIBLE = 0.002
_MOST_USUAL = 0.6
_CARRIED_HOURS = 12
_SHORT_SHARE = 0.8  # of the fullest driver's values
_FEWEST_DAYS = 7  # of a variable with under half as many values as another


@dataclass(frozen=True, eq=False)
class WeatherReader(Part):
    """Columns by valid time and variables of runs are filled in apart, each from its own kind."""

    derivation: Derivation
    fillings: tuple[Filling | None, Filling | None]  # of the two kinds
    usual_doubt: np.ndarray  # [site, lead of the runs, or 1]; NaN where training had no weather

    schema = Schema("weather_reader", "derivation fillings usual_doubt")

    @classmethod
    def learn(cls, panel: Panel, derivation: Derivation) -> Self:
        """Learn from the training rows. Refuses those in which no site has weather."""
        groups, power, step = _groups(derivation, panel), learned_power(panel), panel.grid.step
        loads = power[:, None], at_leads(power, panel.roles.run_leads)
        n_rows = [(~np.isnan(groups[0][:, 0])).sum(1), (~np.isnan(groups[1])).any(2).sum(1)]
        enough = max(min(_FEWEST_DAYS * rows_in_a_day(step), np.hstack(n_rows).max() / 2), 1)
        fillings = [
            Filling.learn(values, load, counts >= enough, _CARRIED_HOURS * rows_in_an_hour(step))
            if values.shape[-1]
            else None
            for values, load, counts in zip(groups, loads, n_rows, strict=True)
        ]
        return cls(derivation, (fillings[0], fillings[1]), np.empty(0))._with_usual_doubt(panel, groups)

    @property
    def memory(self) -> int:
        """How many rows before it a row that is read depends on."""
        ahead, leads = self.fillings[0], self.derivation.roles.run_leads
        return max(len(ahead.persistence) if ahead else 0, int(leads.max(initial=0)))

    def read(self, panel: Panel, most_doubt: float = TRUSTED) -> tuple[Panel, np.ndarray]:
        """The derived panel, with NaN where the doubt is larger, and the doubt [site, time, lead or 1]."""
        (ahead, runs), doubt = self._filled(panel, _groups(self.derivation, panel))
        usual = self.usual_doubt[:, None]
        doubt = np.nan_to_num((doubt - usual) / (1 - usual), nan=1.0)
        doubt = np.where(doubt > USELESS, 1, doubt * (doubt > _NEGLIGIBLE))
        if (is_hidden := doubt > most_doubt).any():
            ahead = ahead if panel.roles.runs else np.where(is_hidden[:, None], np.nan, ahead)
            runs = np.where(is_hidden[..., None], np.nan, runs) if panel.roles.runs else runs
        return self.derivation.panel_of(panel, ahead[:, 0], runs), doubt

    def with_sites(self, change: SiteChange, newcomers: Panel | None) -> Self:
        """Once sites have joined or left."""
        groups = _groups(self.derivation, newcomers) if newcomers else (None, None)
        ahead, runs = (
            own and own.with_sites(change, new) for own, new in zip(self.fillings, groups, strict=True)
        )
        reader = replace(self, fillings=(ahead, runs), usual_doubt=change.apply(self.usual_doubt))
        if newcomers is None:
            return reader
        theirs = reader.with_sites(SiteChange(np.flatnonzero(change.is_new)), None)
        usual = theirs._with_usual_doubt(newcomers, _groups(self.derivation, newcomers)).usual_doubt
        return replace(reader, usual_doubt=change.apply(self.usual_doubt, usual))

    def _with_usual_doubt(self, panel: Panel, groups: list[np.ndarray]) -> Self:
        """What is usually missing, such as a short model's far leads, is what the members learn with."""
        _, doubt = self._filled(panel, groups)
        is_learnable = (doubt <= _MOST_USUAL) & ~np.isnan(learned_power(panel))[..., None]
        middle = (is_learnable.sum(1, keepdims=True) - 1).clip(0) // 2
        usual = np.take_along_axis(np.sort(np.where(is_learnable, doubt, np.nan), 1), middle, 1)
        return replace(self, usual_doubt=usual[:, 0])

    def _filled(self, panel: Panel, groups: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
        """Both kinds without gaps, and the doubt before the usual one is taken off."""
        filled, lost, whole = list(groups), [np.zeros(values.shape[:-1]) for values in groups], 0.0
        for kind, filling in enumerate(self.fillings):
            if filling:
                filled[kind], lost[kind] = filling.apply(groups[kind])
                whole += filling.importance.sum()
        if not panel.roles.runs:
            return filled, (lost[0][:, 0, :, None] / whole) ** 2
        return filled, (
            (np.nan_to_num(at_leads(lost[0][:, 0], panel.roles.run_leads)) + lost[1]) / whole
        ) ** 2


def doubt_at(doubt: np.ndarray, panel: Panel, cutoffs: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The doubt of a panel's last rows as [cutoff, site, lead]."""
    times = cutoffs[:, None] - panel.last_row - 1
    if panel.roles.runs:
        return doubt[:, times, np.searchsorted(panel.roles.run_leads, leads)].swapaxes(0, 1)
    return doubt[:, times + leads, 0].swapaxes(0, 1)


def with_short_variables(derivation: Derivation, panel: Panel, horizon: int) -> Derivation:
    """The derivation, told which variables have a short archive, or a short reach within the horizon."""
    ahead, runs = _groups(derivation, panel)
    known = ahead, runs[:, :, panel.roles.run_leads <= horizon]
    shares = np.hstack([(~np.isnan(own)).sum((0, 1, 2)) / max(np.prod(own.shape[:-1]), 1) for own in known])
    by_name = dict(zip((*derivation.of_ahead, *derivation.of_runs), shares, strict=True))
    fullest = max(by_name[name] for name in derivation.drivers)
    return replace(
        derivation, short=tuple(name for name in by_name if by_name[name] < _SHORT_SHARE * fullest)
    )


def _groups(derivation: Derivation, panel: Panel) -> list[np.ndarray]:
    """The derived weather as `Filling` takes it. What a row's run lacks, an earlier row's may still hold."""
    ahead, runs = derivation.apply(panel)
    leads = panel.roles.run_leads.tolist()
    for place in np.flatnonzero(np.isnan(runs[:, :, :-1]).any((0, 1, 3)))[::-1]:
        own, age = runs[:, :, place], leads[place + 1] - leads[place]
        np.copyto(own[:, age:], runs[:, :-age, place + 1], where=np.isnan(own[:, age:]))
    return [ahead[:, None], runs]
