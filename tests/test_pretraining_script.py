"""The script that makes the shipped weights."""

import sys

import corpus
import numpy as np
import pandas as pd
import pytest
import torch
import train

from sktime_wind.model.members.zero_shot import ZeroShotWeights


def test_the_corpus_leaves_out_the_rows_that_share_their_weather_with_the_manuals_tasks(data_dir):
    sources = corpus.read_sources(data_dir)
    for name, (file, columns, _) in corpus.FILES.items():
        times = pd.read_parquet(data_dir / f"{file}.parquet", columns=columns).index
        load = sources[name].load
        if name in ("aemo", "sdwpf"):
            assert load.shape[1] <= 0.8 * len(times)
        else:
            assert np.isnan(load[:, (times >= "2020-06-01") & (times < "2020-10-01")]).all()


def test_a_run_that_is_stopped_and_resumed_gives_the_same_weights(tmp_path, monkeypatch):
    load = np.random.default_rng(0).random((2, 4000), np.float32)
    source = corpus.Source(load, np.arange(4000) // 500 % 2 == 0, 10, 1.0)
    monkeypatch.setattr(corpus, "read_sources", lambda folder: {"noise": source})
    monkeypatch.setattr(train, "SERIES_IN_A_ROUND", 2)
    monkeypatch.setattr(train, "score", lambda *_: np.ones(2))
    monkeypatch.setattr(train, "evaluation_windows", lambda *_: [])

    def run(folder):
        monkeypatch.setattr(sys, "argv", ["train.py", "data", str(tmp_path / folder), "--rounds", "2"])
        with torch.random.fork_rng([]):
            train.main()
        return ZeroShotWeights.read(tmp_path / folder / "zero_shot.safetensors").weights

    whole, draw = run("whole"), train.draw_windows

    def stop_in_the_second_round(*arguments):
        if (tmp_path / "stopped" / "checkpoint.pt").exists():
            raise KeyboardInterrupt
        return draw(*arguments)

    monkeypatch.setattr(train, "draw_windows", stop_in_the_second_round)
    with pytest.raises(KeyboardInterrupt):
        run("stopped")
    monkeypatch.setattr(train, "draw_windows", draw)
    np.testing.assert_equal(run("stopped"), whole)
