"""Totals, energy and ramps of a frame of scenarios, in each of its layouts."""

import numpy as np
import pandas as pd
import pytest

from sktime_wind.evaluation import RampHitRate, block_energy, ramp_probability, total_paths

TIMES = pd.date_range("2024-03-30 22:30", periods=56, freq="30min", tz="Europe/Brussels", name="time")
A, B, C = (pd.DataFrame(values, TIMES) for values in np.random.default_rng(0).uniform(0, 100, (3, 56, 20)))
PANEL = pd.concat({"a": A, "b": B, "c": C}, names=["site"])
NESTED = {
    ("north", "a"): A,
    ("north", "b"): B,
    ("north", "__total"): A + B,
    ("south", "c"): C,
    ("__total", "__total"): A + B + C,
}
LAYOUTS = {
    "panel": PANEL,
    "shuffled": PANEL.sample(frac=1, random_state=0),
    "hierarchy": pd.concat(NESTED, names=["region", "site"]),
    "columns": pd.concat({"c": C, "a": A, "b": B}, axis=1),
    "columns with a total": pd.concat({"c": C, "__total": A + B + C, "a": A, "b": B}, axis=1),
}


@pytest.mark.parametrize("paths", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_counts_each_site_once(paths):
    total, capacity = A + B + C, {"a": 100, "b": 150, "c": 200}
    pd.testing.assert_frame_equal(total_paths(paths), total, check_freq=False)
    np.testing.assert_allclose(block_energy(paths), [total.sum() / 2])
    np.testing.assert_allclose(block_energy(paths, "4h"), block_energy(total, "4h"))
    np.testing.assert_allclose(block_energy(paths, by_site=True).xs("b", level="site"), [B.sum() / 2])
    np.testing.assert_allclose(ramp_probability(paths, capacity), ramp_probability(total, 450))
    of_each = ramp_probability(paths, capacity, by_site=True)
    assert len(of_each) == 3 * 52
    np.testing.assert_allclose(of_each.xs("b", level="site"), ramp_probability(B, 150))


def test_only_whole_blocks_are_given_and_a_day_follows_the_clock():
    day = block_energy(A, "1D")
    assert day.index.tolist() == [pd.Timestamp("2024-03-31", tz=TIMES.tz)]
    assert len(A.loc["2024-03-31"]) == 46
    np.testing.assert_allclose(day, [A.loc["2024-03-31"].sum() / 2])
    np.testing.assert_allclose(block_energy(A, "1D", stamps="end"), [A.iloc[4:50].sum() / 2])
    assert len(block_energy(A.drop(TIMES[20]), "1h")) == len(block_energy(A, "1h")) - 1


def test_energy_without_dates_or_with_periods():
    np.testing.assert_allclose(block_energy(A.reset_index(drop=True)), [A.sum()])
    periods = A.set_axis(pd.period_range("2024-01-01", periods=56, freq="15min"))
    np.testing.assert_allclose(block_energy(periods, "1h").iloc[0], A.iloc[:4].mean())


def test_a_ramp_is_the_one_that_the_metrics_count():
    chances, change = ramp_probability(A, 100, threshold=0.3, window=2), A.diff(2).iloc[2:]
    np.testing.assert_allclose(chances["rise"], (change >= 30).mean(axis=1))
    np.testing.assert_allclose(chances["fall"], (change <= -30).mean(axis=1))
    np.testing.assert_allclose(chances["ramp"], (change.abs() >= 30).mean(axis=1))
    hits = RampHitRate(100, threshold=0.3, window=2, by_index=True)(A[0], A[0])
    assert ramp_probability(A[[0]], 100, 0.3, 2).query("ramp == 1").index.equals(hits.dropna().index)


def test_a_window_counts_steps_and_not_rows():
    every_other = ramp_probability(A.iloc[::2], 100, freq="30min")
    np.testing.assert_allclose(every_other, ramp_probability(A, 100).iloc[::2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: block_energy(A.quantile([0.1, 0.9], axis=1).T), "Quantiles will not do"),
        (lambda: total_paths(A[0]), "what predict_scenarios returned"),
        (lambda: total_paths(PANEL.iloc[:-1]), "no value for 2024-04-01 03:00.* at site 'c'"),
        (lambda: total_paths(pd.concat([A, A])), "more than once"),
        (lambda: block_energy(A.drop(TIMES[1])), "no row for 2024-03-30 23:00"),
        (lambda: block_energy(A.iloc[:30], "1D"), "fill no block"),
        (lambda: block_energy(A.reset_index(drop=True), "1D"), "index of dates"),
        (lambda: ramp_probability(A.iloc[:4], 100), "window=4 steps apart"),
        (lambda: ramp_probability(PANEL, {"a": 1, "b": 1}), "no value for the site 'c'"),
        (lambda: ramp_probability(A, "available"), "capacity must be"),
        (lambda: ramp_probability(A, 100, threshold=20), "threshold must be"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
