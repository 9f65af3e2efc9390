"""Run both neural forecasters beside sktime's own in ForecastingBenchmark, on a simulated farm.

The benchmark hands every forecaster the test rows of X, so X holds only the weather forecast here.
Training is cut short to keep the run to seconds: leave out max_steps for a real comparison.
"""

from sklearn.linear_model import Ridge
from sktime.benchmarking.forecasting import ForecastingBenchmark
from sktime.forecasting.compose import make_reduction
from sktime.forecasting.naive import NaiveForecaster
from sktime.split import ExpandingWindowSplitter

from sktime_wind import MSTGCNForecaster, NielsenForecaster, TimeAttentionForecaster, make_wind_farm
from sktime_wind.evaluation import NormalizedMAE, NormalizedRMSE

y, X = make_wind_farm(n_rows=2_400, freq="h")
capacity = y.attrs["capacity"]
neural = {"known_future": ("nwp_speed",), "capacity": capacity, "max_steps": 60, "random_state": 0}
forecasters = {
    "MST-GCN": MSTGCNForecaster(window_length=24, **neural),
    "TimeAttention": TimeAttentionForecaster(window_length=24, **neural),
    "Nielsen": NielsenForecaster(),
    "persistence": NaiveForecaster("last"),
    "ridge": make_reduction(Ridge(), window_length=24, strategy="recursive"),  # which reads the weather ahead
}

benchmark = ForecastingBenchmark()
for name, forecaster in forecasters.items():
    benchmark.add_estimator(forecaster, estimator_id=name)
benchmark.add_task(
    (y, X[["nwp_speed"]]),
    ExpandingWindowSplitter(fh=list(range(1, 13)), initial_window=1_920, step_length=24),
    [NormalizedRMSE(capacity), NormalizedMAE(capacity)],
    task_id="simulated farm, 12 hours ahead",
    strategy="no-update_params",  # one fit, then each fold moves the forecast on
)

table = benchmark.run().set_index("model_id")
print("Simulated farm, 12 hours ahead; means over the folds.")
print(table[["NormalizedRMSE_mean", "NormalizedMAE_mean"]].sort_values("NormalizedRMSE_mean").round(3))
