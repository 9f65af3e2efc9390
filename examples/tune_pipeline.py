"""Tune a pipeline with ForecastingGridSearchCV, then backtest the winner on rows the search never saw.

The farm is simulated. Training is cut short to keep the run to seconds: leave out max_steps in earnest.
"""

from sktime.forecasting.compose import ForecastingPipeline
from sktime.forecasting.model_selection import ForecastingGridSearchCV
from sktime.split import ExpandingWindowSplitter

from sktime_wind import CorrelationSelector, MSTGCNForecaster, backtest, compare, make_wind_farm
from sktime_wind.evaluation import NormalizedRMSE

y, X = make_wind_farm(n_rows=2_400, freq="h")
capacity, split = y.attrs["capacity"], 1_920

model = MSTGCNForecaster(known_future=("nwp_speed",), capacity=capacity, max_steps=40, random_state=0)
pipeline = ForecastingPipeline([("select", CorrelationSelector(keep=("nwp_speed",))), ("model", model)])
search = ForecastingGridSearchCV(
    pipeline,
    ExpandingWindowSplitter(fh=list(range(1, 13)), initial_window=1_600, step_length=40),
    {"select__n_features": [1, 3], "model__window_length": [12, 24]},
    scoring=NormalizedRMSE(capacity),  # the default, MAPE, breaks on zero power
    strategy="no-update_params",  # one fit per candidate
    return_n_best_forecasters=0,  # otherwise the winner is fitted twice
    error_score="raise",  # otherwise a failed fit is a silent NaN
    backend=None,
)
search.fit(y.iloc[:split], X.iloc[:split], fh=12)
print(search.cv_results_[["params", "mean_test_NormalizedRMSE"]].round(3).to_string(index=False))
print(f"\nBest: {search.best_params_}\n")

result = backtest(search, y, X, step=12, fit=False)
print(compare({"tuned pipeline": result})[["nrmse", "nmae", "skill", "dm_pvalue"]].round(3))
