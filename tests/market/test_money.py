from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.naive import NaiveForecaster

from sktime_wind import compare
from sktime_wind.evaluation import BacktestResult, ImbalanceCost
from sktime_wind.market import Prices, optimal_bid

PRICES = Prices(day_ahead=50, surplus=40, shortfall=80)  # the best level is 0.25
ALPHA = [0.01, 0.1, 0.5, 0.9, 0.99]
TIMES = pd.date_range("2024-01-01", periods=2000, freq="30min")
Y = pd.Series(np.random.default_rng(0).normal(50, 10, len(TIMES)), TIMES)
TRUE = np.array([NormalDist(50, 10).inv_cdf(level) for level in ALPHA])
CUTOFFS, LEADS = np.arange(199, 1990, 10), np.arange(1, 11)
MEAN = np.full((len(CUTOFFS), len(LEADS)), 50.0)
RESULT = BacktestResult.from_arrays(Y, CUTOFFS, LEADS, MEAN, np.zeros_like(MEAN)[..., None] + TRUE, ALPHA)
PATHS = np.array([NormalDist(50, 10).inv_cdf(level) for level in np.arange(0.5, 1000) / 1000])
VARYING = pd.Series(np.random.default_rng(1).uniform(55, 120, len(TIMES)), TIMES)


def test_the_cost_is_the_revenue_that_a_perfect_bid_would_add():
    actual, prices = Y[200:], Prices(50, 40, VARYING)
    revenue = 50 * 50 + (actual - 50) * np.where(actual > 50, 40, VARYING[200:])
    lost = (50 * actual - revenue) / 2
    np.testing.assert_allclose(RESULT.costs(prices), lost)
    row = compare({"mean": RESULT}, prices=prices).loc["mean"]
    assert row["imbalance_cost"] == pytest.approx(lost.sum() / 900)
    assert row["cost_per_energy"] == pytest.approx(lost.sum() / (actual.sum() / 2))
    assert ImbalanceCost(50, 40, VARYING)(actual, actual * 0 + 50) == pytest.approx(row["imbalance_cost"])


def test_the_optimal_bid_is_the_critical_quantile_and_beats_the_mean():
    bids = RESULT.optimal_bid(PRICES)
    np.testing.assert_allclose(bids.forecasts, NormalDist(50, 10).inv_cdf(0.25))
    assert bids.costs(PRICES).sum() < 0.9 * RESULT.costs(PRICES).sum()


@pytest.mark.parametrize("prices", [PRICES, Prices(50, 20, 51), Prices(-5, -30, 0), Prices(50, 60, 60)])
def test_no_scenario_is_a_cheaper_bid_than_the_optimal_one(prices):
    paths = pd.DataFrame(np.random.default_rng(0).gamma(2, 10, (3, 40)), TIMES[:3])
    penalties = prices.settled(TIMES[:1])
    for bid, row in zip(optimal_bid(paths, prices, within=(0, 1)), paths.to_numpy(), strict=True):
        assert penalties.cost(bid, row).mean() == pytest.approx(
            penalties.cost(row[:, None], row).mean(1).min()
        )


def test_what_predict_quantiles_returns_is_bid_for_each_site():
    wide = pd.DataFrame({"a": Y[:50], "b": 2 * Y[:50]})
    for y in (wide["a"], wide, wide.unstack().to_frame("power")):
        quantiles = NaiveForecaster("mean").fit(y, fh=2).predict_quantiles(alpha=[0.25, 0.75])
        expected = quantiles.xs(0.25, axis=1, level=1).squeeze(axis=1)
        np.testing.assert_allclose(optimal_bid(quantiles, PRICES), expected)


def test_settled_prices_cannot_choose_a_bid_until_their_delay_is_declared():
    with pytest.raises(ValueError, match="not known at the gate"):
        RESULT.optimal_bid(Prices(50, 40, VARYING))
    with pytest.raises(TypeError, match="cutoff="):
        optimal_bid(pd.DataFrame([TRUE], TIMES[-1:], ALPHA), Prices(50, 40, VARYING, delay="1D"))


