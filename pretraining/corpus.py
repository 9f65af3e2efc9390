"""The series that the zero-shot network learns from, and the ways in which they are varied.

The sources hold few independent spells of weather, and a network would learn those by heart. So each draw is
resampled, mixed, warped and given a daily cycle of its own.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from sktime_wind.datasets.simulated_weather import red_noise

STEP_MINUTES = (5, 10, 15, 20, 30, 60)
STEP_CHANCES = (0.08, 0.17, 0.27, 0.03, 0.1, 0.35)
DAYS_OF_CONTEXT, DAYS_OF_CUTOFFS, DAYS_AHEAD = 58, 24, 2
# These share their weather with the test rows of the manual's tasks.
SUMMER_2020 = slice("2020-06-01", "2020-09-30")
WITHHELD_WEEKS = 6  # one week in this many is never a target, to tell learning from learning by heart
SIMULATED_SHARE = 0.15


class Source(NamedTuple):
    load: np.ndarray  # [site, time], as a share of each site's peak
    withheld: np.ndarray  # [time]
    minutes: int
    weight: float


class Series(NamedTuple):
    load: np.ndarray
    others: np.ndarray | None  # the rest of the fleet's mean load
    withheld: np.ndarray


# name: the file, its columns of power, and how often it is drawn
FILES = {
    "aemo": ("fleets/aemo_2020_power", None, 22),
    "sdwpf": ("fleets/sdwpf_2021_power", None, 10),
    "la_haute_borne": ("fleets/la_haute_borne_power", None, 10),
    "kelmarsh": ("fleets/kelmarsh_2018_power", None, 3),
    "taiwan": ("fleets/taiwan_power", None, 4),
    "elia": ("totals/elia_belgium", ["power"], 12),
    "eirgrid": ("totals/eirgrid_power", None, 14),
    "bpa": ("totals/bpa", ["power"], 14),
    "hornsea": ("totals/hornsea1_power", ["generation_mw"], 8),
}


def read_sources(folder: Path) -> dict[str, Source]:
    sources = {}
    for name, (file, columns, weight) in FILES.items():
        table = pd.read_parquet(folder / f"{file}.parquet", columns=columns).astype(float)
        if name in ("aemo", "sdwpf"):
            table = table.iloc[: int(0.8 * len(table))]
        else:
            table.loc[SUMMER_2020] = np.nan
        # Fleets grow, so each year has its own peak.
        peaks = table.groupby(table.index.year).transform("quantile", 0.999)
        load = (table / peaks.where(peaks > 0)).clip(-0.03, 1.03)
        weeks = (table.index - pd.Timestamp(0)).days // 7
        minutes = (table.index[1] - table.index[0]) // pd.Timedelta("1min")
        sources[name] = Source(
            load.to_numpy(np.float32).T.copy(), np.asarray(weeks % WITHHELD_WEEKS == 0), minutes, weight
        )
    return sources


def draw(sources: list[Source], minutes: int, rng: np.random.Generator) -> Series:
    """A varied series at this step, long enough for context, cutoffs and leads."""
    n_rows = (DAYS_OF_CONTEXT + DAYS_OF_CUTOFFS + DAYS_AHEAD) * 1440 // minutes
    load, others, withheld = _pick(sources, minutes, n_rows, rng)
    if rng.random() < 0.25:
        second, share = _pick(sources, minutes, n_rows, rng), rng.uniform(0.05, 0.5)
        load, withheld = (1 - share) * load + share * second.load, withheld | second.withheld
    if rng.random() < 0.1:
        others = _pick(sources, minutes, n_rows, rng).load  # a fleet whose sites have nothing in common
    elif rng.random() < 0.55:
        others = None
    cycle = _daily_cycle(n_rows, minutes, rng) if rng.random() < 0.5 else 0.0
    exponent, gain = np.exp(rng.normal(0, 0.2)), rng.uniform(1, 1.3) if rng.random() < 0.25 else 1.0

    def warped(series: np.ndarray) -> np.ndarray:
        angle = np.arcsin(np.clip(gain * series, 0, 1) ** (exponent / 2))
        # A daily cycle moves the wind, which shows least in a calm and at rated power.
        return np.sin(
            (angle + cycle * np.sqrt(np.sin(2 * angle).clip(0))).clip(0, np.pi / 2)
        ) ** 2 + series.clip(max=0)

    return Series(
        _as_metered(warped(load), minutes, rng), None if others is None else warped(others), withheld
    )


def _pick(sources: list[Source], minutes: int, n_rows: int, rng: np.random.Generator) -> Series:
    if rng.random() < SIMULATED_SHARE:
        return _simulate(minutes, n_rows, rng)
    usable = [source for source in sources if source.minutes <= 2 * minutes]
    weights = np.array([source.weight for source in usable])
    source = usable[rng.choice(len(usable), p=weights / weights.sum())]
    # Played faster, slower or backwards, a spell of weather is a new one.
    speed = np.exp(rng.uniform(-0.5, 0.5)) if rng.random() < 0.4 else 1.0
    width, n_sites = max(round(speed * minutes / source.minutes), 1), len(source.load)
    rows = (rng.integers(source.load.shape[1]) + np.arange(n_rows * width))[
        :: -1 if rng.random() < 0.25 else 1
    ]
    sites = rng.permutation(n_sites)[:12]
    n_own = 1 if rng.random() < 0.5 else rng.integers(1, len(sites) + 1)
    load = source.load[sites].take(rows, axis=1, mode="wrap")
    load[:, rows % source.load.shape[1] < 1440 // source.minutes] = np.nan  # where the source's ends meet
    n_others = rng.integers(1, len(sites) - n_own + 1) if n_own < len(sites) else 0
    own, others = (
        _mean(_mean(part).reshape(-1, width).T) for part in (load[:n_own], load[n_own : n_own + n_others])
    )
    withheld = source.withheld.take(rows, mode="wrap").reshape(-1, width).any(1)
    return Series(own, others if n_others else None, withheld)


def _mean(rows: np.ndarray) -> np.ndarray:
    count = (~np.isnan(rows)).sum(0)
    return np.nansum(rows, 0) / np.where(count, count, np.nan)


def _simulate(minutes: int, n_rows: int, rng: np.random.Generator) -> Series:
    """Wind from noise with several memories, through a power curve. The others may lie upwind or downwind."""
    hours, delay = minutes / 60, round(rng.normal(0, 2) * 60 / minutes)

    def noise(memory_hours: float) -> np.ndarray:
        return red_noise(rng, (n_rows,), hours / memory_hours)

    def weather() -> np.ndarray:
        smooth = np.convolve(
            noise(rng.uniform(10, 35)), np.hanning(3 + round(rng.uniform(0, 8) / hours)), "same"
        )
        return smooth / smooth.std() + rng.uniform(0.1, 0.5) * noise(200) + gusts * noise(rng.uniform(0.3, 3))

    gusts, shared = np.exp(rng.uniform(-3.5, -1)), rng.uniform(0.3, 1)
    own, middle, steepness = weather(), rng.uniform(0, 0.8), rng.uniform(0.8, 2)
    others = shared * np.roll(own, delay) + np.sqrt(1 - shared**2) * weather()
    calm = rng.uniform(0, 0.04)
    load, others = (
        ((ndtr(steepness * (wind - middle)) - calm) / (1 - calm)).clip(0) for wind in (own, others)
    )
    return Series(load, others, np.zeros(n_rows, bool))


def _daily_cycle(n_rows: int, minutes: int, rng: np.random.Generator) -> np.ndarray:
    """Two harmonics that drift with the season, and are stronger on some days than on others."""
    days, cycle = np.arange(n_rows) * minutes / 1440, np.zeros(n_rows)
    knots, memory = np.arange(days[-1] + 2), rng.uniform(15, 120)
    for harmonic, size in ((1, 1.0), (2, 0.35)):
        amplitude = np.interp(days, knots, red_noise(rng, (len(knots), 2), 1 / memory) @ [1, 1j])
        cycle += size * (amplitude * np.exp(2j * np.pi * harmonic * days)).real
    strength = np.interp(days, knots, 1 + 0.5 * red_noise(rng, (len(knots),), 0.5)).clip(0)
    return abs(rng.normal(0, 0.1)) * strength * cycle


def _as_metered(load: np.ndarray, minutes: int, rng: np.random.Generator) -> np.ndarray:
    """With the gaps, the coarse readings or the interpolation that exports have."""
    rows = np.arange(len(load))
    if rng.random() < 0.05:
        kept = rows[rng.integers(6) :: rng.integers(2, 7)]
        load = np.interp(rows, kept, load[kept])
    if rng.random() < 0.05:
        load = np.round(load * 50) / 50
    if rng.random() < 0.08:
        load = np.where(rng.random(len(load)) < rng.uniform(0, 0.5), np.nan, load)
    for start in rng.integers(len(load), size=rng.poisson(0.4)):
        load[start : start + round(np.exp(rng.uniform(0, 6)) * 60 / minutes)] = np.nan
    return load
