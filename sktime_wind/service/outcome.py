"""How a call of the service went."""

import msgspec
import pandas as pd


class Outcome(msgspec.Struct):
    """`problems` and `stale` weather degrade a run, and `notes` do not. `sites` holds `status`, as text."""

    time: str
    path: str = ""
    sites: dict[str, dict[str, str]] = {}
    problems: list[str] = []
    stale: list[str] = []
    notes: list[str] = []
    failure: str = ""

    @property
    def exit_code(self) -> int:
        """0 if it was clean, 1 if it failed and 3 if it was degraded. argparse takes 2."""
        is_unwell = any(site["state"] != "ok" for site in self.sites.values())
        return 1 if self.failure else 3 if self.problems or self.stale or is_unwell else 0

    def describe(self, every_site: bool = False) -> str:
        """In words, with a row for each site that is not well."""
        verdict = {0: "clean", 1: f"failed. {self.failure}", 3: "degraded"}[self.exit_code]
        shown = {name: own for name, own in self.sites.items() if every_site or own["state"] != "ok"}
        sites = pd.DataFrame(shown)
        table = sites[(sites != "").any(axis=1)].T.to_string() if sites.size else ""
        lines = f"{self.time}: {verdict}", self.path, *self.problems, *self.stale, *self.notes, table
        return "\n".join(filter(None, lines))
