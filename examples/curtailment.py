"""How well possible power is learned from a simulated farm that a setpoint holds down a fifth of the time.

Usage: python examples/curtailment.py [--held 0.2] [--seed 0] [--max-steps N]

Each model is fitted on an hourly year, and forecasts 12 hours with no limit ahead from every seventh hour
of the next 90 days. Its RMSE against possible power is given twice: with curtailment going on, so that
recent power is held down too, and with curtailment over. The uncurtailed fit never meets any.
"""

import argparse
import warnings
from copy import deepcopy

import numpy as np
import pandas as pd

from sktime_wind import MSTGCNForecaster, make_wind_farm

CAPACITY, N_TRAINING, N_TEST, HORIZON, STEP, SPELL_HOURS = 99.0, 365 * 24, 90 * 24, 12, 7, 12
CUTOFFS = np.arange(N_TRAINING - 1 + STEP, N_TRAINING + N_TEST - HORIZON, STEP)
LEADS = np.arange(1, HORIZON + 1)


def setpoints(possible, held, seed):
    """Spells at 20 to 60% of capacity, added at random until they hold power down in this share of rows."""
    random, limit = np.random.default_rng(seed), pd.Series(np.nan, possible.index)
    for start in random.permutation(np.arange(0, len(limit), SPELL_HOURS)):
        if (possible > limit).mean() < held:
            limit.iloc[start : start + SPELL_HOURS] = round(random.uniform(0.2, 0.6) * CAPACITY)
    return limit


def batch(model, power, X):
    return model.predict_rolling(power, X, power.index[CUTOFFS], LEADS)[0]


def with_limit_lifted(model, delivered, X):
    """A loop, as a batch would read the same limits ahead as in the past."""
    model, forecasts = deepcopy(model), []
    for end in CUTOFFS + 1:
        model.update(delivered[end - STEP : end], X[end - STEP : end], update_params=False)
        forecasts.append(model.predict(X=X[end : end + 2 * HORIZON].assign(setpoint=np.nan)))
    return np.array(forecasts)


def errors(possible, limit, X, **settings):
    """RMSE by model, with curtailment going on and with it over."""
    delivered, X_limited = np.fmin(possible, limit), X.assign(setpoint=limit)

    def fit(power, X, **more):
        return MSTGCNForecaster(**settings, **more).fit(power[:N_TRAINING], X[:N_TRAINING], fh=LEADS)

    free, told, untold = fit(possible, X), fit(delivered, X_limited, limit="setpoint"), fit(delivered, X)
    is_training = np.arange(len(X)) < N_TRAINING
    freed, X_freed = delivered.where(is_training, possible), X.assign(setpoint=limit.where(is_training))
    forecasts = {
        "uncurtailed fit": [batch(free, possible, X)] * 2,
        "curtailed, with limit=": [
            with_limit_lifted(told, delivered, X_limited),
            batch(told, freed, X_freed),
        ],
        "curtailed, without": [batch(untold, delivered, X), batch(untold, freed, X)],
    }
    actuals = possible.to_numpy()[CUTOFFS[:, None] + LEADS]
    rmse = {name: np.sqrt(np.mean((pair - actuals) ** 2, axis=(1, 2))) for name, pair in forecasts.items()}
    return pd.DataFrame(rmse, ["going on", "over"]).T


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--held", type=float, default=0.2, help="the share of hours that a setpoint binds")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-steps", type=int, help="train for less than the default")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*taken for a storm")  # The simulated storms are true ones.
    possible, X = make_wind_farm(N_TRAINING + N_TEST, "1h", CAPACITY, options.seed)
    limit = setpoints(possible, options.held, options.seed)
    is_set, binds = limit.notna(), possible > limit
    print(f"A limit is set in {is_set.mean():.0%} of hours, and binds in {binds.mean():.0%}.")
    settings = {"capacity": CAPACITY, "random_state": options.seed}
    if options.max_steps:
        settings["max_steps"] = options.max_steps
    for title, known in [("With weather forecasts", ["nwp_speed"]), ("Without weather forecasts", [])]:
        rmse = errors(possible, limit, X[["mast_speed", *known]], known_future=tuple(known), **settings)
        excess = 100 * (rmse / rmse.loc["uncurtailed fit"] - 1)
        print(
            f"\n{title}\n{pd.concat({'RMSE (MW)': rmse, 'excess (%)': excess}, axis=1).round(2)}", flush=True
        )


if __name__ == "__main__":
    main()
