"""The panel's invariants, which every estimator inherits."""

import numpy as np
import pandas as pd
import pytest
from tiny_models import hourly

from sktime_wind.data.panel import Panel
from sktime_wind.data.roles import Roles
from sktime_wind.data.run_columns import run_column

NAN = np.nan
Y = hourly([0.0, 1, 2, 3, 4, 5]).to_frame()
X = pd.DataFrame({"mast": 10 + Y["power"], "nwp": 20 + Y["power"]})
ROLES = Roles(measured=("mast",), ahead=("nwp",))


def by_site(**frames):
    return pd.concat(frames, names=["site", "time"])


def assert_values(values, expected):
    np.testing.assert_array_equal(np.squeeze(values), expected)


def test_roles_follow_the_parameters_and_a_run_is_never_read_ahead():
    columns = ["mast", "nwp", "limit", "u[t+0]", "u[t+1]", "u[t+2]"]
    roles = Roles.assign(columns, known_future=["nwp", "u", "u[t+0]", "u[t+1]"], capacity="limit")
    assert roles == Roles(("mast", "u[t+0]"), ("nwp",), ("limit",), ("u[t+1]", "u[t+2]"))
    assert (roles.known_ahead, roles.run_variables) == (("nwp", "limit"), ("u",))


def test_an_absent_stamp_is_a_gap_and_rows_of_x_past_y_are_not_read():
    panel = Panel.from_frames(Y.iloc[[0, 1, 2, 4]], X.iloc[[1, 2, 3, 4, 5]], ROLES)
    assert_values(panel.power, [0, 1, 2, NAN, 4])
    assert_values(panel.select(["mast"]), [NAN, 11, 12, 13, 14])


def test_columns_are_read_by_name():
    shuffled = X.iloc[:, ::-1].assign(extra="text")
    assert_values(Panel.from_frames(Y, shuffled, ROLES).values, np.column_stack([Y, X]))


def test_sites_are_matched_by_name_and_may_start_and_end_apart():
    y, weather = by_site(west=Y[:4], east=-Y[2:]), by_site(other=X, east=2 * X, west=X)
    panel = Panel.from_frames(y, weather, ROLES)
    assert panel.sites == ("east", "west")
    assert_values(panel.power, [[NAN, NAN, -2, -3, -4, -5], [0, 1, 2, 3, NAN, NAN]])
    assert_values(panel.select(["mast"])[:, 0], [20, 10])
    assert list(panel.index(np.array([6]))) == [
        (site, pd.Timestamp("2024-01-01 06:00")) for site in panel.sites
    ]


def test_merge_replaces_the_stamps_given_and_keeps_the_rest():
    panel = Panel.from_frames(Y[:4], X, ROLES).span(1, 5)
    assert_values(panel.merge(-Y.iloc[[0, 2, 5]], None).power, [1, -2, 3, NAN, -5])
    assert_values(
        panel.merge(None, -X, ["nwp"], since=4).values[0, -3:],
        [[3, 13, 23], [NAN, NAN, -24], [NAN, NAN, -25]],
    )


def test_join_takes_the_newer_panels_gaps_too():
    panel = Panel.from_frames(Y[:4], None, Roles())
    newer = Panel.from_frames(-Y.iloc[[2, 5]], None, Roles(), panel.grid)
    assert_values(panel.join(newer).power, [0, 1, -2, NAN, NAN, -5])


def test_a_panel_shares_no_memory_with_its_frames_and_cannot_be_changed():
    y = Y.copy()
    panel = Panel.from_frames(y, None, Roles())
    y.iloc[:] = 99.0
    assert_values(panel.tail(2).power, [4, 5])
    assert_values(panel.tail(99).power, Y["power"])
    with pytest.raises(ValueError, match="read-only"):
        panel.values[0] = 0


def test_each_column_of_a_run_lies_at_its_own_lead_and_variable():
    values = {
        run_column(name, lead): base + lead for name, base in (("v", 20), ("u", 10)) for lead in (4, 1, 2)
    }
    X = pd.DataFrame(values, pd.date_range("2024-01-01", periods=2, freq="h"))
    panel = Panel.from_frames(None, X, Roles.assign(list(X), (), None))
    np.testing.assert_array_equal(panel.runs(3)[0, 0], [[11, 21], [12, 22], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("y", "weather", "message"),
    [
        (Y.replace(2, np.inf), X, "y is infinite at 2024-01-01 02:00:00 at site 'a'"),
        (Y, X.replace(22, -np.inf), "'nwp' is infinite at 2024-01-01 02:00:00 at site 'a'"),
        (Y.iloc[[0, 1, 1, 2]], X, "01:00:00 at site 'a' occurs more than once"),
        (Y, X.iloc[[0, 1, 1]], "01:00:00 at site 'a' occurs more than once"),
        (Y, X[["mast"]], "lacks the column 'nwp'"),
        (Y, X[["mast", "nwp", "nwp"]], "two columns named 'nwp'"),
        (Y, X.assign(nwp="calm"), "'nwp' holds"),
    ],
)
def test_bad_frames_are_named(y, weather, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Panel.from_frames(by_site(a=y), by_site(a=weather), ROLES)
