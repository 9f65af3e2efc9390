"""What the two papers' scripts share: options, a cache of backtests, and the tables made from it."""

import argparse
import math
import os
import pickle
import platform
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import joblib
import matplotlib.pyplot as plt
import pandas as pd
import torch
from sktime.forecasting.base import BaseForecaster

from sktime_wind import backtest, compare, diebold_mariano
from sktime_wind.baselines import make_baseline

SEEDS = (0, 1, 2)
GROUPS = ("ours", "baselines", "published", "ablation")
OURS = ("defaults", "as_published")
SIGNIFICANT = 0.05
MOST_AUTOMATIC_STEPS = 1000  # what max_steps=None takes on a long series


def make_parser(description, stride, each_horizon):
    """The options that both scripts have. Their defaults are the cut that suits a small CPU."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("data", type=Path, help="the folder that holds the data, at any depth")
    add("output", type=Path, help="the folder for tables, figures and the cache")
    add(
        "--models",
        nargs="*",
        default=GROUPS,
        help=f"what to run: rows of the tables, or the groups {', '.join(GROUPS)}.\n"
        "With nothing after it, only the tables are written, from the cache",
    )
    add("--minutes", type=float, default=math.inf, help="start no further fit after this much CPU time")
    add("--max-steps", type=int, default=1000, help="cap on any model's steps, 0 for none (%(default)s)")
    add("--stride", type=int, default=stride, help="rows between cutoffs (%(default)s)")
    add(
        "--each-horizon",
        action=argparse.BooleanOptionalAction,
        default=each_horizon,
        help="fit for each horizon, or once for the longest (%(default)s)",
    )
    add("--start", type=float, default=0.8, help="the share of rows before the test rows (%(default)s)")
    return parser


def find(folder, *patterns):
    """The files under `folder` that match the first pattern to match any."""
    for pattern in patterns:
        if paths := sorted(folder.rglob(pattern)):
            return paths
    sys.exit(f"No file under {folder} is named like {' or '.join(patterns)}.")


@dataclass(eq=False)
class Task:
    """One series, and the horizons it is scored at."""

    name: str
    path: Path
    y: pd.Series
    X: pd.DataFrame | None
    horizons: tuple[int, ...]


@dataclass(eq=False)
class Job:
    """One model on one task with one seed."""

    task: Task
    name: str
    group: str
    model: BaseForecaster
    seed: int = 0


def baseline_jobs(task, names):
    return [Job(task, name, "baselines", make_baseline(name)) for name in names]


def ablation_jobs(task, variants):
    """Seed by seed, so that a run cut short has compared every variant."""
    return [Job(task, name, "ablation", model, seed) for seed in SEEDS for name, model in variants.items()]


class Experiment:
    """Runs jobs in order, keeping each backtest, and reports on all that have finished."""

    def __init__(self, options, jobs):
        self.options, self.jobs, self.sections = options, jobs, []
        known = {*GROUPS, *(job.name for job in jobs)}
        if unknown := set(options.models) - known:
            sys.exit(f"There is no model {unknown.pop()!r}. Choose from {', '.join(sorted(known))}.")
        (options.output / "cache").mkdir(parents=True, exist_ok=True)

    def _plan(self, job, horizon):
        """The model, the arguments of its backtest, and a file named after all that decides the result."""
        task, options, given = job.task, self.options, job.model.get_params(deep=False)
        settings = {"capacity": task.y.attrs.get("capacity")}
        if "random_state" in given:
            settings["random_state"] = job.seed
        if "max_steps" in given and 0 < options.max_steps < (given["max_steps"] or MOST_AUTOMATIC_STEPS):
            settings["max_steps"] = options.max_steps
        fh = horizon if options.each_horizon else max(task.horizons)
        arguments = {"y": task.y, "X": task.X, "fh": fh, "start": options.start, "step": options.stride}
        rows = pd.util.hash_pandas_object(pd.concat([task.y, task.X], axis=1)).sum()
        key = joblib.hash(repr((sorted((given | settings).items()), rows, options.start, options.stride)))
        name = f"{task.name}-{type(job.model).__name__}-h{fh}-seed{job.seed}-{key[:10]}.pkl"
        return job.model.clone().set_params(**settings), arguments, options.output / "cache" / name

    def run(self):
        for job in self.jobs:
            if not {job.name, job.group} & set(self.options.models):
                continue
            for horizon in job.task.horizons:
                model, arguments, path = self._plan(job, horizon)
                if path.exists():
                    continue
                began = time.process_time()
                if began > 60 * self.options.minutes:
                    print("Out of time. Run again to go on.")
                    return
                result = backtest(model, **arguments)
                seconds, fitted = time.process_time() - began, result.forecaster
                kept = SimpleNamespace(
                    model=repr(model),
                    cpu_seconds=seconds,
                    history_=getattr(fitted, "history_", None),
                    graphs_=getattr(fitted, "graphs_", None),
                )
                # Renamed into place, so that a run killed midway leaves no half-written result.
                path.with_suffix(".part").write_bytes(pickle.dumps(replace(result, forecaster=kept)))
                path.with_suffix(".part").replace(path)
                print(f"{job.task.name}, {job.name}, seed {job.seed}: {seconds:.0f} CPU-seconds", flush=True)

    def result(self, job, horizon):
        """The job's backtest over leads 1 to `horizon`, or None if it has not been run."""
        path = self._plan(job, horizon)[2]
        return pickle.loads(path.read_bytes()).select(leads=slice(1, horizon)) if path.exists() else None

    def results(self, jobs, horizon):
        """The finished backtests of `jobs`, by name."""
        return {job.name: result for job in jobs if (result := self.result(job, horizon)) is not None}

    def main_results(self, task):
        """All but the ablation's backtests on `task`, by horizon and name."""
        jobs = [job for job in self.jobs if job.task is task and job.group != "ablation"]
        return {horizon: self.results(jobs, horizon) for horizon in task.horizons}

    def ablation(self):
        """Each variant's scores over the seeds that have finished, by horizon."""
        rows = [
            {"horizon": horizon, "variant": job.name, **result.scores().iloc[0]}
            for job in self.jobs
            if job.group == "ablation"
            for horizon in job.task.horizons
            if (result := self.result(job, horizon)) is not None
        ]
        table = pd.DataFrame(rows, columns=["horizon", "variant", "mse", "mae"])
        spread = {f"mse_{statistic}": ("mse", statistic) for statistic in ("mean", "std", "min", "max")}
        grouped = table.groupby(["horizon", "variant"], sort=False)
        summary = grouped.agg(seeds=("mse", "size"), **spread, mae_mean=("mae", "mean"))
        return summary.sort_index(level=0, sort_remaining=False)

    def table(self, name, title, table):
        """Write `name`.csv, and add the table to the report."""
        if not table.empty:
            table.to_csv(self.options.output / f"{name}.csv")
            self.sections.append(f"## {title}\n\n{markdown(table)}\n")

    def figure(self, name, axes):
        figure = (axes.flat[0] if hasattr(axes, "flat") else axes).figure
        figure.savefig(self.options.output / f"{name}.png", dpi=110)
        plt.close(figure)

    def report(self, title, claims):
        """Write report.md: the claims, the tables, and how each number was made."""
        self.table("claims", "Claims", pd.DataFrame(claims).set_index("claim"))
        self.sections.insert(0, self.sections.pop())
        runs = [
            {"task": job.task.name, "name": job.name, "seed": job.seed, "file": job.task.path.name}
            | describe(self.result(job, max(job.task.horizons)))
            for job in self.jobs
        ]
        self.table("runs", "Runs, at the longest horizon", pd.DataFrame(runs).set_index("task"))
        unrelated = ("data", "output", "models", "minutes")
        cut = ", ".join(f"{key}={value}" for key, value in vars(self.options).items() if key not in unrelated)
        machine = f"{platform.machine()}, {os.cpu_count()} cores, torch {torch.__version__}"
        path = self.options.output / "report.md"
        path.write_text(
            "\n".join([f"# {title}\n\nOptions: {cut}. Machine: {machine}.\n", *self.sections]), "utf-8"
        )
        print(f"Wrote {path}")


