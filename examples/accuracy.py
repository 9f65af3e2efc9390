"""Score forecasters and their peers on the manual's fixed tasks, as shares of persistence's errors.

Usage: python examples/accuracy.py DATA_FOLDER [--tasks NAME ...] [--models NAME ...] [--seeds 0 1 2]

A task is one of tasks.py, or "sites", "fleets" or "day-ahead" for all of a kind. A model is a forecaster of
sktime_wind, a baseline, or a peer: "lightgbm", or "chronos2", which needs chronos-forecasting and downloads
its weights.
Choose settings with --validation, which drops the test rows first.
"""

import argparse
import time
from ast import literal_eval
from itertools import product
from pathlib import Path

from peers import PEERS
from tasks import DAY_AHEAD, DECILES, FLEETS, SITES, load_task

import sktime_wind
from sktime_wind.baselines import BASELINES, make_baseline

GROUPS = {"sites": SITES, "fleets": FLEETS, "day-ahead": DAY_AHEAD}


def forecast(name, task, lost=(), unseen=(), **settings):
    """The mean [cutoff, site, lead] and any deciles. A model gets those of the `settings` that it takes.

    The `lost` columns of X are NaN after the training rows, and the `unseen` ones are dropped.
    """
    if name in PEERS:
        return PEERS[name](task)
    model = make_baseline(name) if name in BASELINES else getattr(sktime_wind, name)()
    X = task.X.drop(columns=unseen) if unseen else task.X
    X = None if X is None or X.empty or name == "ZeroShotForecaster" else X
    settings["known_future"] = tuple(X) if task.known_ahead and X is not None else ()
    model.set_params(**{key: value for key, value in settings.items() if key in model.get_params()})
    model.fit(task.y(task.n_training), X, fh=task.leads)
    alpha = DECILES if model.get_tag("capability:pred_int") else None
    if lost:
        X = X.copy()
        X.loc[X.index.get_level_values(-1) >= task.power.index[task.n_training], lost] = float("nan")
    outputs = model.predict_rolling(task.y(), X, task.power.index[task.cutoffs], task.leads, alpha)
    return [part if task.is_fleet or part is None else part[:, None] for part in outputs]


def columns_starting(prefix, task):
    return [] if prefix is None else [column for column in task.X if column.startswith(prefix)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("data", type=Path)
    add("--tasks", nargs="+", choices=[*GROUPS, *SITES, *FLEETS, *DAY_AHEAD], default=["sites"])
    add("--models", nargs="+", default=["MSTGCNForecaster", "TimeAttentionForecaster"])
    add("--seeds", nargs="+", type=int, default=[0])
    add("--set", nargs="+", default=[], metavar="NAME=VALUE", help="parameters, such as use_graph=False")
    add("--max-steps", type=int, help="cut the training short, for a quick look")
    add("--lose", metavar="PREFIX", help='blank these columns of X in the test rows; "" for all')
    add("--without", metavar="PREFIX", help="never show these columns, to compare with --lose")
    add("--validation", action="store_true")
    options = parser.parse_args()
    settings = {name: literal_eval(value) for name, value in (pair.split("=") for pair in options.set)}
    settings |= {"max_steps": options.max_steps} if options.max_steps else {}
    for task_name in (name for chosen in options.tasks for name in GROUPS.get(chosen, [chosen])):
        task = load_task(options.data, task_name)
        task = task.without_test_rows() if options.validation else task
        lost = columns_starting(options.lose, task)
        unseen = columns_starting(options.without, task)
        for name, seed in product(options.models, options.seeds):
            began = time.perf_counter()
            scores = task.score(*forecast(name, task, lost, unseen, random_state=seed, **settings))
            figures = "  ".join(f"{score} {value:.4f}" for score, value in scores.items())
            seconds = time.perf_counter() - began
            print(f"{task_name:18} {name:24} seed {seed}  {figures}  {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
