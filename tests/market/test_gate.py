"""Market time, against days counted with the standard library."""

from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sktime.forecasting.compose import make_reduction
from sktime.forecasting.naive import NaiveForecaster
from tiny_models import as_runs, assert_close, tiny

from sktime_wind import MSTGCNForecaster, NielsenForecaster, backtest, compare
from sktime_wind.baselines import PersistenceBaseline
from sktime_wind.market import Gate

CHANGES = [
    ("Europe/Brussels", "2024-03-31", 23),
    ("Europe/Brussels", "2024-10-27", 25),
    ("Australia/Sydney", "2024-04-07", 25),
    ("Australia/Sydney", "2024-10-06", 23),
    ("America/Santiago", "2024-09-08", 23),  # its midnight does not exist
    ("America/Havana", "2024-11-03", 25),  # and this one comes twice
]


def around(zone="Europe/Brussels", day="2024-10-27", minutes=60):
    """Random power from noon 8 days before a day to the end of the second after it."""
    first, last = (pd.Timestamp(day) + pd.Timedelta(hours=hours) for hours in (-180, 72))
    index = pd.date_range(first.tz_localize(zone), last.tz_localize(zone), freq=f"{minutes}min")[:-1]
    return pd.Series(np.random.default_rng(0).uniform(10, 90, len(index)), index, name="power")


def bid_stamps(result, cutoff):
    leads = result.forecasts.loc[cutoff].dropna().index
    return result.y.index[result.y.index.get_loc(cutoff) + leads]


@pytest.mark.parametrize("minutes", [15, 30, 60])
@pytest.mark.parametrize(("zone", "day", "hours"), CHANGES)
def test_each_gate_bids_the_next_local_day_from_its_last_complete_row(zone, day, hours, minutes):
    y, step = around(zone, day, minutes), timedelta(minutes=minutes)
    result = backtest(PersistenceBaseline(), y, gate="12:00", start=0.5)
    lengths = {}
    for cutoff in result.forecasts.index:
        gate = datetime.combine(cutoff.date(), time(12), ZoneInfo(zone)).astimezone(UTC)
        tomorrow = cutoff.date() + timedelta(days=1)
        assert cutoff + step == gate
        assert bid_stamps(result, cutoff).equals(y.index[y.index.date == tomorrow])
        assert list(Gate().leads(y[:cutoff].index)) == result.forecasts.loc[cutoff].dropna().index.tolist()
        lengths[str(tomorrow)] = len(bid_stamps(result, cutoff)) * minutes / 60
    assert lengths.pop(day) == hours
    assert list(lengths.values()) == [24] * 3
    assert result.actuals.isna().equals(result.forecasts.isna())
    assert result.stitched()["actual"].equals(y[result.stitched().index[0] :].rename("actual"))


@pytest.mark.parametrize("minutes", [15, 30, 60])
@pytest.mark.parametrize(("zone", "day"), [change[:2] for change in CHANGES[:4]])
def test_no_row_after_the_gate_is_read(zone, day, minutes):
    y = around(zone, day, minutes)
    X = y.to_frame("mast_speed") / 10
    gates = pd.date_range(pd.Timestamp(day) - pd.Timedelta("12h"), periods=3, freq="D").tz_localize(zone)
    model = tiny(MSTGCNForecaster, capacity=100.0)
    result = backtest(model, y, X, gate="12:00", start=gates[0])

    def bids_with_changes_from(stamp):
        factor = np.where(y.index >= stamp, 0.5, 1)
        return backtest(
            result.forecaster, y * factor, X.mul(factor, axis=0), gate="12:00", fit=False
        ).forecasts

    assert result.forecaster.trained_until_ < gates[0]
    for n_bids, gate in enumerate(gates[:2], 1):
        bids = bids_with_changes_from(gate)
        np.testing.assert_array_equal(bids[:n_bids], result.forecasts[:n_bids])
        assert (bids - result.forecasts).iloc[n_bids].abs().max() > 0
    last_row_changed = bids_with_changes_from(gates[1] - pd.Timedelta(minutes=minutes))
    assert (last_row_changed - result.forecasts).iloc[1].abs().max() > 0


@pytest.mark.parametrize(
    ("gate", "cutoff", "first"),
    [
        (Gate("12:00", stamps="end"), "12:00", "01:00"),
        (Gate("12:00", meter_delay="10min"), "10:00", "00:00"),
        (Gate("12:00", stamps="end", meter_delay="26h"), "10:00", "01:00"),
        (Gate("9:30"), "08:00", "00:00"),
        (Gate(time(0, 10), meter_delay="30min"), "22:00", "00:00"),
    ],
)
def test_end_stamps_and_a_late_meter_are_declared_in_the_gate(gate, cutoff, first):
    y = around(day="2024-06-15")
    result = backtest(NielsenForecaster(), y, gate=gate, start=0.5)
    assert set(result.forecasts.index.strftime("%H:%M")) == {cutoff}
    assert result.stitched().index[0].strftime("%H:%M") == first
    assert list(gate.leads(result.forecaster)) == result.forecasts.columns.tolist()


def test_the_market_may_keep_another_clock_than_the_index():
    y = around()
    local = backtest(NielsenForecaster(), y, gate="12:00", start=0.5)
    utc = backtest(NielsenForecaster(), y.tz_convert("UTC"), gate=Gate(zone="Europe/Brussels"), start=0.5)
    pd.testing.assert_frame_equal(utc.forecasts.tz_convert("Europe/Brussels"), local.forecasts)