def describe(result):
    if result is None:
        return {"model": "not run"}
    kept = result.forecaster
    steps = {} if kept.history_ is None else {"steps": kept.history_.index.max()}
    return {"model": " ".join(kept.model.split()), "cpu_seconds": kept.cpu_seconds, **steps}


def markdown(table):
    def cell(value):
        return "" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else str(value)

    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)


def score_table(results):
    """`compare`'s scores by horizon and model, from results by horizon and name."""
    tables = {horizon: compare(each) for horizon, each in results.items() if each}
    if not tables:
        return pd.DataFrame(columns=["mse"], index=pd.MultiIndex.from_arrays([[], []]))
    return pd.concat(tables, names=["horizon"])[["mse", "mae", "rmse", "r2", "skill", "dm_pvalue"]]


def significance_table(results, stride):
    """Diebold-Mariano tests of our two models against each other one; negative favours ours."""
    rows = []
    for horizon, each in results.items():
        for ours, other in ((a, b) for a in OURS if a in each for b in each if b not in OURS):
            errors = each[ours].errors.align(each[other].errors, join="inner")
            rows.append((horizon, ours, other, *diebold_mariano(*errors, h=math.ceil(horizon / stride))))
    columns = ["horizon", "model", "against", "statistic", "pvalue"]
    return pd.DataFrame(rows, columns=columns).set_index(columns[:3])


def claim(text, model, held, measured=""):
    """A row of the claims table; `held` is None where the runs that decide it are missing."""
    verdict = "untested" if held is None else "held" if held else "failed"
    return {"claim": text, "model": model, "verdict": verdict, "measured": measured}


def lowest_mse_claim(text, scores, horizon, ours, rivals):
    """Whether `ours` has a lower MSE than all of `rivals`."""
    mse = scores["mse"].reindex([(horizon, name) for name in (ours, *rivals)]).droplevel(0)
    if mse.isna().any():
        return claim(text, ours, None)
    best = mse.drop(ours).idxmin()
    return claim(text, ours, mse[ours] < mse[best], f"MSE {mse[ours]:.4g}; {best} {mse[best]:.4g}")


def ablation_claim(text, table, horizon, whole, without):
    """Whether removing a part raises the mean MSE by more than the seeds' spread."""
    rows = table.reindex([(horizon, whole), (horizon, without)])
    if not (rows["seeds"] == len(SEEDS)).all():
        return claim(text, "ablation", None)
    rise, spread = rows["mse_mean"].diff().iloc[1], rows["mse_std"].max()
    measured = f"MSE changes by {rise:+.3g} without it at {horizon} steps; seeds' deviation {spread:.3g}"
    return claim(text, "ablation", rise > spread, measured)
