"""Rerun the TimeAttention paper's experiments on its two data sets from Kaggle.

    python examples/paper_time_attention.py DATA results/time_attention

DATA holds 50Hertz.csv ("Wind Power Generation Data", Jorge Sandoval) and Location1.csv ("Wind Power
Generation Data - Forecasting", mubashirrahim). Models are fitted on the first 80% of the rows. Scores are
in standard deviations of those rows, and modes are causal, so the paper's errors are not comparable.
Every backtest is kept in the output folder, so the script can be stopped and run again. The cache
notices changed data and settings; after a change to the library's code, delete it.

The defaults are a cut for a small CPU. To lift it:
--max-steps 0 --each-horizon --stride 1 --all-series --full-ablation
"""

from functools import partial

import matplotlib.pyplot as plt
import pandas as pd
from experiments import (
    OURS,
    Experiment,
    Job,
    Task,
    ablation_claim,
    ablation_jobs,
    baseline_jobs,
    claim,
    find,
    lowest_mse_claim,
    make_parser,
    score_table,
    significance_table,
)
from statsmodels.tsa.seasonal import seasonal_decompose
from statsmodels.tsa.stattools import acf, pacf

from sktime_wind import TimeAttentionForecaster
from sktime_wind.baselines import make_baseline
from sktime_wind.datasets import load_german_tso, load_kaggle_site
from sktime_wind.evaluation import plots

HORIZONS = (48, 96, 192)
OPERATORS = ("50Hertz", "Amprion", "TenneTTSO", "TransnetBW")
INPUTS = ["windspeed_100m", "windspeed_10m", "windgusts_10m"]
REFERENCES = ("persistence", "ridge", "boosted_trees", "itransformer")
# The paper counts twelve baselines; its text names these seven.
LIGHT = ("arima", "mlp", "lstm", "vmd_lstm_attention")
TRANSFORMERS = ("transformer", "informer", "autoformer")
# Their decoders span the horizon too, and attention's cost is the square of the length.
TRANSFORMER_WINDOW = 48
# For every variant, since a step without patching costs thirty times as much.
SMALL_ABLATION = {"n_members": 1, "batch_size": 32, "max_steps": 500}


def load_tasks(options):
    """The operators' tasks and the sites', with power in standard deviations of its training rows."""

    def task(path, y, X):
        scale = y.iloc[: int(options.start * len(y))].std()
        scaled = y / scale
        scaled.attrs = {"capacity": float(y.attrs["capacity"] / scale)} if "capacity" in y.attrs else {}
        return Task(path.stem, path, scaled, None if X is None else X[INPUTS], HORIZONS)

    operators, sites = find(options.data, "50Hertz.csv")[:1], find(options.data, "Location?.csv")
    if options.all_series:
        operators = [path for name in OPERATORS if (path := operators[0].with_stem(name)).exists()]
    return (
        [task(path, *load_german_tso(path)) for path in operators],
        [task(path, *load_kaggle_site(path)) for path in (sites if options.all_series else sites[:1])],
    )


def make_jobs(tasks, ablated, budget):
    """Every job, the most important first."""
    jobs = []
    # The paper's claims are about its network.
    alone = partial(TimeAttentionForecaster, use_zero_shot=False, use_shortfall=False)
    for task in tasks:
        jobs += [
            Job(task, "defaults", "ours", alone()),
            *baseline_jobs(task, REFERENCES + LIGHT),
        ]
    for task in tasks:
        models = {name: make_baseline(name, window_length=TRANSFORMER_WINDOW) for name in TRANSFORMERS}
        jobs += [Job(task, name, "baselines", model) for name, model in models.items()]
    jobs += [Job(task, "as_published", "published", TimeAttentionForecaster.as_published()) for task in tasks]
    variants = {
        "whole": alone(**budget),
        "no_vmd": alone(n_modes=0, **budget),
        "no_patching": alone(patch_length=1, **budget),
        "no_cross_variable": alone(cross_variable=False, **budget),
    }
    return jobs + ablation_jobs(ablated, variants)


