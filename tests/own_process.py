"""Benchmarks in a process of their own, so that the peak memory is that job's alone."""

import json
import subprocess
import sys

import pytest

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
_MOST_MEMORY_GB = 8  # a laptop's
_SCRIPT = """
import json, sys, time
from pathlib import Path
sys.path = {path}
import pandas as pd
from sktime_wind import MSTGCNForecaster, TimeAttentionForecaster, backtest, make_wind_farm
from tasks import load_task
{setup}
figures = {{}}
for name, statement in {stages}.items():
    began = time.perf_counter()
    exec(statement)
    figures[name + "_s"] = time.perf_counter() - began
peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
print(json.dumps(figures | {{"peak_gb": int(peak.split()[1]) / 2**20}}))
"""


def time_alone(benchmark, setup, **stages):
    """Record the seconds of each statement in `stages`, and the peak memory."""
    script = _SCRIPT.format(path=sys.path, setup=setup, stages=stages)
    printed = benchmark.pedantic(subprocess.check_output, ([sys.executable, "-c", script],))
    benchmark.extra_info.update(json.loads(printed))
    assert benchmark.extra_info["peak_gb"] < _MOST_MEMORY_GB
