import pickle

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.naive import NaiveForecaster
from sktime.utils import check_estimator

from sktime_wind import MSFDecomposer, VMDDecomposer, vmd


@pytest.fixture(
    params=[VMDDecomposer(n_modes=2, window_length=16), MSFDecomposer(kernels=(4, 16), high_band="max")],
    ids=["vmd", "msf"],
)
def decomposer(request):
    return request.param.clone()


@pytest.fixture
def frame():
    # The clocks change on the second day.
    index = pd.date_range("2024-03-30", periods=120, freq="h", tz="Europe/Berlin", name="time")
    values = np.random.default_rng(0).normal(size=(120, 2)).cumsum(axis=0)
    return pd.DataFrame(values, index, ["power", "speed"])


@pytest.fixture
def gappy(frame):
    frame = frame.copy()
    frame.iloc[:3, 0] = frame.iloc[:35, 1] = frame.iloc[38:62, 0] = np.nan
    return frame.drop(frame.index[[9, 29, 30, *range(70, 95)]])


def assert_same(left, right):
    pd.testing.assert_frame_equal(left, right, rtol=0, atol=1e-11, check_freq=False)


@pytest.mark.parametrize("cls", [VMDDecomposer, MSFDecomposer])
def test_passes_sktimes_checks(cls):
    results = check_estimator(cls, raise_exceptions=True, verbose=False)
    assert set(results.values()) == {"PASSED"}


def test_vmd_rows_are_the_ends_of_trailing_decompositions(frame):
    parts = VMDDecomposer(n_modes=2, window_length=24, tol=0, max_iter=30).fit_transform(frame)
    names = [f"{column}_{part}" for column in frame for part in ("mode_1", "mode_2", "residual")]
    assert parts.columns.tolist() == names
    window = vmd(frame["speed"].iloc[27:51], 2, tol=0, max_iter=30)
    np.testing.assert_allclose(parts.iloc[50, 3:], [*window.modes[:, -1], window.residual[-1]], atol=1e-4)


def test_vmd_of_the_whole_series_is_an_explicit_choice(frame):
    parts = VMDDecomposer(n_modes=2, causal=False).fit_transform(frame["power"])
    np.testing.assert_allclose(parts.iloc[:, :2].T, vmd(frame["power"], 2, tol=1e-6).modes, atol=1e-12)


@pytest.mark.parametrize("causal", [True, False])
def test_msf_bands_average_the_moving_means_and_maxima(frame, causal):
    parts = MSFDecomposer(kernels=(3, 9), high_band="max", causal=causal).fit_transform(frame)
    short, long = (frame["speed"].rolling(kernel, center=not causal) for kernel in (3, 9))
    np.testing.assert_allclose(parts["speed_low"][8:-8], ((short.mean() + long.mean()) / 2)[8:-8])
    np.testing.assert_allclose(parts["speed_high"][8:-8], ((short.max() + long.max()) / 2)[8:-8])


def test_parts_sum_to_the_input_and_gaps_stay_gaps(decomposer, gappy):
    before = gappy.copy()
    parts = decomposer.fit_transform(gappy)
    assert_same(decomposer.inverse_transform(parts[parts.columns[::-1]]), gappy)
    assert parts.filter(like="power").isna().eq(gappy["power"].isna(), axis=0).all(axis=None)
    assert_same(gappy, before)


@pytest.mark.parametrize("name", ["power", None])
def test_the_inverse_of_a_series_is_that_series(decomposer, frame, name):
    series = frame["power"].rename(name)
    pd.testing.assert_series_equal(decomposer.inverse_transform(decomposer.fit_transform(series)), series)


@pytest.mark.parametrize("cutoff", [5, 34, 50, 70])
def test_no_row_depends_on_a_later_one(decomposer, gappy, cutoff):
    changed = gappy.copy()
    changed.iloc[cutoff:] = 1e3
    expected = decomposer.fit_transform(gappy).iloc[:cutoff]
    assert_same(decomposer.fit_transform(changed).iloc[:cutoff], expected)
    assert_same(decomposer.transform(gappy.iloc[2:cutoff]), expected.iloc[2:])


def test_an_absent_stamp_is_the_same_as_a_nan(decomposer, frame, gappy):
    with_nan = decomposer.fit_transform(gappy.reindex(frame.index))
    assert_same(decomposer.fit_transform(gappy), with_nan.loc[gappy.index])


