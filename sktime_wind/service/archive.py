"""The service's own copy of every reading and run, in one SQLite file, so that a kill loses none."""

import io
import sqlite3

import pandas as pd

TABLES = """
CREATE TABLE IF NOT EXISTS files (source, path, size, modified, ends_a_line, PRIMARY KEY (source, path));
CREATE TABLE IF NOT EXISTS days (feed, day, version, frame, PRIMARY KEY (feed, day));
CREATE INDEX IF NOT EXISTS by_version ON days (version, feed, day);
CREATE TABLE IF NOT EXISTS last_issue (only_row PRIMARY KEY, time, start, stop);
"""
_DAY, _EPOCH = pd.Timedelta("1D"), pd.Timestamp(0, tz="UTC")


class Archive(sqlite3.Connection):
    """A feed is frames on (site, time, ...), each of one UTC day. A version counts the changes to them."""

    def version(self) -> int:
        """That of the latest change."""
        return self.execute("SELECT coalesce(max(version), 0) FROM days").fetchone()[0]

    def files(self, source: str) -> dict[str, tuple[int, int, bool]]:
        """Those that have been read: the size, the time of the last change, and whether they end a line."""
        query = "SELECT path, size, modified, ends_a_line FROM files WHERE source = ?"
        return {row[0]: row[1:] for row in self.execute(query, [source])}

    def add(self, feed: str, frame: pd.DataFrame, file: tuple[str, str, int, int, bool]) -> None:
        """Take in a file's rows, all or none. Its values replace earlier ones, and its gaps do not."""
        frame = frame.dropna(how="all").sort_index()
        version = self.version() + 1
        with self:
            for day, new in frame.groupby((frame.index.get_level_values(1) - _EPOCH) // _DAY):
                if old := self._frames("feed = ? AND day = ?", feed, int(day)):
                    new = pd.concat([*old, new]).groupby(level=new.index.names).last()
                if not (old and new.equals(old[0])):
                    row = feed, int(day), version, new.to_parquet()
                    self.execute("REPLACE INTO days VALUES (?, ?, ?, ?)", row)
            self.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?)", file)

    def read(self, feed: str, first: pd.Timestamp, last: pd.Timestamp, n_before: int) -> pd.DataFrame:
        """The rows of the days that these times span, and of the last few before them that have any."""
        start, stop = ((time - _EPOCH) // _DAY for time in (first, last))
        frames = self._frames("feed = ? AND day < ? ORDER BY day DESC LIMIT ?", feed, start, n_before)
        frames += self._frames("feed = ? AND day BETWEEN ? AND ?", feed, start, stop)
        return pd.concat(frames or [pd.DataFrame()])

    def first_change(self, since_version: int) -> pd.Timestamp | None:
        """The start of the first day that has changed after this version."""
        query = "SELECT min(day) FROM days INDEXED BY by_version WHERE version > ? AND feed != 'prices'"
        (day,) = self.execute(query, [since_version]).fetchone()
        return None if day is None else _EPOCH + day * _DAY

    def _frames(self, condition: str, *values: object) -> list[pd.DataFrame]:
        rows = self.execute(f"SELECT frame FROM days WHERE {condition}", values)
        return [pd.read_parquet(io.BytesIO(blob), use_threads=False) for (blob,) in rows]
