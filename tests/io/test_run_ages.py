import numpy as np
import pandas as pd
import pytest

from sktime_wind import StaleRunWarning, align_runs, run_age

pytestmark = pytest.mark.filterwarnings("error::sktime_wind.StaleRunWarning")

HOUR = pd.Timedelta("1h")
HOURS = pd.date_range("2024-03-01", periods=120, freq="h", tz="UTC")
ISSUED = HOURS[::12].repeat(72)
RUNS = pd.DataFrame(
    {
        "issue_time": ISSUED,
        "valid_time": ISSUED + (np.arange(len(ISSUED)) % 72 + 1) * HOUR,
        "u": 1.0,
        "v": 2.0,
    }
)
IS_LOST = RUNS["issue_time"].isin(HOURS[[36, 48]])
CUTOFF = HOURS[[59]]  # 35 hours after the last run before those
BROKEN = {
    "absent": RUNS[~IS_LOST],
    "empty": RUNS.assign(u=RUNS["u"].mask(IS_LOST), v=RUNS["v"].mask(IS_LOST)),
    "one variable": RUNS.assign(v=RUNS["v"].mask(IS_LOST)),
    "cut short": RUNS[~IS_LOST | (RUNS["valid_time"] <= RUNS["issue_time"] + 20 * HOUR)],
}


def test_runs_that_keep_coming_age_from_their_delay_and_pass_in_silence():
    ages = run_age(RUNS, HOURS, "5h") / HOUR
    np.testing.assert_array_equal(ages, [np.nan] * 5 + [5 + hour % 12 for hour in range(115)])
    assert align_runs(RUNS[RUNS["issue_time"].dt.hour == 0], HOURS, "8h")[8:].iloc[:, 1].notna().all()


@pytest.mark.parametrize("runs", BROKEN.values(), ids=BROKEN)
def test_a_stale_run_is_reported_in_service_and_in_a_history(runs):
    assert run_age(runs, CUTOFF, "5h").item() == 35 * HOUR
    with pytest.warns(StaleRunWarning, match="1 of 1 rows .* At 2024-03-03 11:00.* 35 hours old"):
        align_runs(runs, CUTOFF, "5h", horizon=36, freq="h")
    with pytest.warns(StaleRunWarning, match="10 of 120 rows .* 40 hours old"):
        align_runs(runs, HOURS, "5h")


def test_max_age_moves_the_limit():
    assert align_runs(BROKEN["absent"], CUTOFF, "5h", 36, freq="h", max_age="35h").notna().all(axis=None)
    with pytest.raises(StaleRunWarning, match="more than 15 hours"):
        align_runs(RUNS, HOURS, "5h", max_age="15h")


def test_each_site_has_its_own_age():
    runs = pd.concat([RUNS.assign(site="east"), BROKEN["absent"].assign(site="west")])
    assert (run_age(runs, CUTOFF, "5h") / HOUR).tolist() == [11, 35]
    with pytest.warns(StaleRunWarning, match="at site 'west'"):
        align_runs(runs, HOURS, "5h")
