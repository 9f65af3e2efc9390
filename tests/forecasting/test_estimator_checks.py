"""sktime's own conformance suite, a test for each check, with nothing left out."""

from sktime.utils.estimator_checks import check_estimator, parametrize_with_checks

from sktime_wind import (
    MSTGCNForecaster,
    NetworkForecaster,
    TimeAttentionForecaster,
    WeatherToPowerForecaster,
    ZeroShotForecaster,
)


@parametrize_with_checks(
    [
        MSTGCNForecaster,
        TimeAttentionForecaster,
        NetworkForecaster,
        WeatherToPowerForecaster,
        ZeroShotForecaster,
    ]
)
def test_passes_sktime_check(obj, test_name):
    check_estimator(obj, tests_to_run=test_name, raise_exceptions=True, verbose=False)
