"""The peers of accuracy.py. Each reads all of a task's sites, and gives the mean and the deciles."""

import numpy as np
import pandas as pd
from tasks import DECILES

N_EXAMPLES, N_LEADERS, WEATHER_REACH = 200_000, 4, 3
CONTEXTS = {1: 2048, 8: 1024, 64: 512, np.inf: 256}  # rows, by the most series
BOOSTING = {
    "learning_rate": 0.08,
    "min_data_in_leaf": 200,
    "feature_fraction": 0.6,
    "max_bin": 127,
    "verbose": -1,
}


class Features:
    """What a practitioner would give boosted trees, for any (cutoff, site, lead)."""

    def __init__(self, task):
        self.task, self.load = task, task.power.to_numpy() / task.peaks
        series = np.dstack([self.load, *([] if task.is_fleet else [task.columns])])
        table = pd.DataFrame(series.reshape(len(series), -1)).ffill()
        views = [table, *(table.diff(lag) for lag in (1, 2, 4, 8))]
        views += [table - table.rolling(span, min_periods=1).mean() for span in (4, 12, 48, 96)]
        self.past = np.stack(views, -1, dtype=np.float32).reshape(*self.load.shape, -1)
        self.fleet_past = np.nan_to_num(self.past).mean(1)
        self.minutes = (60 * task.power.index.hour + task.power.index.minute).to_numpy()
        self.leaders = self._leaders(table.to_numpy()[: task.n_training]) if task.is_fleet else None

    def _leaders(self, load):
        """For each site, the others whose changes its own follow most."""
        lag = max(self.task.horizon // 4, 1)
        change = np.nan_to_num(load[lag:] - load[:-lag])
        following = (change / change.std(0))[lag:].T @ (change / change.std(0))[:-lag]
        np.fill_diagonal(following, -np.inf)
        return np.argsort(-following)[:, : min(N_LEADERS, len(following) - 1)]

    def at(self, cutoffs, sites, leads):
        task, own, targets = self.task, self.past[cutoffs, sites], cutoffs + leads
        blocks = [own, leads, self.minutes[targets]]
        if task.is_fleet:
            theirs = self.past[cutoffs[:, None], self.leaders[sites]]
            blocks += [sites, self.fleet_past[cutoffs], theirs[..., 0] - own[:, :1], *theirs.T[[1, 3, 6]].mT]
        if task.known_ahead:
            around = targets[:, None] + np.arange(-WEATHER_REACH, WEATHER_REACH + 1)
            around = np.minimum(around, cutoffs[:, None] + task.horizon)
            blocks += [*task.columns[around, sites[:, None]].swapaxes(0, 1), task.columns[targets, :, 0]]
            blocks.append(task.columns[cutoffs, sites])
        return np.column_stack(blocks).astype(np.float32)


def lightgbm(task):
    """A model for the mean and one for each decile, over all sites and leads, with early stopping."""
    import lightgbm

    features, rng, n_sites = Features(task), np.random.default_rng(0), len(task.peaks)
    cutoffs = np.sort(rng.integers(96, task.n_training - task.horizon, N_EXAMPLES))
    sites, leads = rng.integers(n_sites, size=N_EXAMPLES), rng.choice(task.leads, N_EXAMPLES)
    inputs, targets = features.at(cutoffs, sites, leads), features.load[cutoffs + leads, sites]
    is_late, is_measured = np.arange(N_EXAMPLES) >= 7 / 8 * N_EXAMPLES, np.isfinite(targets)
    early, late = is_measured & ~is_late, is_measured & is_late
    training = lightgbm.Dataset(inputs[early], targets[early], params=BOOSTING, free_raw_data=False)
    validation = training.create_valid(inputs[late], targets[late])
    wanted = np.meshgrid(task.cutoffs, np.arange(n_sites), task.leads, indexing="ij")
    asked, forecasts = features.at(*map(np.ravel, wanted)), []
    for loss in [{"objective": "l2"}, *({"objective": "quantile", "alpha": level} for level in DECILES)]:
        settings = BOOSTING | loss | {"early_stopping_round": 20}
        model = lightgbm.train(settings, training, 400, valid_sets=[validation])
        forecasts.append(model.predict(asked).reshape(wanted[0].shape) * task.peaks[:, None])
    return forecasts[0], np.sort(np.stack(forecasts[1:], -1))


def load_chronos2():
    from chronos import BaseChronosPipeline

    return BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def chronos2(task, pipeline=None, cutoffs=None):
    """With no training. The more series it reads at once, the shorter their context."""
    power = task.power.to_numpy(np.float32)
    covariates = (task.columns[..., :1] if task.is_fleet else task.columns).reshape(len(power), -1).T
    n_series = power.shape[1] + len(covariates)
    context = next(rows for most_series, rows in CONTEXTS.items() if n_series <= most_series)

    def request(cutoff):
        past, ahead = slice(cutoff + 1 - context, cutoff + 1), slice(cutoff + 1, cutoff + 1 + task.horizon)
        spans = {"past_covariates": past} | ({"future_covariates": ahead} if task.known_ahead else {})
        known = {
            kind: {f"x{number}": own[span].astype(np.float32) for number, own in enumerate(covariates)}
            for kind, span in spans.items()
        }
        return {"target": power[past].T} | (known if len(covariates) else {})

    requests = [request(cutoff) for cutoff in (task.cutoffs if cutoffs is None else cutoffs)]
    levels = (np.arange(1, 20) / 20).tolist()
    outputs, _ = (pipeline or load_chronos2()).predict_quantiles(
        requests, task.horizon, levels, batch_size=64
    )
    quantiles = np.stack(outputs).clip(0)
    return quantiles.mean(-1), quantiles[..., 1::2]


PEERS = {"lightgbm": lightgbm, "chronos2": chronos2}
