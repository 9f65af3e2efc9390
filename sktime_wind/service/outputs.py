"""The forecast as rows of text, and the log."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..data import names, sites
from ..market.bids import DECILES
from ..saving.files import replace_file
from .archive import Archive
from .config import TOTAL


def forecast_table(model: Any, leads: range, alpha: list[float]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mean and the quantiles of each site and of the total; and the deciles, which bids come from."""
    levels = sorted({*alpha, *DECILES})
    means, quantiles, paths = model.predict_together(leads, alpha=levels, n_scenarios=1000)
    mean = means.iloc[:, 0]
    table = quantiles.set_axis(levels, axis=1)
    total = pd.concat({TOTAL: paths.groupby(level=-1).sum()}, names=["site"])
    table = pd.concat([table, total.quantile(levels, axis=1).T])
    table.insert(0, "forecast", [*mean, *mean.groupby(level=-1).sum()])
    return table[["forecast", *alpha]], table[list(DECILES)]


def as_rows(table: pd.DataFrame, now: pd.Timestamp, states: dict[str, str]) -> pd.DataFrame:
    """The rows of the CSV file. A site that is not forecast has its rows too, with no values."""
    index = pd.MultiIndex.from_product([list(states), table.index.unique(-1)], names=["site", "valid_time"])
    rows = table.reindex(index).rename(pd.Timestamp.isoformat, level=1).swaplevel().reset_index()
    rows.insert(0, "issue_time", now.isoformat())
    return rows.assign(site=rows["site"].map(names.for_a_spreadsheet), status=rows["site"].map(states))


def as_csv(rows: pd.DataFrame) -> str:
    """To the precision of the networks."""
    return rows.to_csv(index=False, float_format="%.7g", lineterminator="\n")


def append_to_log(rows: pd.DataFrame, path: Path, now: pd.Timestamp, archive: Archive) -> None:
    """The archive knows where the last issue lies in the log. A repeat replaces it, and a torn end is cut."""
    rows = rows.dropna(subset="forecast").replace({"site": {TOTAL: sites.TOTAL}})
    header, lines = as_csv(rows).encode().split(b"\n", 1)
    time, start, stop = archive.execute("SELECT max(time), start, stop FROM last_issue").fetchone()
    if path.exists() and pd.read_csv(path, nrows=0).columns.tolist() != header.decode().split(","):
        path.rename(path.with_stem(f"{path.stem} until {file_stem(now)}"))  # the columns have changed
    if not path.exists():
        replace_file(path, header + b"\n")
    with archive, path.open("ab") as log:
        start = log.tell() if time is None else min(log.tell(), start if time == now.value else stop)
        start = max(start, len(header) + 1)  # the last issue may lie in a log that was set aside
        log.truncate(start)
        log.write(lines)
        log.flush()
        archive.execute("REPLACE INTO last_issue VALUES (1, ?, ?, ?)", (now.value, start, start + len(lines)))


def read_logs(folder: Path, our_sites: list[str]) -> pd.DataFrame:
    """These sites' rows of all the logs, in the columns that they share. A later row replaces its like."""
    paths = sorted(folder.glob("log*.csv"))  # that with no date comes last
    log = pd.concat((pd.read_csv(path, converters={"site": str}) for path in paths), join="inner")
    log = log[pd.Index(names.as_known(log["site"], our_sites)).isin(our_sites)]
    return log.drop_duplicates(["issue_time", "valid_time", "site"], keep="last")


def file_stem(now: pd.Timestamp) -> str:
    """In UTC, so that no hour comes twice."""
    return f"{now.tz_convert('UTC'):%Y-%m-%dT%H%M}Z"
