"""The standby: a small model that reads no weather forecast, for when there is none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..data.panel import Panel
from ..model.architectures import architecture_of
from .recipe import Recipe
from .train import Job, Trained, train

_MOST_STEPS = 300
_LONGEST_WINDOW = 24


def train_standby(panel: Panel, job: Job, parameters: Mapping[str, Any]) -> Trained | None:
    """For the model of this job. None if it reads no weather, or the rows are too few."""
    own, panel = job.configuration, panel.without_weather()
    window_length = min(own.window_length, _LONGEST_WINDOW)
    if not own.roles.n_weather or (own.has_past and panel.n_measured.max() <= window_length + own.horizon):
        return None
    configuration = replace(own, roles=panel.roles, n_networks=1, head="wind", mean_of_quantiles=True)
    recipe = job.recipe
    if own.has_past:
        configuration = replace(
            configuration,
            architecture="head",
            settings={"use_graph": architecture_of(own).reads_neighbours()},
            window_length=window_length,
        )
        recipe = Recipe(batch_size=min(recipe.batch_size, Recipe.batch_size))
    recipe = replace(recipe, max_steps=min(job.recipe.max_steps or _MOST_STEPS, _MOST_STEPS))
    job = Job(configuration, recipe, job.capacity, None, job.seed, job.device, draws_scenarios=False)
    return train(panel, job, {**parameters, "recipe": "tuned", "max_steps": recipe.max_steps})
