"""Rerun the MST-GCN paper's experiments on the Chinese State Grid data (Chen and Xu, 2022).

    python examples/paper_mstgcn.py DATA results/mstgcn

DATA holds the workbooks of sites 1 and 4, or CSV files named like site1*.csv and site4*.csv.
Models are fitted on the first 80% of the rows and hold out the end of those, as in the paper's 7:1:2.
Every backtest is kept in the output folder, so the script can be stopped and run again. The cache
notices changed data and settings; after a change to the library's code, delete it.

The defaults are a cut for a small CPU. To lift it: --max-steps 0 --inputs 10
"""

from dataclasses import replace
from functools import partial
from itertools import product

import pandas as pd
from experiments import (
    OURS,
    SIGNIFICANT,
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

from sktime_wind import CorrelationSelector, MSTGCNForecaster, compare
from sktime_wind.baselines import make_baseline
from sktime_wind.datasets import load_stategrid
from sktime_wind.evaluation import plots

HORIZONS = (2, 12, 24)
CONVENTIONAL = ("random_forest", "bilstm", "cnn_lstm", "gru", "tcn")
TRANSFORMERS = ("informer", "autoformer", "fedformer", "itransformer")
REFERENCES = ("persistence", "ridge")
GRID = {"window_length": (24, 96), "hidden_size": (32, 128), "learning_rate": (5e-4, 3e-3)}
SEASONS = ("MAM", "JJA", "SON", "DJF")


def load_site(options, site, horizons):
    """The site's task with its chosen inputs, and all its training rows beside their correlations."""
    path = find(options.data, f"Wind farm site {site} *.xlsx", f"site{site}*.csv")[0]
    y, X = load_stategrid(path)
    if X is None:
        return Task(f"site{site}", path, y, None, horizons), None, None
    train = X.join(y).iloc[: int(options.start * len(y))]
    selectors = {
        method: CorrelationSelector(method, n_features=options.inputs).fit(train[X.columns], train[y.name])
        for method in ("pearson", "mic")
    }
    correlations = pd.DataFrame({method: selector.scores_ for method, selector in selectors.items()})
    correlations = correlations.sort_values("mic", ascending=False).rename_axis("variable")
    return Task(f"site{site}", path, y, X[selectors["mic"].selected_], horizons), train, correlations


def make_jobs(site1, site4):
    """Every job, the most important first, and those of the iTransformer grid."""
    points = [dict(zip(GRID, values, strict=True)) for values in product(*GRID.values())]
    grid = [
        Job(
            site1,
            "itransformer_" + "_".join(map(str, p.values())),
            "baselines",
            make_baseline("itransformer", **p),
        )
        for p in points
    ]
    no_norm = make_baseline("itransformer", model_params={"use_norm": False})
    # The paper's claims are about its network.
    alone = partial(MSTGCNForecaster, use_zero_shot=False, use_shortfall=False)
    variants = {
        "whole": alone(),
        "D": alone(use_decomposition=False),
        "DT": alone(use_decomposition=False, use_temporal=False),
        "DG": alone(use_decomposition=False, use_graph=False),
    }
    jobs = [
        Job(site1, "defaults", "ours", alone()),
        *baseline_jobs(site1, REFERENCES),
        *grid,
        Job(site1, "itransformer_no_norm", "baselines", no_norm),
        *baseline_jobs(site1, CONVENTIONAL + TRANSFORMERS[:-1]),
        Job(site1, "as_published", "published", MSTGCNForecaster.as_published()),
        Job(site4, "defaults", "ours", alone()),
        *baseline_jobs(site4, REFERENCES + CONVENTIONAL + TRANSFORMERS),
        Job(site4, "as_published", "published", MSTGCNForecaster.as_published()),
        *ablation_jobs(replace(site1, horizons=(2, 24)), variants),
    ]
    return jobs, grid


def choose_itransformer(experiment, results, grid):
    """Replace the grid's entries in `results` by the one with the lowest loss on its validation rows."""
    losses = {}
    for horizon, each in results.items():
        tried = {job.name: each.pop(job.name) for job in grid if job.name in each}
        losses[horizon] = {name: r.forecaster.history_["validation_loss"].min() for name, r in tried.items()}
        if len(tried) == len(grid):
            each["itransformer"] = tried[min(tried, key=losses[horizon].get)]
    table = pd.DataFrame(losses).rename_axis("_".join(["model", *GRID]))
    shown = table if experiment.options.each_horizon else table.iloc[:, -1:]
    experiment.table("itransformer_grid", "iTransformer: validation loss, by horizon fitted", shown)


def margin_claims(scores, ours):
    mse = scores["mse"].reindex(pd.MultiIndex.from_product([HORIZONS, [ours, "itransformer", *CONVENTIONAL]]))
    mse = mse.unstack()
    gains = 1 - mse[ours] / mse["itransformer"]
    pooled = 1 - mse[ours].sum(skipna=False) / mse["itransformer"].sum(skipna=False)
    conventional = 1 - mse.loc[2, ours] / mse.loc[2, list(CONVENTIONAL)].mean(skipna=False)
    margins = [
        ("MSE is on average 7.1% below iTransformer's", gains.mean(skipna=False), 0.071),
        ("MSE summed over the horizons is 14% below iTransformer's (twice the paper's margin)", pooled, 0.14),
        ("MSE at 2 steps is 48.9% below the conventional models' mean", conventional, 0.489),
    ]
    for text, gain, claimed in margins:
        yield claim(text, ours, None) if pd.isna(gain) else claim(text, ours, gain >= claimed, f"{gain:.1%}")
    text = "The margin over iTransformer is larger at 12 and 24 steps than at 2"
    if gains.isna().any():
        yield claim(text, ours, None)
    else:
        yield claim(text, ours, gains[[12, 24]].min() > gains[2], ", ".join(f"{gain:.1%}" for gain in gains))


def significance_claim(tests, ours):
    text = "Site 1, 2 steps: significantly better than each of the paper's baselines"
    rows = tests.reindex([(2, ours, name) for name in CONVENTIONAL + TRANSFORMERS])
    if rows.isna().any(axis=None):
        return claim(text, ours, None)
    better = (rows["statistic"] < 0) & (rows["pvalue"] < SIGNIFICANT)
    return claim(text, ours, better.all(), f"{better.sum()} of {len(better)}, at p < {SIGNIFICANT}")


def season_table(results):
    names = [name for name in (*OURS, *TRANSFORMERS, *REFERENCES) if name in results]
    if not names:
        return pd.DataFrame()
    table = pd.concat({name: results[name].scores(by="season") for name in names}, names=["model"])
    return table[["n", "mse", "mae", "r2"]].swaplevel().sort_index(level=0, sort_remaining=False)


def season_claim(seasons, ours):
    text = "Lower MSE than the four transformers in spring, autumn and winter"
    wanted = pd.MultiIndex.from_product([SEASONS, [ours, *TRANSFORMERS]])
    if not wanted.isin(seasons.index).all():
        found = ", ".join(seasons.index.unique(0))
        return claim(text, ours, None, found and f"the test rows cover {found}")
    best = seasons["mse"].reindex(wanted).unstack().idxmin(axis=1)
    measured = "; ".join(f"{season}: {name}" for season, name in best.items())
    return claim(text, ours, (best.drop("JJA") == ours).all(), measured)


def correlation_claims(correlations):
    ranked = correlations["mic"]
    speeds = ranked.index.str.startswith("speed")
    measured = f"MIC: speeds from {ranked[speeds].min():.2f}, others up to {ranked[~speeds].max():.2f}"
    yield claim(
        "Wind speeds go with power best", "data", ranked[speeds].min() > ranked[~speeds].max(), measured
    )
    least = ranked.idxmin()
    yield claim("Humidity goes with power least", "data", least == "humidity", f"lowest MIC: {least}")


def draw_data(experiment, train):
    experiment.figure("power_curve", plots.plot_power_curve(train["speed_hub"], train["power"]))
    experiment.figure("wind_rose", plots.plot_wind_rose(train["speed_hub"], train["direction_hub"]))
    experiment.figure("pearson", plots.plot_correlation(train))
    if not (experiment.options.output / "mic.png").exists():  # 66 pairs, on 2,000 evenly spaced rows
        experiment.figure("mic", plots.plot_correlation(train.iloc[:: len(train) // 2000 + 1], "mic"))


def draw_results(experiment, task, results):
    short, longest = results[min(results)], results[max(results)]
    if "defaults" not in short or "defaults" not in longest:
        return
    table = compare(short)
    best = {name: short[name] for name in table.index[:5] if name in short}
    ours, draw = short["defaults"], experiment.figure
    draw(f"{task.name}_radar", plots.plot_radar(table.head(5), ["mse", "mae", "r2"]))
    draw(f"{task.name}_violins", plots.plot_violins(best))
    draw(f"{task.name}_scatter", plots.plot_predicted_vs_actual(ours))
    draw(f"{task.name}_forecast", plots.plot_forecast(ours.select(ours.forecasts.index[:672])))
    draw(f"{task.name}_error_by_lead", plots.plot_error_by_lead(longest))
    if task.X is not None:
        draw(f"{task.name}_graphs", plots.plot_graphs(ours.forecaster.graphs_))


def main():
    parser = make_parser(__doc__, stride=1, each_horizon=True)
    parser.add_argument("--inputs", type=int, default=4, help="weather variables kept, by MIC (%(default)s)")
    options = parser.parse_args()
    site1, train, correlations = load_site(options, 1, HORIZONS)
    site4, _, _ = load_site(options, 4, HORIZONS[:1])
    jobs, grid = make_jobs(site1, site4)
    experiment = Experiment(options, jobs)
    experiment.run()

    claims, results = [], {task: experiment.main_results(task) for task in (site1, site4)}
    choose_itransformer(experiment, results[site1], grid)
    scores = {task: score_table(each) for task, each in results.items()}
    for task, table in scores.items():
        experiment.table(task.name, f"{task.name}: scores in MW, over leads 1 to the horizon", table)
        draw_results(experiment, task, results[task])
    tests, seasons = significance_table(results[site1], options.stride), season_table(results[site1][2])
    for ours in OURS:
        for task, table in scores.items():
            for horizon in task.horizons:
                text = f"{task.name}, {horizon} steps: lower MSE than the paper's baselines"
                claims.append(lowest_mse_claim(text, table, horizon, ours, CONVENTIONAL + TRANSFORMERS))
        claims += [
            *margin_claims(scores[site1], ours),
            significance_claim(tests, ours),
            season_claim(seasons, ours),
        ]
    ablation = experiment.ablation()
    for part, whole, without in (
        ("The decomposition", "whole", "D"),
        ("Bi-TGCN", "D", "DT"),
        ("The graph", "D", "DG"),
    ):
        claims.append(ablation_claim(f"{part} lowers the error", ablation, 2, whole, without))
    experiment.table("diebold_mariano", "site1: Diebold-Mariano tests; negative favours the model", tests)
    experiment.table(
        "ablation", "Ablation: D has no decomposition; DT no Bi-TGCN either; DG no graph", ablation
    )
    experiment.table("seasons", "site1: scores at 2 steps, by season", seasons)
    if train is not None:
        claims += correlation_claims(correlations)
        experiment.table("correlations", "site1: correlation with power, on training rows", correlations)
        draw_data(experiment, train)
    experiment.report("MST-GCN on State Grid", claims)


if __name__ == "__main__":
    main()
