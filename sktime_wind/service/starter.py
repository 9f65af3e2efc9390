"""What `init` writes: a commented wind.toml, and a simulated fleet on which the other verbs run."""

from pathlib import Path

import pandas as pd

from .config import load_settings

_TEMPLATE = Path(__file__).with_name("wind.toml")
_DAYS_BEFORE, _DAYS_AHEAD = 180, 7


def write_starter(folder: Path) -> None:
    """The files reach a week past today, so that `run` has something to read on the next days too."""
    paths = [folder / name for name in ("measurements/simulated.csv", "weather/simulated.csv", "wind.toml")]
    if taken := [path for path in paths if path.exists()]:
        raise FileExistsError(f"{taken[0]} is there already, and init overwrites nothing.")
    from ..datasets.simulated_files import simulated_tables  # which a run need not wait for

    first = pd.Timestamp.now("UTC").normalize() - pd.Timedelta(days=_DAYS_BEFORE)
    tables = simulated_tables(load_settings(_TEMPLATE).capacity, first, _DAYS_BEFORE + _DAYS_AHEAD)
    for path, table in zip(paths, tables, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(path, index=False)
    paths[-1].write_bytes(_TEMPLATE.read_bytes())