def test_periods_and_a_fleet_are_bid_too():
    y = around().tz_localize(None)[:"2024-10-26"]
    assert backtest(NielsenForecaster(), y.to_period("h"), gate="12:00", start=0.5).forecasts.shape == (3, 24)
    result = backtest(
        NielsenForecaster(), pd.DataFrame({"a": around(), "b": around()}), gate="12:00", start=0.5
    )
    assert result.scores("site")["n"].tolist() == [97, 97]


def test_service_gives_the_backtests_bid_on_the_long_day():
    y = around()
    result = backtest(tiny(MSTGCNForecaster), y, gate="12:00", start="2024-10-24", alpha=[0.1, 0.9])
    model = result.forecaster.update(y["2024-10-24":"2024-10-26 11:00"], update_params=False)
    bid = model.predict(fh=Gate().leads(model))
    assert len(bid) == 25
    assert_close(bid, result.stitched().loc["2024-10-27", "forecast"])
    assert result.quantiles[0.9].isna().equals(result.forecasts.isna())


def test_a_day_needs_no_weather_for_an_hour_that_it_lacks():
    y = around()
    X = as_runs(y.rename("speed") / 10, range(1, 38))
    X.loc[X.index.day != 26, "speed[t+37]"] = np.nan
    result = backtest(tiny(MSTGCNForecaster), y, X, gate="12:00", start="2024-10-27")
    assert (len(result.forecasts), result.n_skipped) == (2, 0)


@pytest.mark.parametrize(
    "model", [NaiveForecaster(), make_reduction(LinearRegression(), "multioutput", window_length=2)]
)
def test_sktimes_forecasters_bid_days_of_any_length(model):
    result = backtest(model, around(), gate="12:00", start=0.5, refit_every="1D")
    assert result.forecasts.count(axis=1).tolist() == [24, 25, 24, 24]
    assert result.n_fits == 4


def test_compare_takes_a_gate_and_knows_persistence_through_the_gaps():
    table = compare(
        {"persistence": PersistenceBaseline(), "n": NielsenForecaster()}, around(), start=0.5, gate="12:00"
    )
    assert table["n"].tolist() == [97, 97]


@pytest.mark.parametrize(("zone", "day"), [change[:2] for change in CHANGES])
def test_a_step_of_days_follows_the_clock_and_one_of_hours_does_not(zone, day):
    y = around(zone, day, 30)
    daily, elapsed = (
        backtest(NielsenForecaster(), y, fh=2, start=y.index[48], step=step).forecasts.index
        for step in ("1D", "24h")
    )
    assert daily.strftime("%H:%M").tolist() == ["11:30"] * 10
    assert elapsed.equals(y.index[47:-2:48])


def test_all_leads_cover_a_clock_change_that_is_still_to_come():
    assert Gate().all_leads(around(day="2024-06-15").index) == range(13, 38)
    assert Gate().all_leads(around("UTC").index) == range(13, 37)


def test_service_counts_from_a_late_cutoff_and_refuses_one_past_the_gate():
    y = around(day="2024-06-15")
    assert Gate().leads(y[:"2024-06-15 09:00"].index) == range(15, 39)
    with pytest.raises(ValueError, match="after the gate of 2024-06-15 12:00"):
        Gate().leads(y[:"2024-06-15 12:00"].index)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (around(), {"gate": "noon"}, "time of day"),
        (around(), {"gate": 12}, "time of day"),
        (around(), {"gate": "12:00+01:00"}, "zone="),
        (around(), {"gate": "12:00", "fh": 3}, "Leave out fh"),
        (around(), {"gate": "12:00", "start": 0.95}, "first day to bid for"),
        (around(), {"gate": Gate(zone="Asia/Kolkata")}, "inside a row"),
        (around("UTC").tz_localize(None), {"gate": Gate(zone="UTC")}, "tz_localize"),
        (around().reset_index(drop=True), {"gate": "12:00"}, "index of dates"),
        (around(), {"fh": 1, "step": "90min"}, "whole steps"),
        (around(), {"fh": 1, "step": "24"}, "with a unit"),
    ],
)
def test_a_bad_schedule_is_explained(y, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        backtest(NielsenForecaster(), y, **options)


@pytest.mark.parametrize("options", [{"zone": "Mars/Olympus"}, {"stamps": "mid"}, {"meter_delay": "-1h"}])
def test_a_bad_gate_is_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Gate("12:00", **options)


@pytest.mark.parametrize(
    ("zone", "closes", "start", "first", "hours"),
    [
        ("Europe/London", "09:00", "23:00", "2024-03-30 23:00", 23),
        ("Australia/Brisbane", "12:00", "04:00", "2024-03-31 04:00", 24),
    ],
)
def test_a_markets_day_need_not_start_at_midnight(zone, closes, start, first, hours):
    gate, now = Gate(closes, day_start=start), pd.Timestamp(f"2024-03-30 {closes}", tz=zone)
    y = pd.Series(np.arange(240.0), pd.date_range("2024-03-25", periods=240, freq="h", tz=zone))
    seen = y.index[y.index < now]
    leads = gate.leads(seen)
    assert (seen[-1] + pd.Timedelta(hours=leads[0]), len(leads)) == (pd.Timestamp(first, tz=zone), hours)
    assert gate.leads(seen, now) == leads
    assert gate.leads(seen, now.tz_localize(None)) == leads
    bid = backtest(PersistenceBaseline(), y, gate=gate, start="2024-03-29").forecasts.loc[seen[-1]]
    assert list(bid.dropna().index) == list(leads)
