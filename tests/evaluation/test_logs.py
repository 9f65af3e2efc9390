import io
import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sktime_wind import ImpossibleReadingsWarning, NielsenForecaster, backtest, compare, make_wind_farm
from sktime_wind.evaluation import score_log
from sktime_wind.market import Gate

TIMES = pd.date_range("2024-10-20", "2024-10-30", freq="h", tz="Europe/Brussels")
Y = pd.Series(np.random.default_rng(0).uniform(10, 90, len(TIMES)), TIMES, name="power")
HOUR = pd.Timedelta("1h")


def log_of(result):
    """What a service would have written down, two minutes after each cutoff's row had ended."""
    log = result.forecasts.stack().dropna().rename("forecast").reset_index()
    cutoffs, leads = log.pop("cutoff"), log.pop("lead")
    return log.assign(issue_time=cutoffs + pd.Timedelta("62min"), valid_time=cutoffs + leads * HOUR)


def issue(when, value, day="2024-10-27"):
    issued = pd.Timestamp(when, tz="Europe/Brussels")
    return pd.DataFrame({"issue_time": issued, "valid_time": Y[day].index, "forecast": float(value)})


@pytest.mark.parametrize("y", [Y, pd.DataFrame({"b": Y, "a": 100 - Y})], ids=["series", "fleet"])
@pytest.mark.parametrize("options", [{"fh": 3}, {"gate": "12:00"}])
def test_a_backtests_own_log_scores_as_the_backtest(y, options):
    result = backtest(NielsenForecaster(), y, start=0.5, capacity=100, **options)
    logged = score_log(log_of(result).sample(frac=1, random_state=0), y, capacity=100)
    pd.testing.assert_frame_equal(logged.forecasts, result.forecasts)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(logged)).scores(), result.scores())
    assert compare({"log": logged, "backtest": result}, reference="backtest").loc["log", "skill"] == 0


def test_a_csv_with_offsets_and_quantiles_is_read_as_it_is():
    log = issue("2024-10-26 11:00", 50).rename(columns={"forecast": "MW"}).assign(**{"0.9": 80, "0.1": 20})
    result = score_log(pd.read_csv(io.StringIO(log.to_csv(index=False))), Y)
    assert result.alpha == [0.1, 0.9]
    assert result.scores()["coverage"].item() == Y["2024-10-27"].between(20, 80).mean()


def test_a_gate_takes_the_newest_issue_that_met_it():
    log = pd.concat(
        [issue("2024-10-26 06:00", 1), issue("2024-10-26 12:00", 2)[:10], issue("2024-10-26 12:01", 3)]
    )
    assert score_log(log, Y, gate="12:00").stitched()["forecast"].tolist() == [2] * 10 + [1] * 15


def test_with_fh_each_cutoff_gets_what_had_been_issued_by_then():
    log = pd.concat([issue("2024-10-26 11:00", 1), issue("2024-10-27 09:30", 2)])
    forecasts = score_log(log, Y, fh=2).forecasts
    assert forecasts.loc["2024-10-27 07:00":"2024-10-27 10:00", 2].tolist() == [1, 1, 2, 2]
    assert forecasts.iloc[-1].isna().tolist() == [False, True]


def test_a_value_issued_after_its_row_was_known_is_not_scored():
    late = issue("2024-10-27 20:00", 1)
    assert score_log(late, Y).stitched().index.hour.tolist() == [20, 21, 22, 23]
    assert score_log(late, Y, stamps="end").stitched().index.hour.tolist() == [21, 22, 23]
    assert score_log(late, Y, meter_delay="1h").forecasts.index.hour.tolist() == [18]


def test_forecasts_that_run_past_the_measurements_wait_for_them():
    assert score_log(issue("2024-10-26 11:00", 1), Y[:"2024-10-27 05:00"]).scores()["n"].item() == 7


def test_compare_scores_only_what_every_log_forecast():
    whole = pd.concat(
        [issue("2024-10-23 11:00", 1, "2024-10-24"), issue("2024-10-24 11:00", 1, "2024-10-25")]
    )
    assert compare({"a": score_log(whole, Y), "b": score_log(whole[:-4], Y)})["n"].tolist() == [44] * 3


def test_elias_forecast_scores_through_its_log_as_it_does_row_by_row(data_dir):
    as_log = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "elia.py"))["as_log"]
    data = pd.read_parquet(data_dir / "totals" / "elia_belgium.parquet").astype(float)
    data = data.tz_localize("UTC").tz_convert("Europe/Brussels")["2023-12-31":"2024-12-31"]
    log, errors = as_log(data["fc_day_ahead_11h"]), (data["fc_day_ahead_11h"] - data["power"])["2024":]
    scores = score_log(log, data["power"], gate="12:00").scores().loc["overall"]
    assert (scores["n"], scores["mse"]) == pytest.approx((errors.count(), (errors**2).mean()))
    with pytest.raises(ValueError, match="issued in time"):
        score_log(log, data["power"], gate="10:45")


LOG = issue("2024-10-26 11:00", 1)


