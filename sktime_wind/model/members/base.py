"""What a model asks of each of its members."""

from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch

from ...data.panel import Panel
from ...data.sites import SiteChange
from ...schema import Part
from ..devices import CPU
from ..forecast import Forecast
from ..scaling import Scaling
from ..scope import Scope

Input = tuple[str, Hashable]  # a kind, and a name within it, as `explain` labels them
RECENT_POWER: Input = ("recent power", "")
SHORTFALL: Input = ("shortfall", "")


class Lesson(NamedTuple):
    """What a member that joins the networks may learn from."""

    panel: Panel
    scaling: Scaling
    scope: Scope
    parameters: Mapping[str, Any]  # the forecaster's
    n_days: float  # of history behind the networks; infinite if they were pretrained
    seed: int
    device: torch.device = CPU
    reads_neighbours: bool = False  # whether the sites of a fleet may read each other
    forecasts_of_power: tuple[Hashable, ...] = ()  # the weather's variables, if that is all it has to go on
    start: "Member | None" = None  # one of its kind that has learned the earlier rows, to go on from

    @property
    def is_tuned(self) -> bool:
        """Whether the recipe is ours. Under the papers', their networks stand alone."""
        return self.parameters.get("recipe") == "tuned"


class Query(NamedTuple):
    """What a member is asked to forecast."""

    panel: Panel
    scaling: Scaling
    times: np.ndarray  # the cutoffs' places in the panel; no measurement after each may be read
    leads: np.ndarray
    with_quantiles: bool = True
    device: torch.device = CPU


class Answer(NamedTuple):
    """A member's outputs, and how far they replace the blend's, from 0 to 1."""

    outputs: np.ndarray
    takeover: np.ndarray | None = None  # [time, site]


class Contributions(NamedTuple):
    """A member's mean forecast, taken apart."""

    reference: np.ndarray  # [site, lead]: with every input at its training mean
    values: np.ndarray  # [site, lead, input]: what each adds to that


class Member(Part):
    """One way to forecast. It is a frozen dataclass with a `Schema`, and must give `outputs`."""

    takes_over: ClassVar[bool] = False  # whether its answers do, so that it is needed even with no share
    kept_of_its_share: ClassVar[float] = 0.0  # of the usual one, whatever validation says

    def query(
        self, panel: Panel, scaling: Scaling, cutoffs: np.ndarray, leads: np.ndarray, *how: Any
    ) -> Query:
        """The query for these rows of the panel's grid, with only the rows that the member reads."""
        first = max(panel.first_row, cutoffs.min() + 1 - self.memory)
        return Query(
            panel.span(first, cutoffs.max() + self.reach(leads)), scaling, cutoffs - first, leads, *how
        )

    @property
    def memory(self) -> int:
        """How many rows up to the cutoff its outputs can depend on."""
        return 1

    @property
    def reads_weather(self) -> bool:
        """Whether a model of it needs a standby."""
        return False

    def reach(self, leads: np.ndarray) -> int:
        """How many rows after the cutoff it reads, so that no lead depends on which others are asked for."""
        return int(leads.max())

    def check_leads(self, leads: np.ndarray) -> None:
        """Refuse leads that it cannot serve."""

    def inputs(self, panel: Panel) -> list[Input]:
        """What it reads, as `explain` names it."""
        return [RECENT_POWER]

    def outputs(self, query: Query) -> np.ndarray:
        """The mean, then any quantiles at `LEVELS`, [time, site, lead, output], in `learned_power`'s unit."""
        raise NotImplementedError

    def answer(self, query: Query, has_share: bool) -> Answer:
        """Without a share in the blend, its outputs are needed only where it takes over."""
        return Answer(self.outputs(query))

    def contributions(self, query: Query, served: Forecast) -> Contributions | None:
        """What each of its `inputs` adds at one cutoff. With None, they share what others leave open."""
        return None

    def availability(self, query: Query) -> np.ndarray:
        """The share of each site that it takes to be running at one cutoff; NaN if it infers none."""
        return np.full(len(query.panel.sites), np.nan)

    @property
    def takes_new_sites(self) -> bool:
        """Whether sites can join without a new fit."""
        return True

    @property
    def rows_to_join(self) -> int:
        """The fewest rows of power that a new site must bring."""
        return 1

    def with_sites(self, change: SiteChange, recent: Panel, scaling: Scaling) -> Self:
        """The member once sites have joined or left. `recent` and `scaling` are those after the change."""
        return self

    def usual_share(self, lesson: Lesson) -> float | np.ndarray:
        """Its share, at all of `knot_leads` or at each, until validation shows a better one."""
        return 0.5