def analyse(experiment, task):
    """Draw the series' autocorrelation and its trend, daily season and residual; return their sizes."""
    y = task.y.interpolate().dropna()  # a description of the whole series: no forecast reads it
    day = pd.Timedelta(days=1) // (y.index[1] - y.index[0])
    parts = seasonal_decompose(y, period=day)
    parts = pd.DataFrame(
        {"power": y, "trend": parts.trend, "season": parts.seasonal, "residual": parts.resid}
    )
    _, axes = plt.subplots(4, sharex=True, figsize=(9, 6), layout="constrained")
    experiment.figure(f"{task.name}_components", parts.iloc[: 60 * day].plot(subplots=True, ax=axes))
    experiment.figure(f"{task.name}_autocorrelation", plots.plot_autocorrelation(task.y, max(HORIZONS)))
    if task.X is not None:
        experiment.figure(f"{task.name}_correlation", plots.plot_correlation(task.X.join(task.y)))
    correlations, partial = acf(y, nlags=max(HORIZONS)), pacf(y, nlags=2)
    return {
        **{f"acf_{lag}": correlations[lag] for lag in (1, *HORIZONS)},
        "pacf_2": partial[2],
        "noise_band": 1.96 / len(y) ** 0.5,
        **(parts.var() / y.var()).drop("power").add_suffix("_share"),
    }


def data_claims(name, data):
    band = f"noise band {data['noise_band']:.3f}"
    held = data["acf_96"] > data["noise_band"]
    yield claim(f"{name}: autocorrelation decays slowly", "data", held, f"{data['acf_96']:.2f} at 96; {band}")
    held = abs(data["pacf_2"]) < data["noise_band"]
    text = f"{name}: partial autocorrelation vanishes after lag 1"
    yield claim(text, "data", held, f"{data['pacf_2']:.2f} at lag 2; {band}")
    measured = f"shares of variance: season {data['season_share']:.1%}, residual {data['residual_share']:.1%}"
    held = data["season_share"] > data["residual_share"]
    yield claim(f"{name}: a daily season stands out from the noise", "data", held, measured)


def main():
    parser = make_parser(__doc__, stride=5, each_horizon=False)
    parser.add_argument("--all-series", action="store_true", help="every operator and site, not one of each")
    parser.add_argument("--full-ablation", action="store_true", help="ablate at the default training budget")
    options = parser.parse_args()
    operators, sites = load_tasks(options)
    tasks = operators + sites
    experiment = Experiment(
        options, make_jobs(tasks, sites[0], {} if options.full_ablation else SMALL_ABLATION)
    )
    experiment.run()

    claims = []
    for task in tasks:
        results = experiment.main_results(task)
        scores, tests = score_table(results), significance_table(results, options.stride)
        experiment.table(task.name, f"{task.name}: scores over leads 1 to the horizon", scores)
        title = f"{task.name}: Diebold-Mariano tests; negative favours the model"
        experiment.table(f"{task.name}_diebold_mariano", title, tests)
        for ours in OURS:
            for horizon in HORIZONS:
                text = f"{task.name}, {horizon} steps: lower MSE than the paper's baselines"
                claims.append(lowest_mse_claim(text, scores, horizon, ours, LIGHT + TRANSFORMERS))
        if "defaults" in (longest := results[max(HORIZONS)]):
            experiment.figure(f"{task.name}_error_by_lead", plots.plot_error_by_lead(longest))
            experiment.figure(f"{task.name}_forecast", plots.plot_forecast(longest["defaults"], lead=48))
            experiment.figure(f"{task.name}_scatter", plots.plot_predicted_vs_actual(longest["defaults"]))
    ablation = experiment.ablation()
    experiment.table("ablation", f"{sites[0].name}: ablation", ablation)
    parts = {"VMD": "no_vmd", "Patching": "no_patching", "Attention across variables": "no_cross_variable"}
    for part, without in parts.items():
        claims.append(ablation_claim(f"{part} lowers the error", ablation, max(HORIZONS), "whole", without))
    data = pd.DataFrame({task.name: analyse(experiment, task) for task in tasks}).T.rename_axis("series")
    experiment.table("data", "Autocorrelation, and each component's share of the variance", data)
    claims += data_claims(operators[0].name, data.iloc[0])
    experiment.report("TimeAttention on the German operators and the Kaggle sites", claims)


if __name__ == "__main__":
    main()
