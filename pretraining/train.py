"""Make the weights of `ZeroShotForecaster`.

Usage: python pretraining/train.py DATA WORK [--hold-out SOURCE ...]

DATA holds the folders `fleets` and `totals`; docs/zero_shot.md lists their files. WORK gets a checkpoint
after each round, from which the same command goes on, and at the end the weights, as `zero_shot.safetensors`.
--hold-out leaves whole sources out and scores the network on them: choose settings by that.
"""

import argparse
import time
from pathlib import Path

import corpus
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sktime_wind.model.forecast import KNOT_WEIGHTS, LEVELS
from sktime_wind.model.members import zero_shot
from sktime_wind.model.summaries import BLOCK_HOURS, Summaries, summarise
from sktime_wind.model.weights import weights_of
from sktime_wind.networks.constants import ZERO_SHOT_DEFAULTS
from sktime_wind.networks.time_attention import TimeAttentionNetwork
from sktime_wind.networks.zero_shot import LONGEST_HOURS, ZeroShotNetwork

SERIES_IN_A_ROUND, CUTOFFS_IN_A_SERIES, LEADS_IN_A_WINDOW, BATCH = 300, 256, 6, 512
SHORT_HISTORY_CHANCE, CAPACITY_CHANCE = 0.15, 0.3
MEAN_WEIGHT = 0.1  # of the mean's squared error, beside the pinball loss
LEVEL_TENSOR, KNOT_TENSOR = torch.tensor(LEVELS), torch.tensor(KNOT_WEIGHTS, dtype=torch.float32)


class TimeAttentionBody(nn.Module):
    """The other body that was tried: the summaries' sequences as patches, which attend to each other."""

    def __init__(self, n_inputs, width):
        super().__init__()
        sizes = {
            "window_length": 20,
            "n_variables": 4,
            "patch_length": 5,
            "width": 48,
            "n_layers": 2,
            "n_heads": 4,
        }
        self.attention = TimeAttentionNetwork(
            n_modes=0, dropout=0.0, cross_variable=True, separate_modes=False, **sizes
        )
        self.merge = nn.Linear(4 * sizes["width"] + n_inputs, width)

    def forward(self, features):
        # The block means, oldest first; the daily cycle; the latest changes and gustiness; the others.
        parts = (
            features[:, :20].flip(1),
            features[:, 22:42],
            features[:, 42:62].flip(1),
            features[:, -20:].flip(1),
        )
        tokens = self.attention.encode(torch.stack(parts, -1), features.new_zeros(len(features), 4, 4, 0, 5))
        return functional.gelu(self.merge(torch.cat([tokens[:, :, -1].flatten(1), features], 1)))


def windows_of(series, minutes, cutoffs, leads, capacity=0.0):
    """Summaries, leads and targets in shares of the scale, as tensors."""
    others = None if series.others is None else series.others[None]
    summaries = summarise(series.load[None], cutoffs, minutes / 60, np.array([capacity]), np.ones(1), others)
    targets = series.load[cutoffs[:, None] + leads] / summaries.scale[:, None]
    return [
        torch.tensor(part, dtype=torch.float32)
        for part in (*summaries, np.broadcast_to(leads, targets.shape), targets)
    ]


