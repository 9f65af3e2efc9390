"""What training is asked for, and the pretrained networks that it may start from."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from ..data.sites import Capacity
from ..data.winds import Wind
from ..model.configuration import Configuration
from ..model.derivation import Derivation
from ..model.devices import CPU
from ..model.members.networks import Networks
from ..model.scaling import Scaling
from ..schema import Part, Schema, adding
from .recipe import Recipe


@dataclass(frozen=True, eq=False, repr=False)
class Pretrained(Part):
    """Networks for any one farm, whose power is a share of its peak, as the start of later training."""

    networks: Networks
    scaling: Scaling
    trained_until: Any
    winds: tuple[Wind, ...] = ()  # of the farms, to tell a new farm's units by
    derivation: Derivation | None = None

    schema = Schema(
        "pretrained", "networks scaling trained_until winds derivation", migrations=(adding(derivation=None),)
    )


class Job(NamedTuple):
    """What to train, from what start, and where."""

    configuration: Configuration
    recipe: Recipe
    capacity: Capacity = None
    start: Pretrained | None = None
    seed: int = 0
    device: torch.device = CPU
    verbose: bool = False
    derives_weather: bool = False
    draws_scenarios: bool = True  # for which its errors on the last training rows are kept
