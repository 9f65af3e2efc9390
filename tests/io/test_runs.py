import numpy as np
import pandas as pd
import pytest

from sktime_wind import align_runs

HOURS = pd.date_range("2024-03-30", periods=96, freq="h")


def make_runs(rows, name="speed"):
    """Runs from (issue hour, valid hour, value)."""
    issue, valid, values = zip(*rows, strict=True)
    times = [HOURS[0] + pd.to_timedelta(hours, "h") for hours in (issue, valid)]
    return pd.DataFrame({name: values}, pd.MultiIndex.from_arrays(times))


@pytest.fixture
def runs():
    """A run every 12 hours for 1 to 24 hours ahead, whose value is 100 * issue + valid."""
    return make_runs([(i, v, 100.0 * i + v) for i in range(0, 96, 12) for v in range(i + 1, i + 25)])


@pytest.mark.parametrize("delay", ["0h", "5h", "90min"])
def test_each_cell_is_the_newest_value_published_by_its_row(runs, delay):
    runs.iloc[[26, 27, 28, 60, 150]] = np.nan
    index = HOURS[3:60].delete([7, 8, 20])
    aligned = align_runs(runs.sample(frac=1, random_state=0), index, delay, horizon=14)
    published = {}
    for (issue, valid), value in runs["speed"].dropna().items():
        published.setdefault(valid, []).append((issue + pd.Timedelta(delay), value))
    for lead in range(15):
        known = [[v for at, v in published.get(t + lead * HOURS.freq, []) if at <= t] for t in index]
        expected = [values[-1] if values else np.nan for values in known]
        np.testing.assert_array_equal(aligned[f"speed[t+{lead}]"], expected)


def test_the_default_horizon_is_as_far_as_a_run_reaches(runs):
    aligned = align_runs(runs, HOURS, "5h")
    assert list(aligned.columns) == [f"speed[t+{lead}]" for lead in range(20)]
    assert aligned.notna().any().all()


def test_a_later_run_changes_no_earlier_row(runs):
    changed = runs.mask((runs.index.get_level_values(0) >= HOURS[48])[:, None], -1.0)
    before, after = (align_runs(table, HOURS, "5h") for table in (runs, changed))
    pd.testing.assert_frame_equal(before[:53], after[:53])
    assert after.iloc[53, 0] == -1


def test_new_rows_alone_equal_those_of_the_whole(runs):
    whole = align_runs(runs, HOURS, "5h")
    pd.testing.assert_frame_equal(align_runs(runs, HOURS[40:41], "5h"), whole[40:41])


def test_times_may_be_columns_or_named_levels_in_any_order(runs):
    named = runs.rename_axis(["issue_time", "valid_time"])
    expected = align_runs(runs, HOURS, "1h")
    for form in named.reset_index(), named.swaplevel(), named.reset_index(0), runs["speed"]:
        untouched = form.copy()
        pd.testing.assert_frame_equal(align_runs(form, HOURS, pd.Timedelta("1h")), expected)
        assert form.equals(untouched)
    np.testing.assert_array_equal(align_runs(runs, HOURS.to_period(), "1h"), expected)


def test_a_coarse_run_is_interpolated_within_itself_and_not_past_its_ends():
    runs = make_runs([(0, 1, 1.0), (0, 2, 2.0), (0, 5, 8.0), (0, 8, 2.0), (9, 10, 50.0)])
    row = align_runs(runs, pd.date_range(HOURS[0], periods=2, freq="30min"), 0, horizon=17).iloc[0]
    expected = [np.nan, np.nan, 1, 1.5, 2, 3, 4, 5, 6, 7, 8, 7, 6, 5, 4, 3, 2, np.nan]
    np.testing.assert_allclose(row, expected)


def test_a_hole_is_left_to_the_older_run_whether_empty_or_absent():
    older = [(0, valid, 1.0) for valid in range(1, 8)]
    runs = make_runs(older + [(1, valid, np.nan if valid == 4 else 2.0) for valid in range(2, 8)])
    for form in runs, runs.dropna():
        assert align_runs(form, HOURS[1:2], "0h", 6).iloc[0].tolist() == [1, 2, 2, 1, 2, 2, 2]