def draw_windows(sources, rng):
    """One series' windows, and for each target the error that counts as 1."""
    minutes = rng.choice(corpus.STEP_MINUTES, p=corpus.STEP_CHANCES)
    series, day = corpus.draw(sources, minutes, rng), 1440 // minutes
    cutoffs = corpus.DAYS_OF_CONTEXT * day + rng.integers(
        corpus.DAYS_OF_CUTOFFS * day, size=CUTOFFS_IN_A_SERIES
    )
    longest = LONGEST_HOURS * 60 / minutes
    places = (np.arange(LEADS_IN_A_WINDOW) + rng.random(LEADS_IN_A_WINDOW)) / LEADS_IN_A_WINDOW
    leads = np.ceil(longest * places**2.5).astype(int).clip(1)
    # Every step and lead counts alike, so errors are in units of persistence's.
    changes = np.abs(series.load[cutoffs[:, None] + leads] - series.load[cutoffs, None])
    usual = np.nansum(changes, 0) / np.maximum((~np.isnan(changes)).sum(0), 1) + 0.01 * np.sqrt(
        leads * minutes / 60
    )
    if rng.random() < SHORT_HISTORY_CHANCE:
        first = corpus.DAYS_OF_CONTEXT * day
        series.load[:first] = np.nan
        hours = np.exp(rng.uniform(np.log(2), np.log(24 * corpus.DAYS_OF_CUTOFFS), CUTOFFS_IN_A_SERIES))
        cutoffs = first + (hours * 60 / minutes).astype(int) - 1
    capacity = rng.uniform(1, 1.25) if rng.random() < CAPACITY_CHANCE else 0.0
    *windows, targets = windows_of(series, minutes, cutoffs, leads, capacity)
    targets[torch.tensor(series.withheld[cutoffs[:, None] + leads])] = torch.nan
    return [*windows, targets, windows[0][:, None] / torch.tensor(usual, dtype=torch.float32)]


def with_noise(summaries, size):
    """Old blocks say little of what comes, and much of the date, so their noise grows with their age."""
    spread = summaries.blocks.std(1, keepdim=True) * size
    age = torch.tensor(np.log(BLOCK_HOURS / 6).clip(0) / 4, dtype=torch.float32)
    return summaries._replace(blocks=summaries.blocks + spread * age * torch.randn_like(summaries.blocks))


def losses(network, summaries, leads, targets):
    """The pinball loss and the mean's error, [window, lead]; 0 where there is no target."""
    floor = summaries.last.clamp(max=0)[:, None, None]
    quantiles = floor + functional.leaky_relu(network(summaries, leads) - floor, 0.05 * network.training)
    misses = (targets.nan_to_num()[..., None] - quantiles) * ~targets.isnan()[..., None]
    return (misses * (LEVEL_TENSOR - (misses < 0).float())).mean(-1), misses @ KNOT_TENSOR