@pytest.mark.parametrize("size", [1, 7, 40])
def test_chunks_give_the_same_rows_as_the_whole(decomposer, gappy, size, monkeypatch):
    monkeypatch.setattr(type(decomposer), "_spare_rows", 0)
    whole = decomposer.fit_transform(gappy)
    chunks = [decomposer.fit_transform(gappy.iloc[:8])]
    for start in range(8, len(gappy), size):
        chunk = gappy.iloc[start : start + size]
        chunks.append(decomposer.update(chunk, update_params=False).transform(chunk))
    assert_same(pd.concat(chunks), whole)


def test_updates_may_overlap_and_step_back(decomposer, frame):
    whole = decomposer.fit_transform(frame)
    decomposer.fit(frame.iloc[:50])
    for rows in slice(40, 80), slice(80, 81), slice(20, 30), slice(81, 120):
        assert_same(decomposer.update(frame.iloc[rows]).transform(frame.iloc[rows]), whole.iloc[rows])


def test_a_pipeline_hands_its_forecaster_the_rows_of_the_whole_series(decomposer, frame):
    y = frame["power"].tz_localize(None).set_axis(pd.period_range("2024", periods=120, freq="h"))
    updated = (decomposer * NaiveForecaster("mean", window_length=5)).fit(y.iloc[:100], fh=[1, 2])
    updated.update(y.iloc[100:], update_params=False)
    expected = decomposer.fit_transform(y).iloc[-5:].mean()
    np.testing.assert_allclose(updated.forecaster_.predict().iloc[0], expected)
    np.testing.assert_allclose(updated.predict(), y.iloc[-5:].mean())


def test_history_does_not_grow_over_updates(decomposer, frame, monkeypatch):
    monkeypatch.setattr(type(decomposer), "_spare_rows", 4)
    decomposer.fit(frame.iloc[:40])
    sizes = {len(pickle.dumps(decomposer.update(frame.iloc[row : row + 4]))) for row in range(40, 120, 4)}
    assert len(sizes) == 1


def test_history_is_a_copy_and_survives_saving(decomposer, frame):
    expected = decomposer.fit_transform(frame).iloc[60:]
    past = frame.iloc[:60].copy()
    decomposer.fit(past)
    past.iloc[:] = 0.0
    saved = pickle.dumps(decomposer)
    assert b"sktime_wind." not in saved
    assert_same(pickle.loads(saved).transform(frame.iloc[60:]), expected)


def test_a_failed_update_changes_no_series_of_a_panel(decomposer, frame):
    panel = pd.concat({"north": frame, "south": -frame}, names=["farm"])
    past, new = panel.groupby("farm").head(60), panel.groupby("farm").tail(60)
    expected = decomposer.fit(past).transform(new)
    bad = past * 2
    bad.iloc[-1, 1] = np.inf
    with pytest.raises(ValueError, match="'speed' is inf at 2024-04-01 12:00"):
        decomposer.update(bad)
    assert_same(decomposer.transform(new), expected)
    assert_same(expected.loc["south"], decomposer.fit_transform(-frame).iloc[60:])


def test_columns_are_matched_by_name(decomposer, frame):
    parts = decomposer.fit_transform(frame)
    assert_same(decomposer.transform(frame[["speed", "power"]]), parts)
    with pytest.raises(ValueError, match=r"\['speed'\] are absent and \['wind'\] are new"):
        decomposer.transform(frame.rename(columns={"speed": "wind"}))
    with pytest.raises(ValueError, match="power_residual"):
        decomposer.inverse_transform(parts.drop(columns="power_residual"))


def test_nullable_columns_are_accepted(decomposer, gappy):
    assert_same(decomposer.fit_transform(gappy.astype("Float64")), decomposer.fit_transform(gappy))


def test_a_fill_value_too_large_for_float32_is_named(decomposer, frame):
    frame.iloc[1, 0] = -3.4e38
    with pytest.raises(ValueError, match=r"'power' is -3\.4e\+38 at 2024-03-30 01:00"):
        decomposer.fit(frame)


def test_a_repeated_stamp_is_named(decomposer, frame):
    with pytest.raises(ValueError, match="2024-03-30 01:00"):
        decomposer.fit(frame.iloc[[0, 1, 1, 2]])


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (VMDDecomposer(n_modes=0), "n_modes"),
        (VMDDecomposer(window_length=1), "window_length"),
        (VMDDecomposer(causal="no"), "causal"),
        (MSFDecomposer(kernels=5), "kernels"),
        (MSFDecomposer(kernels=()), "kernels"),
        (MSFDecomposer(kernels=(3, 0)), "kernels"),
        (MSFDecomposer(kernels=(4,), causal=False), "odd"),
        (MSFDecomposer(high_band="min"), "high_band"),
    ],
)
def test_bad_parameters_are_named(frame, estimator, name):
    with pytest.raises((TypeError, ValueError), match=name):
        estimator.fit(frame)
