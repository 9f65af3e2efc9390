"""From a folder of files to a forecast, whatever arrives."""

import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from sktime_wind import MSTGCNForecaster, Service, load_model
from sktime_wind.datasets.simulated_files import simulated_tables
from sktime_wind.evaluation import score_log
from sktime_wind.service import models, outputs
from sktime_wind.service.command import main

CAPACITY = {"north": 99.0, "=1+1": 60.0, "风电场": 42.0, "007": 20.0}
FIRST = pd.Timestamp("2024-02-01", tz="UTC")
READINGS, RUNS = simulated_tables(CAPACITY, FIRST, 70)
FITTED, HOUR, DAY = FIRST + pd.Timedelta("40D"), pd.Timedelta("1h"), pd.Timedelta("1D")
NOW = FITTED + DAY
SETTINGS = f"""
zone = "Europe/Berlin"
step = "1h"
sites = [{", ".join(f'{{ name = "{name}", capacity = {size} }}' for name, size in CAPACITY.items())}]
measurements = [{{ files = "in/*power*", power = "power", site = "site" }}]
weather = [{{ name = "nwp", files = "in/*runs*", delay = "9h" }}]
forecast = {{ horizon = "12h", quantiles = [0.9, 0.1] }}
prices = {{ day_ahead = 50, surplus = 40, shortfall = 80, currency = "EUR" }}
[model]
parameters = {{ max_steps = 2, n_members = 1, width = 8, window_length = 12 }}
"""


def readings(since, until):
    return READINGS[(READINGS["time"] >= since) & (READINGS["time"] < until)]


def edit(folder, old, new):
    text = (folder / "wind.toml").read_text("utf-8")
    assert old in text
    (folder / "wind.toml").write_text(text.replace(old, new), "utf-8")


def latest(folder):
    return pd.read_csv(folder / "forecasts" / "latest.csv", dtype={"site": str})


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my farms [a]")
    (folder / "in").mkdir()
    (folder / "wind.toml").write_text(SETTINGS, "utf-8")
    readings(FIRST, FITTED).to_csv(folder / "in" / "old power.csv", index=False)
    RUNS.to_csv(folder / "in" / "runs.csv", index=False)
    assert Service(folder).fit(FITTED).exit_code == 0
    return folder