def evaluation_windows(source, withheld=None):
    """The source as it is, at its own step and hourly; with `withheld`, only such targets, or the others."""
    batches = []
    for width in {1, 60 // source.minutes}:
        n_rows, minutes = source.load.shape[1] // width * width, width * source.minutes
        load = source.load[:, :n_rows].reshape(len(source.load), -1, width).mean(-1)
        leads = np.unique(np.ceil(np.array([1, 2, 3, 6, 12, 24, 48]) * 60 / minutes * 0.9)).astype(int)
        for site in np.unique(np.linspace(0, len(load) - 1, 8).astype(int)):
            cutoffs = np.linspace(
                7 * 1440 // minutes, load.shape[1] - leads[-1] - 1, 12_000 // min(len(load), 8)
            ).astype(int)
            cutoffs = cutoffs[~np.isnan(load[site, cutoffs])]
            rest = np.delete(load, site, 0)
            others = np.nansum(rest, 0) / (~np.isnan(rest)).sum(0).clip(1) if len(rest) else None
            batch = windows_of(corpus.Series(load[site], others, None), minutes, cutoffs, leads)
            if withheld is not None:
                batch[-1][torch.tensor(source.withheld[(cutoffs[:, None] + leads) * width] != withheld)] = (
                    torch.nan
                )
            batches.append(batch)
    return batches


@torch.no_grad()
def score(network, batches, alone=True):
    """MSE and pinball loss as shares of persistence's, averaged over the leads."""
    network.eval()
    sums = 0
    for *parts, leads, targets in batches:
        summaries = Summaries(*parts)
        summaries = summaries._replace(others=summaries.others * (not alone))
        pinball, error = losses(network, summaries, leads, targets)
        naive, scale = (targets - summaries.last[:, None]).nan_to_num(), summaries.scale[:, None]
        sums = sums + torch.stack(
            [(error * scale) ** 2, pinball * scale, (naive * scale) ** 2, naive.abs() * scale / 2]
        ).sum(1)
    return (sums[:2] / sums[2:]).mean(1).numpy()


def train(network, sources, options):
    optimiser = torch.optim.AdamW(
        network.parameters(), options.rate, (0.9, 0.98), weight_decay=options.decay, fused=True
    )
    checkpoint, first = options.work / "checkpoint.pt", 0
    if checkpoint.exists():
        first, weights, moments = torch.load(checkpoint)
        network.load_state_dict(weights)
        optimiser.load_state_dict(moments)
    for number in range(first, options.rounds):
        rng = np.random.default_rng([options.seed, number])
        torch.manual_seed(rng.integers(2**31))
        drawn = [draw_windows(sources, rng) for _ in range(SERIES_IN_A_ROUND)]
        table = [torch.cat(parts) for parts in zip(*drawn, strict=True)]
        batches, total = torch.randperm(len(table[0])).split(BATCH), 0.0
        network.train()
        for step, rows in enumerate(batches):
            done = (number + (step + 1) / len(batches)) / options.rounds
            optimiser.param_groups[0]["lr"] = options.rate * min(done / 0.03, 1, (1 - done) / 0.7)
            *parts, leads, targets, weights = (part[rows] for part in table)
            pinball, error = losses(network, with_noise(Summaries(*parts), options.noise), leads, targets)
            loss = (
                pinball * weights + MEAN_WEIGHT * functional.huber_loss(error * weights, 0 * error, "none", 6)
            ).mean()
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            total += loss.item() / len(batches)
        torch.save(
            (number + 1, network.state_dict(), optimiser.state_dict()), checkpoint.with_suffix(".part")
        )
        checkpoint.with_suffix(".part").replace(checkpoint)
        if number % 10 == 9:
            print(f"Round {number + 1} of {options.rounds}: loss {total:.4f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--hold-out", nargs="+", default=[], choices=corpus.FILES)
    parser.add_argument("--body", default="perceptron", choices=["perceptron", "time_attention"])
    settings = {
        "rounds": 200,
        "seed": 0,
        "width": 128,
        "depth": 2,
        "head-width": 48,
        "rate": 3e-3,
        "decay": 0.1,
        "noise": 0.5,
    }
    for name, default in settings.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    sources, began = corpus.read_sources(options.data), time.process_time()

    torch.manual_seed(options.seed)
    sizes = {"width": options.width, "depth": options.depth, "head_width": options.head_width}
    network = zero_shot.build(**sizes)
    if options.body == "time_attention":
        body = TimeAttentionBody(zero_shot.N_FEATURES, options.width)
        network = ZeroShotNetwork(body, options.width, options.head_width, LEVEL_TENSOR, ZERO_SHOT_DEFAULTS)
    train(network, [source for name, source in sources.items() if name not in options.hold_out], options)
    n_weights = sum(parameter.numel() for parameter in network.parameters())
    print(f"{n_weights:,} weights; {time.process_time() - began:.0f} s of CPU")
    if options.body == "perceptron":
        weights = zero_shot.ZeroShotWeights(sizes, ZERO_SHOT_DEFAULTS, weights_of(network))
        weights.write(options.work / "zero_shot.safetensors")

    np.set_printoptions(precision=4)
    print("MSE and pinball loss, as shares of persistence's")
    for name in options.hold_out:
        batches = evaluation_windows(sources[name])
        alone, together = score(network, batches), score(network, batches, alone=False)
        print(f"{name:16} alone {alone}, with the others {together}")
    if not options.hold_out:
        shares = []
        for name, source in sources.items():
            shares.append(
                [score(network, evaluation_windows(source, withheld)) for withheld in (False, True)]
            )
            print(f"{name:16} trained weeks {shares[-1][0]}, withheld weeks {shares[-1][1]}")
        trained, withheld = np.exp(np.log(shares).mean(0))
        print(f"{'geometric mean':16} trained weeks {trained}, withheld weeks {withheld}")


if __name__ == "__main__":
    main()