def test_a_bid_reads_only_the_prices_published_by_its_cutoff():
    cutoff = TIMES[CUTOFFS[100]]
    last_known = cutoff - pd.Timedelta("1D") - TIMES.freq

    def bids(shortfall):
        return RESULT.optimal_bid(Prices(50, 40, shortfall, delay="1D")).forecasts

    assert bids(VARYING.mask(last_known < TIMES, 500))[:cutoff].equals(bids(VARYING)[:cutoff])
    assert bids(VARYING.mask(last_known == TIMES, 500)).loc[cutoff, 1] < bids(VARYING).loc[cutoff, 1]
    quantiles = pd.DataFrame([TRUE], [cutoff + TIMES.freq], ALPHA)
    in_service = optimal_bid(quantiles, Prices(50, 40, VARYING, delay="1D"), cutoff=cutoff)
    assert in_service.item() == pytest.approx(bids(VARYING).loc[cutoff, 1])


def test_prices_known_ahead_set_each_periods_level():
    bids = RESULT.optimal_bid(Prices(50, 40, VARYING, known_ahead=True)).stitched()["forecast"]
    np.testing.assert_allclose(bids, (10 / (VARYING[200:] - 40)).map(NormalDist(50, 10).inv_cdf))


def test_a_level_beyond_the_quantiles_is_held_with_a_warning():
    with pytest.warns(UserWarning, match="Widen alpha"):
        np.testing.assert_allclose(RESULT.optimal_bid(Prices(50, 50, 80), within=(0, 1)).forecasts, TRUE[0])


@pytest.mark.parametrize(("imbalance", "decile"), [(49.99, TRUE[3]), (50.01, TRUE[1])])
def test_a_single_price_never_stakes_the_farm_in_a_backtest_or_in_service(imbalance, decile):
    prices = Prices(50, imbalance, imbalance)
    np.testing.assert_allclose(RESULT.optimal_bid(prices).forecasts, decile)
    assert optimal_bid(pd.DataFrame([TRUE], TIMES[:1], ALPHA), prices).item() == pytest.approx(decile)
    assert optimal_bid(pd.DataFrame([PATHS], TIMES[:1]), prices).item() == pytest.approx(decile, abs=0.05)