@pytest.fixture
def folder(fitted, tmp_path):
    folder = shutil.copytree(fitted, tmp_path / "a folder")
    readings(FITTED, NOW).to_csv(folder / "in" / "power 1.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def clean(fitted, tmp_path_factory):
    folder = shutil.copytree(fitted, tmp_path_factory.mktemp("clean") / "folder")
    readings(FITTED, NOW).to_csv(folder / "in" / "power 1.csv", index=False)
    assert Service(folder).run(NOW).exit_code == 0
    return latest(folder)


def test_the_table_holds_each_site_the_total_a_bid_and_a_status(clean):
    assert list(clean) == ["issue_time", "valid_time", "site", "forecast", "0.1", "0.9", "bid", "status"]
    assert clean["site"].unique().tolist() == ["north", "'=1+1", "风电场", "'007", "total"]
    assert pd.to_datetime(clean["valid_time"][:12]).tolist() == list(pd.date_range(NOW, periods=12, freq="h"))
    sums = clean[:-12].groupby("valid_time")["forecast"].sum()
    assert clean["forecast"][-12:].to_numpy() == pytest.approx(sums, rel=1e-5)
    assert clean["bid"].between(clean["0.1"] - 0.01, clean["0.9"]).all()
    assert set(clean["status"]) == {"ok"}


def test_nothing_after_now_is_read(folder, clean):
    later = readings(NOW, NOW + 3 * DAY)
    later.assign(power=later["power"] / 3).to_csv(folder / "in" / "power 2.csv", index=False)
    RUNS[RUNS["issue_time"] > NOW - 9 * HOUR].assign(speed=1.0).to_csv(
        folder / "in" / "runs 2.csv", index=False
    )
    Service(folder).run(NOW + pd.Timedelta("59min"))
    assert latest(folder).iloc[:, 1:].equals(clean.iloc[:, 1:])


def test_leads_count_from_now_when_every_meter_is_silent(folder):
    service = Service(folder)
    for wait, state in [(5 * HOUR, "late"), (3 * DAY, "silent")]:
        assert service.run(NOW + wait).exit_code == 3
        assert pd.Timestamp(latest(folder)["valid_time"][0]) == NOW + wait
        assert (latest(folder)["status"][0], latest(folder)["forecast"].count()) == (state, 60)
    assert service.status().sites["north"]["silent_for"] == "3 days 00:00:00"


@pytest.mark.parametrize(
    "spoil", [lambda text: text[:-3], lambda text: b"", lambda text: b"\x00\xff" * 99 + b"\n"]
)
def test_a_broken_file_is_skipped_reported_and_tried_again(folder, clean, spoil):
    whole = (path := folder / "in" / "power 1.csv").read_bytes()
    path.write_bytes(spoil(whole))
    for _ in range(2):
        outcome = Service(folder).run(NOW)
        assert (outcome.exit_code, "power 1.csv is skipped" in outcome.describe()) == (3, True)
    assert latest(folder)["forecast"].notna().all()
    path.write_bytes(whole)
    assert Service(folder).run(NOW).exit_code == 0
    assert latest(folder).equals(clean)


def test_a_correction_replaces_its_rows_and_files_may_be_deleted(folder, clean):
    day = readings(FITTED, NOW)
    day.assign(power=day["power"] / 2).to_csv(folder / "in" / "power 1.csv", index=False)
    Service(folder).run(NOW)
    assert not latest(folder).equals(clean)
    for path in (folder / "in").iterdir():
        path.unlink()
    day.to_csv(folder / "in" / "power 0.csv", index=False)
    Service(folder).run(NOW)
    assert latest(folder).equals(clean)


def test_only_new_files_are_read(folder, monkeypatch):
    Service(folder).run(NOW)
    monkeypatch.setattr("sktime_wind.service.archive.Archive.add", lambda *_: pytest.fail("it read a file"))
    assert Service(folder).run(NOW + HOUR).exit_code == 0


def test_readings_in_another_unit_at_every_site_still_leave_a_forecast(folder):
    day = readings(FITTED, NOW)
    day.assign(power=1000 * (day["power"] + 1)).to_csv(folder / "in" / "power 1.csv", index=False)
    assert "Convert it to the unit" in Service(folder).run(NOW).describe()
    assert (pd.Timestamp(latest(folder)["valid_time"][0]), latest(folder)["forecast"].count()) == (NOW, 60)


def test_stale_weather_degrades_a_run(folder):
    later = FIRST + 75 * DAY
    readings(FITTED, NOW).assign(time=lambda own: own["time"] + (later - NOW)).to_csv(
        folder / "in" / "power 2.csv", index=False
    )
    outcome = Service(folder).run(later)
    assert (outcome.exit_code, "'nwp' has no run since" in outcome.describe()) == (3, True)
    assert latest(folder)["forecast"].notna().all()


def test_a_repeat_with_more_quantiles_begins_a_whole_log(folder):
    Service(folder).run(NOW)
    edit(folder, "[0.9, 0.1]", "[0.9, 0.5, 0.25, 0.1]")
    Service(folder).run(NOW)
    assert pd.read_csv(folder / "forecasts" / "log.csv").columns.equals(latest(folder).columns)


def test_a_repeat_changes_nothing_and_a_torn_log_is_mended(folder):
    service, path = Service(folder), folder / "forecasts" / "log.csv"
    service.run(NOW)
    once = path.read_bytes()
    service.run(NOW)
    assert path.read_bytes() == once
    path.write_bytes(once + b"2024-03-13T0")
    (folder / "state" / ".left.part").touch()
    service.run(NOW + HOUR)
    assert not list(folder.rglob("*.part"))
    y = READINGS.set_index(["site", "time"])["power"]
    assert score_log(pd.read_csv(path), y).forecasts.count().sum() == 2 * 4 * 12


@pytest.mark.parametrize("step", ["replace_file", "append_to_log", "save_model"])
def test_a_run_that_dies_at_any_step_is_put_right_by_the_next(folder, clean, step, monkeypatch):
    owner = {"replace_file": sys.modules[Service.__module__], "append_to_log": outputs, "save_model": models}[
        step
    ]
    with monkeypatch.context() as dying:
        dying.setattr(owner, step, lambda *_: sys.exit(1))
        with pytest.raises(SystemExit):
            Service(folder).run(NOW)
    assert Service(folder).run(NOW).exit_code == 0
    assert latest(folder).equals(clean)
    assert len(pd.read_csv(folder / "forecasts" / "log.csv")) == len(clean)


def test_two_commands_at_once_issue_one_forecast(folder, clean):
    command = [sys.executable, "-m", "sktime_wind", "run", folder, "--now", NOW.isoformat()]
    assert [own.wait() for own in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
    assert len(pd.read_csv(folder / "forecasts" / "log.csv")) == len(clean)


def test_a_past_time_is_forecast_by_a_model_of_its_own_and_not_issued(folder):
    before = (folder / "state" / "model").read_bytes()
    outcome = Service(folder).run(FITTED - 2 * DAY)
    assert pd.Timestamp(pd.read_csv(outcome.path)["valid_time"][0]) == FITTED - 2 * DAY
    assert [path.name for path in (folder / "forecasts").iterdir()] == ["2024-03-10T0000Z replayed.csv"]
    assert (folder / "state" / "model").read_bytes() == before


def test_a_damaged_model_gives_way_to_the_previous_one(folder, clean):
    Service(folder).fit(FITTED)
    (folder / "state" / "model").write_text("damaged")
    assert "The model cannot be used" in Service(folder).run(NOW).describe()
    assert latest(folder)["forecast"].equals(clean["forecast"])


def test_with_too_little_history_the_pretrained_model_stands_in(folder):
    shutil.rmtree(folder / "state")
    (folder / "in" / "old power.csv").unlink()
    assert "pretrained one stands in" in Service(folder).run(NOW).describe()
    assert latest(folder)["forecast"].count() == 60


@pytest.mark.parametrize("is_replaced", [True, False])
def test_a_refit_replaces_the_model_only_if_it_is_no_worse(folder, monkeypatch, is_replaced):
    edit(folder, "[model]", '[model]\nrefit_every = "20D"')
    readings(NOW, later := FITTED + 21 * DAY).to_csv(folder / "in" / "power 2.csv", index=False)
    fit, shifts = MSTGCNForecaster.fit, [30, 0] if is_replaced else [0, 30]  # which spoil a fit
    monkeypatch.setattr(
        MSTGCNForecaster, "fit", lambda own, y, *rest: fit(own, y.groupby("site").shift(shifts.pop(0)), *rest)
    )
    Service(folder).fit(FITTED)
    (folder / "state" / "previous model").unlink()
    assert "A refit" in Service(folder).run(later).describe()
    assert (load_model(folder / "state" / "model").trained_until_ > FITTED) == is_replaced
    assert (folder / "state" / "previous model").exists() == is_replaced
    assert "A refit" not in Service(folder).run(later + HOUR).describe()


def test_a_site_under_another_name_is_reported_and_found_once_it_has_the_alias(folder):
    readings(FITTED, NOW).replace({"site": {"north": "WP 1"}}).to_csv(
        folder / "in" / "power 1.csv", index=False
    )
    assert "has the site 'WP 1'" in Service(folder).run(NOW).describe()
    edit(folder, 'name = "north"', 'name = "north", aliases = ["wp1"]')
    assert Service(folder).run(NOW).exit_code == 0


def test_a_site_with_no_readings_yet_has_empty_rows(folder):
    edit(folder, "sites = [", 'sites = [{ name = "new", capacity = 5 }, ')
    assert Service(folder).run(NOW).exit_code == 3
    rows = latest(folder).query("site == 'new'")
    assert (rows["forecast"].count(), set(rows["status"])) == (0, {"not forecast"})


def test_columns_by_site_and_one_sites_own_finer_files_give_the_same_history(folder):
    y, wide = (
        Service(folder).history(NOW)[0],
        readings(FIRST, NOW).pivot(index="time", columns="site", values="power"),
    )
    wide.drop(columns="north").to_csv(folder / "in" / "wide.csv")
    wide["north"].reindex(pd.date_range(FIRST, NOW, freq="10min", name="time"), method="ffill").to_csv(
        folder / "in" / "own.csv"
    )
    own = '{ files = "in/own.csv", power = "north", belongs_to = "north", step = "10min" }'
    edit(
        folder,
        '{ files = "in/*power*", power = "power", site = "site" }',
        own + ', { files = "in/wide.csv" }',
    )
    shutil.rmtree(folder / "state")
    pd.testing.assert_frame_equal(Service(folder).history(NOW)[0], y)


def test_a_gate_bids_tomorrow_through_a_clock_change_at_settled_prices(folder):
    edit(folder, 'horizon = "12h"', 'gate = "12:00"')
    edit(folder, "shortfall = 80", 'shortfall = "up", files = "in/prices.csv", delay = "1D"')
    pd.DataFrame({"up": 60.0}, pd.date_range(FIRST, periods=70 * 96, freq="15min", name="time")).to_csv(
        folder / "in" / "prices.csv"
    )
    readings(NOW, FIRST + 70 * DAY).to_csv(folder / "in" / "power 2.csv", index=False)
    for clock in ("00:05", "11:55"):
        assert Service(folder).run(f"2024-03-30 {clock}").exit_code == 0
        north = latest(folder).query("site == 'north'")
        assert (len(north), north["valid_time"][0]) == (23, "2024-03-31T00:00:00+01:00")


def test_the_report_is_of_a_backtest_until_the_log_can_be_scored(folder):
    pytest.importorskip("matplotlib")
    service = Service(folder)
    service.run(NOW)
    assert "<h1>Backtest" in (folder / service.report(NOW).path).read_text("utf-8")
    readings(NOW, NOW + DAY).to_csv(folder / "in" / "power 2.csv", index=False)
    page = (folder / service.report(NOW + DAY).path).read_text("utf-8")
    assert all(text in page for text in ("<h1>Issued forecasts", "optimal bid", "Total (EUR)", "风电场"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('delay = "9h"', "delay = 9", r"with a unit.*`weather[0].delay`"),
        (', delay = "9h"', "", "`delay`"),
        ("capacity = 60.0", "capacity = -1", "`sites[1].capacity`"),
        ("horizon", "horizn", "`horizn`"),
        ('horizon = "12h"', 'gate = "noon"', "`forecast`"),
        ("0.9,", "90,", "`forecast.quantiles"),
        ("Europe/Berlin", "Berlin", "`zone`"),
        ('step = "1h"', 'step = "7min"', "`step`"),
        ("max_steps = 2", "max_stepz = 2", "max_stepz"),
        ("max_steps = 2", "max_steps = -2", "max_steps"),
        ("[model]", '[model]\nforecaster = "Prophet"', "`forecaster`"),
        ('"007"', '"North "', "`sites`"),
        ('site = "site"', 'site = "site", read = { decimals = "," }', "decimals"),
        ("surplus = 40", "surplus = 90", "`prices`"),
        ('step = "1h"', "step = 1h", "line 3"),
    ],
)
def test_a_mistake_in_the_settings_names_its_key(tmp_path, capsys, old, new, message):
    (tmp_path / "wind.toml").write_text(SETTINGS.replace(old, new), "utf-8")
    assert main(["run", str(tmp_path)]) == 1
    printed = capsys.readouterr().err
    assert all(part in printed for part in ("wind.toml", *message.split(".*")))


def test_a_failure_exits_with_1_and_status_tells_of_it(tmp_path, capsys):
    (tmp_path / "wind.toml").write_text(SETTINGS, "utf-8")
    assert [main([verb, str(tmp_path)]) for verb in ("run", "status", "init")] == [1, 1, 1]
    printed = capsys.readouterr()
    assert ("No file matches" in printed.err, ": failed." in printed.out) == (True, True)
    assert (tmp_path / "wind.toml").read_text("utf-8") == SETTINGS


def test_a_file_with_no_last_line_end_is_read_once_it_has_rested(folder):
    (path := folder / "in" / "power 1.csv").write_bytes(path.read_bytes().rstrip())
    os.utime(path, (time.time() - 7200,) * 2)
    assert np.isclose(Service(folder).history(NOW)[0].iloc[-1, 0], readings(FITTED, NOW)["power"].iloc[-1])
