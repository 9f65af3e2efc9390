"""The archive as a forecaster's y and X, as they were known at a time."""

from dataclasses import dataclass

import pandas as pd

from .. import align_runs
from ..data.names import as_known
from ..evaluation.indexes import name_sites
from ..io.weather.run_ages import LONGEST_DAY
from ..market import Prices, to_step
from .archive import Archive
from .arrivals import EVERY_SITE, POWER
from .config import Settings

_DAYS_OF_EARLIER_RUNS = 3


@dataclass(frozen=True)
class Inputs:
    """No reading after the last row is given, and no run before its delay has passed."""

    settings: Settings
    archive: Archive

    def cutoff(self, now: pd.Timestamp) -> pd.Timestamp:
        """The stamp of the last row whose reading is due by now."""
        due = now - self.settings.meter_delay
        step = self.settings.step
        end = due - pd.Timedelta(due.tz_localize(None).value) % step
        return end - step if self.settings.stamps == "start" else end

    def readings(self, first: pd.Timestamp, last: pd.Timestamp) -> pd.DataFrame:
        """Power, then the sensors, with a row for every site and stamp."""
        settings, step = self.settings, self.settings.step
        stamps = pd.date_range(end=last, periods=(last - first) // step + 1, freq=step, unit="us")
        index = pd.MultiIndex.from_product([list(settings.capacity), stamps], names=["site", "time"])
        sensors = {name: None for source in settings.measurements for name in source.sensors}
        readings = pd.DataFrame(index=index, columns=[POWER, *sensors], dtype=float)
        for number, source in enumerate(settings.measurements):
            if len(own := self._of_our_sites(f"measurements {number}", first - step, last + step)):
                own = own.tz_convert(settings.zone, level="time")
                own = to_step(own, step, stamps=settings.stamps, freq=source.step) if source.step else own
                readings = readings.fillna(own.reindex(index))
        return readings

    def with_weather(self, readings: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
        """y and X on these rows, and a line for each source whose run is stale at the last."""
        settings = self.settings
        index = readings.index
        columns = [readings.drop(columns=POWER)]
        stale = []
        for source in settings.weather:
            first = index[0][1] - source.delay
            last = index[-1][1] - source.delay
            oldest = index[-1][1] - (source.max_age or source.delay + LONGEST_DAY)
            fresh = []
            if len(runs := self._of_our_sites(f"weather {source.name}", first, last, _DAYS_OF_EARLIER_RUNS)):
                runs, issued = runs.add_prefix(f"{source.name}_"), runs.index.get_level_values("issue_time")
                columns.append(align_runs(runs, index, source.delay, settings.n_leads, freq=settings.step))
                fresh = runs.index[(issued >= oldest) & (issued <= last)].unique("site")
            if behind := [site for site in settings.capacity if site not in fresh]:
                stale.append(
                    f"The weather {source.name!r} has no run since {oldest} at {name_sites(behind)}."
                )
        return readings[[POWER]], pd.concat(columns, axis=1), stale

    def prices(self, first: pd.Timestamp, last: pd.Timestamp) -> Prices | None:
        """Those between these times, if wind.toml has any."""
        if (own := self.settings.prices) is None:
            return None
        values = own.day_ahead, own.surplus, own.shortfall
        table = self.archive.read("prices", first, last, 0)
        if absent := [name for name in values if isinstance(name, str) and name not in table]:
            raise ValueError(f"The prices have no {absent[0]!r} from {first} to {last}.")
        if own.files:
            table = table.loc[EVERY_SITE].tz_convert(self.settings.zone).sort_index()
            table = to_step(table, self.settings.step, stamps=self.settings.stamps)
        prices = (table[name] if isinstance(name, str) else name for name in values)
        return Prices(*prices, delay=own.delay, impact=own.impact, bands=dict(own.bands))

    def _of_our_sites(
        self, feed: str, first: pd.Timestamp, last: pd.Timestamp, n_before: int = 0
    ) -> pd.DataFrame:
        """The feed's rows under the sites' names. Rows that name no site are every site's."""
        if (frame := self.archive.read(feed, first, last, n_before)).empty:
            return frame
        names, index = self.settings.names, frame.index
        if index.levels[0].tolist() == [EVERY_SITE]:
            return pd.concat(dict.fromkeys(self.settings.capacity, frame.droplevel(0)), names=["site"])
        labels = [names.get(str(own)) for own in as_known(index.levels[0], names)]
        sites = pd.Index(labels, name="site").take(index.codes[0])
        return frame.groupby([sites, *map(index.get_level_values, index.names[1:])]).last()
