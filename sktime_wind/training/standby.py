"""The standby: a small model that reads no weather forecast, for when there is none."""

from dataclasses import replace

from ..data.panel import Panel
from ..model.architectures import architecture_of
from .job import Job
from .recipe import Recipe

_MOST_STEPS, _MOST_HEAD_STEPS = 300, 120
_LONGEST_WINDOW = 24
_HEAD_RECIPE = Recipe(
    is_quick=False, fleet_batch_factor=1, averaging=0.9, n_checks=2, validation_points=10_000
)


def job_of_standby(panel: Panel, job: Job) -> Job | None:
    """For this job's panel, less its weather. None if the job reads no weather, or the rows are too few."""
    own = job.configuration
    window_length = min(own.window_length, _LONGEST_WINDOW)
    if not own.roles.n_weather or (own.has_past and panel.n_measured.max() <= window_length + own.horizon):
        return None
    configuration = replace(own, roles=panel.roles, n_networks=1, head="wind", mean_of_quantiles=True)
    recipe, steps = job.recipe, _MOST_HEAD_STEPS if own.has_past else _MOST_STEPS
    if own.has_past:
        configuration = replace(
            configuration,
            architecture="head",
            settings={"use_graph": architecture_of(own).reads_neighbours()},
            window_length=window_length,
        )
        recipe = replace(_HEAD_RECIPE, batch_size=min(recipe.batch_size, _HEAD_RECIPE.batch_size))
    recipe = replace(recipe, max_steps=min(job.recipe.max_steps or steps, steps))
    return Job(configuration, recipe, job.capacity, None, job.seed, job.device, draws_scenarios=False)