@pytest.mark.parametrize(
    ("log", "y", "options", "message"),
    [
        (LOG.drop(columns="issue_time"), Y, {}, "named 'issue_time'"),
        (LOG.rename(columns={"forecast": "a"}).assign(b=2), Y, {}, "'forecast'"),
        (pd.concat([LOG, LOG]), Y, {}, "several rows"),
        (LOG.assign(issue_time="26/10/2024"), Y, {}, "must be a date"),
        (LOG.assign(issue_time="2024-10-26"), Y, {}, "time zone"),
        (LOG.assign(valid_time=LOG["valid_time"] + HOUR / 4), Y, {}, "off the grid"),
        (LOG.assign(forecast=np.inf), Y, {}, "infinite"),
        (LOG.assign(site=range(25)), Y, {}, "several sites"),
        (LOG, Y.asfreq("15min").ffill(), {}, "one row in 4"),
        (LOG, Y[:"2024-10-25"], {}, "issued in time"),
        (LOG, Y, {"gate": "10:00"}, "issued in time"),
        (LOG, Y, {"gate": Gate(), "stamps": "end"}, "With a gate"),
        (LOG, pd.DataFrame({"a": Y, "b": Y}), {}, "named 'site'"),
        (LOG.assign(site="c"), pd.DataFrame({"a": Y, "b": Y}), {}, "the site 'c'"),
    ],
)
def test_a_bad_log_is_explained(log, y, options, message):
    with pytest.raises(ValueError, match=message):
        score_log(log, y, **options)


FARM = make_wind_farm(24 * 30, freq="h")[0]


def daily_log(y=FARM):
    """A fair forecast of each day but the first, issued at 11:00 on the day before."""
    forecast = (y + np.random.default_rng(0).normal(0, y.max() / 8, len(y))).clip(0, y.max())[24:]
    issued = forecast.index.normalize() - 13 * HOUR
    return pd.DataFrame({"issue_time": issued, "valid_time": forecast.index, "forecast": forecast.to_numpy()})


@pytest.mark.parametrize("options", [{}, {"gate": "12:00"}, {"capacity": 99}])
@pytest.mark.parametrize("junk", [-9999, -99, 999, 65535, 5000, -500, 1e20])
@pytest.mark.parametrize("column", ["forecast", "0.9"])
def test_a_value_that_cannot_be_a_forecast_is_left_out(column, junk, options):
    log = daily_log().assign(**{"0.9": 99.0})
    is_junk = (log.index % 50 == 7) | (log.index // 24 == 3)
    with pytest.warns(ImpossibleReadingsWarning, match=f"{is_junk.sum()} in log") as caught:
        result = score_log(log.assign(**{column: log[column].mask(is_junk, junk)}), FARM, **options)
    assert len(caught) == 1
    pd.testing.assert_frame_equal(result.scores(), score_log(log[~is_junk], FARM, **options).scores())


@pytest.mark.parametrize(("factor", "remedy"), [(1000, "Divide"), (0.001, "Multiply")])
@pytest.mark.parametrize("n_rows", [48, len(FARM)])
def test_a_log_in_another_unit_is_refused(factor, remedy, n_rows):
    y, log = FARM[:n_rows], daily_log()
    wrong = log.assign(forecast=factor * log["forecast"])
    with pytest.raises(ValueError, match=f"another unit.*{remedy}"):
        score_log(wrong, y)
    with pytest.raises(ValueError, match=f"site 'b'.*{remedy}"):
        score_log(pd.concat([log.assign(site="a"), wrong.assign(site="b")]), pd.DataFrame({"a": y, "b": y}))


@pytest.mark.parametrize("has_capacity", [False, True])
@pytest.mark.parametrize("size", [20, 300, 1200])
@pytest.mark.parametrize(("whole", "unit"), [(1, "a share"), (100, "a percentage")])
def test_a_log_in_shares_of_capacity_is_refused(whole, unit, size, has_capacity):
    y = pd.Series(FARM.to_numpy() * size / 99, FARM.index)
    log, capacity = daily_log(y), size if has_capacity else None
    assert score_log(log, y, capacity=capacity).scores()["n"].item() == len(log)
    with pytest.raises(ValueError, match=f"{unit} of capacity"):
        score_log(log.assign(forecast=log["forecast"] * whole / size), y, capacity=capacity)


def test_a_log_in_megawatts_is_not_taken_for_percentages():
    y = pd.Series(FARM.to_numpy() / 2, FARM.index)
    with pytest.raises(ValueError, match="Multiply those forecasts by 1000"):
        score_log(daily_log(y), 1000 * y)


@pytest.mark.parametrize("days", [[4], range(20, 29)])
def test_a_part_in_another_unit_is_not_scored(days):
    log = daily_log()
    is_other = (log.index // 24).isin(days)
    with pytest.raises(ValueError, match="another unit"):
        score_log(log.assign(forecast=log["forecast"] * np.where(is_other, 1000, 1)), FARM)
    with pytest.warns(ImpossibleReadingsWarning):
        result = score_log(log.assign(forecast=log["forecast"] / np.where(is_other, 1000, 1)), FARM)
    assert result.scores()["n"].item() == (~is_other).sum()


@pytest.mark.filterwarnings("error")
def test_a_bad_forecast_and_a_missed_outage_are_scored():
    log, noise = daily_log(), np.random.default_rng(0).normal(0, 0.05, len(FARM))
    stopped = FARM.mask(FARM.index.day > 10, noise)
    cases = [(log.assign(forecast=factor * log["forecast"]), FARM) for factor in (0, 0.1, 3)]
    cases += [(log, y) for y in (stopped, 0 * FARM, pd.Series(noise, FARM.index))]
    cases.append(
        (log.assign(forecast=stopped[::-1].shift(24).dropna().to_numpy()), stopped[::-1].set_axis(FARM.index))
    )
    for bad, y in cases:
        assert score_log(bad, y).scores()["n"].item() == len(log)