@pytest.mark.parametrize("stamps", ["start", "end"])
def test_an_hourly_price_holds_for_each_of_its_quarters(stamps):
    quarters = pd.date_range("2024-01-01", periods=4 * 24 * 3, freq="15min")
    shortfall = pd.Series(np.resize([51, 90, 90, 90], len(quarters)), quarters, float)
    day_ahead = pd.Series(50 + np.resize([0.0, 0.5], len(quarters) // 4), quarters[::4])
    coarse, fine = (
        Prices(own, 40, shortfall, delay="1h", stamps=stamps)
        for own in (day_ahead, day_ahead.reindex(quarters, method="ffill" if stamps == "start" else "bfill"))
    )
    np.testing.assert_array_equal(coarse.settled(quarters[:-3]).surplus, fine.settled(quarters[:-3]).surplus)
    bid = optimal_bid(pd.DataFrame([TRUE], quarters[-1:], ALPHA), coarse, cutoff=quarters[-9])
    assert bid.item() == pytest.approx(NormalDist(50, 10).inv_cdf(10.25 / 40.25), abs=0.05)


def test_a_coarse_price_is_not_read_before_its_whole_period_is_published():
    hourly, cutoff = VARYING[::2], TIMES[1001]
    quantiles = pd.DataFrame([TRUE], TIMES[1002:1003], ALPHA)
    known, spoiled = (
        optimal_bid(quantiles, Prices(50, 40 + 0 * VARYING, own, delay="0h"), cutoff=cutoff)
        for own in (hourly, hourly.mask(hourly.index >= TIMES[1000], 5000))
    )
    assert known.equals(spoiled)


def test_the_impact_is_that_of_heftcom_and_bands_are_shares_of_capacity():
    excess = Y[200:] - 50
    np.testing.assert_allclose(RESULT.costs(Prices(50, 50, 50, impact=0.07)), 0.07 * (excess / 2) ** 2)
    beyond = [(excess.abs() - edge).clip(0) for edge in (10, 20)]
    by_hand = 5 * (beyond[0] - beyond[1]) + np.where(excess > 0, 8, 12) * beyond[1]
    metric = ImbalanceCost(50, 50, 50, bands={0.1: 5, 0.2: (8, 12)}, capacity=100)
    assert metric(Y[200:], Y[200:] - excess) == pytest.approx(by_hand.mean())


@pytest.mark.parametrize(
    "prices",
    [
        Prices(50, 49.7, 49.7, impact=0.07),
        Prices(50, 50, 50, bands={0.05: (2, 10)}),
        Prices(50, 45, 52, impact=0.2, bands={0.1: 5, 0.2: (8, 12)}),
    ],
)
def test_no_bid_is_cheaper_under_an_impact_or_bands(prices):
    tried = np.arange(30, 70, 0.02)
    costs = prices.shaped(prices.settled(TIMES[:1]), 0.5, 100.0).cost(tried[:, None], PATHS).mean(1)
    for forecast in (pd.DataFrame([PATHS] * 2, TIMES[:2]), pd.DataFrame([TRUE] * 2, TIMES[:2], ALPHA)):
        np.testing.assert_allclose(
            optimal_bid(forecast, prices, capacity=100), tried[costs.argmin()], atol=0.05
        )


def test_each_day_is_scored_by_itself():
    by_day = RESULT.scores(by="day")
    assert by_day.loc["2024-01-10", "mae"] == pytest.approx((Y["2024-01-10"] - 50).abs().mean())
    assert len(by_day) == Y[200:].index.normalize().nunique()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Prices(50, 80, 40), "would earn money"),
        (lambda: Prices(50, [40], 80), "surplus must be a number"),
        (lambda: Prices(50, 40, VARYING, delay="1D", known_ahead=True), "only one"),
        (lambda: RESULT.optimal_bid(Prices(50, VARYING, 40, known_ahead=True)), "swapped"),
        (lambda: RESULT.optimal_bid(Prices(50, 40, VARYING, delay="30D")), "No price had been published"),
        (
            lambda: RESULT.scores(prices=Prices(50, 40, VARYING.drop(TIMES[201]))),
            "no shortfall price .*04:30",
        ),
        (lambda: RESULT.optimal_bid(Prices(50, 40, VARYING[:100], delay="0h")), "over 28 days old"),
        (lambda: RESULT.costs(Prices(50, 40, 80, bands={0.1: 5})), "Pass capacity="),
        (lambda: Prices(50, 40, 80, bands={0.1: 5, 0.2: 3}), "nor fall"),
        (lambda: RESULT.scores(prices=Prices(50, 40, VARYING.asfreq("15min").ffill())), "stamped as y is"),
        (lambda: RESULT.scores(prices=Prices(50, 40, VARYING.tz_localize("UTC"))), "time zone"),
        (lambda: RESULT.scores(prices=(50, 40, 80)), "must be a Prices"),
        (lambda: RESULT.persistence().optimal_bid(PRICES), "Pass alpha="),
        (lambda: optimal_bid(Y.to_frame("power"), PRICES), "quantiles"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("leads", [[1, 2, 3], [1, 4, 6], [1]], ids=str)
def test_prices_on_a_finer_step_are_refused_without_a_result(leads):
    times = TIMES[1:2] if leads == [1] else TIMES[leads]
    finer, quantiles = VARYING.asfreq("15min").ffill(), pd.DataFrame([TRUE] * len(times), times, ALPHA)
    with pytest.raises(ValueError, match="stamped as y is"):
        optimal_bid(quantiles, Prices(50, 40, finer, known_ahead=True))
    with pytest.raises(ValueError, match="stamped as y is"):
        ImbalanceCost(50, 40, finer)(quantiles.iloc[:, 0], quantiles.iloc[:, 0])
    assert len(optimal_bid(quantiles, Prices(50, 40, VARYING, known_ahead=True))) == len(times)


def test_leads_that_skip_steps_take_the_step_from_the_cutoff_or_the_training_rows():
    times, prices = TIMES[[12, 14, 16]], Prices(50, 40, VARYING, known_ahead=True)
    bid = optimal_bid(pd.DataFrame([TRUE] * 3, times, ALPHA), prices, cutoff=TIMES[10:11])
    assert ImbalanceCost(50, 40, VARYING)(bid + 1, bid, y_train=Y[:11]) == pytest.approx(10)