@pytest.mark.parametrize("missing", [(4, 6), (3, 4, 6, 7), (3, 5, 7)])
def test_holes_side_by_side_are_not_taken_for_a_coarser_run(missing):
    runs = make_runs([(0, valid, np.nan if valid in missing else 2.0) for valid in range(10)])
    for form in runs, runs.dropna():
        assert tuple(np.flatnonzero(align_runs(form, HOURS[:1], "0h", 9).iloc[0].isna())) == missing


def test_empty_rows_at_a_runs_end_are_holes_too():
    runs = make_runs([(0, valid, np.nan if valid in (6, 8) else 2.0) for valid in range(10)])
    assert np.flatnonzero(align_runs(runs, HOURS[:1], "0h", 9).iloc[0].isna()).tolist() == [6, 8]


@pytest.mark.parametrize(
    "index", [HOURS[[40, 42]], HOURS[40:48:2], pd.DatetimeIndex(list(HOURS[[40, 43, 46]]))]
)
def test_a_few_rows_need_their_step_given(runs, index):
    with pytest.raises(ValueError, match="Pass it as freq="):
        align_runs(runs, index, "5h")
    whole = align_runs(runs, HOURS, "5h")
    pd.testing.assert_frame_equal(align_runs(runs, index, "5h", freq="h"), whole.loc[index], check_freq=False)


@pytest.mark.parametrize(("name", "directions"), [("wind_direction", None), ("bearing", ["bearing"])])
def test_a_direction_is_interpolated_through_north(name, directions):
    runs = make_runs([(0, 0, 350), (0, 4, 10)], name)
    assert align_runs(runs, HOURS[:1], "0h", directions=directions).iloc[0].tolist() == [350, 355, 0, 5, 10]


def test_utc_runs_meet_a_local_index_across_a_clock_change(runs):
    utc = runs.tz_localize("UTC", level=0).tz_localize("UTC", level=1)
    local = HOURS.tz_localize("UTC").tz_convert("Europe/Berlin").as_unit("s")
    aligned = align_runs(utc, local, "5h")
    assert aligned.index.equals(local)
    np.testing.assert_array_equal(aligned, align_runs(runs, HOURS, "5h"))


def test_an_empty_variable_gives_empty_columns(runs):
    aligned = align_runs(runs.assign(gust=np.nan), HOURS, "0h")
    assert aligned.filter(like="gust").shape == aligned.filter(like="speed").shape
    assert aligned.filter(like="gust").isna().all().all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda runs: {"delay": 5}, "with a unit"),
        (lambda runs: {"delay": "5"}, "with a unit"),
        (lambda runs: {"delay": "1.5"}, "with a unit"),
        (lambda runs: {"delay": "-1h"}, "zero or more"),
        (lambda runs: {"freq": "often"}, "freq must be"),
        (lambda runs: {"freq": "2h"}, "off the grid"),
        (lambda runs: {"horizon": -1}, "horizon"),
        (lambda runs: {"horizon": 10**9}, "shorter horizon"),
        (lambda runs: {"directions": ["wd"]}, "'wd'"),
        (lambda runs: {"index": HOURS.tz_localize("UTC")}, "time zone"),
        (lambda runs: {"index": HOURS[::-1]}, "increasing"),
        (lambda runs: {"index": pd.RangeIndex(9)}, "DatetimeIndex"),
        (lambda runs: {"runs": runs.swaplevel()}, "issue time first"),
        (lambda runs: {"runs": runs.droplevel(0)}, "issue_time"),
        (lambda runs: {"runs": pd.concat([runs, runs + 1])}, "several rows for 2024-03-30 01:00"),
        (lambda runs: {"runs": runs.assign(source="north")}, "'source'"),
        (lambda runs: {"runs": runs.assign(issue_time="2024", valid_time=1)}, "pd.to_datetime"),
    ],
)
def test_bad_input_is_named(runs, change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        align_runs(**{"runs": runs, "index": HOURS, "delay": "5h", **change(runs)})
