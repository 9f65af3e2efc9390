"""Every constant of training and augmentation, by name."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Augmentation:
    """How batches are disturbed, so that a network cannot learn its few spells of weather by heart."""

    # Sensors die in service, so some die in training.
    dead_meter_chance: float = 0.01
    dead_sensor_chance: float = 0.05
    # Without weather forecasts to fix its scale, a farm a little larger or smaller is as good a lesson.
    size_jitter: float = 0.2  # the standard deviation of the size's logarithm
    # Means over weeks differ from date to date, so a network could use them to look up what followed.
    trend_noise: float = 0.5  # in standard deviations of power
    trend_noise_with_weather: float = 1.0
    # The head must do well without the body's features, and with weather forecasts, without the past.
    body_hiding_chance: float = 0.5
    past_hiding_chance: float = 0.5
    # In a fleet, neighbours fall silent, validation may mute them all, and a new site has no weights.
    silent_neighbour_chance: float = 0.1
    alone_chance: float = 0.1
    nameless_chance: float = 0.1
    neighbour_level_noise: float = 0.5
    season_noise: float = 0.7  # an exact date, too, would let a network look up what followed


@dataclass(frozen=True)
class WideSteps:
    """Fewer steps, each of more windows and fewer leads. They teach as much, with less overhead."""

    batch_factor: int = 2
    rate_factor: float = 1.4
    leads_per_step: int = 4
    usual_steps: int = 500
    rows_per_further_step: int = 1000  # a very large fleet goes on past the usual steps


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults are the tuned recipe; a forecaster's parameters set the first three."""

    max_steps: int | None = None  # None lets the steps grow with the history
    batch_size: int = 128
    learning_rate: float = 7e-3

    # The default number of steps
    rows_per_step: int = 30
    fewest_steps: int = 300
    most_steps: int = 1000

    # Batches
    leads_per_step: int = 6  # neighbouring leads teach much the same, so a step samples this many
    leads_per_step_with_weather: int = 12
    augmentation: Augmentation | None = Augmentation()
    # Without weather forecasts, the recent season is the best guide to the next. Below 1 favours it.
    recency_exponent: float = 2 / 3
    # The body costs more than the head and overfits sooner, so it takes part in one step of this many.
    steps_for_each_body_step: int = 6
    alternates_past: bool = False  # whether every other step reads weather alone, which takes less time
    # The shares of windows whose weather is shown only for a stretch of leads, and for all of them.
    # The rest are shown the leads that fit was asked for.
    inner_stretch_share: float = 0.1
    first_leads_share: float = 0.1
    all_leads_share: float = 0.4

    # The loss
    pinball_weight: float = 8.0  # beside the mean's squared error
    slope_below_floor: float = 0.1  # forecasts are clipped at the floor, so going below it costs little

    # The optimiser
    rate_factor: float = 1.0  # times `learning_rate`, which errors quote as the user gave it
    one_cycle: bool = True  # otherwise the rate is constant
    warm_up_share: float = 0.1  # of the steps
    cool_down_margin: float = 0.02  # the rate would reach zero this share of the steps after the last
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8
    gradient_limit: float = 1.0
    weight_decay: float = 0.3
    orthogonal_layers: tuple[str, ...] = ()  # the names of those that Muon moves
    orthogonal_gain: float = 0.2  # times the rate
    averaging: float = 0.98  # how much of the averaged weights each step keeps

    # Validation and early stopping
    validation_share: float = 0.1  # the last rows of each series
    validation_points: int = 30_000  # about the most targets that one check scores
    validation_points_per_cutoff: int = 48  # a longer horizon counts as this many
    fewest_validation_cutoffs: int = 16
    validation_leads: int = 16
    n_checks: int = 8
    fewest_steps_between_checks: int = 25
    most_steps_between_checks: int = 100
    patience: int = 5  # checks
    tolerance: float = 0.01  # validation is noisy, so a later check this close to the lowest is preferred
    diverged_loss: float = 1e4  # in standardised units, where forecasting the mean scores about 3
    rows_per_independent_error: int = 24  # or the horizon, if that is longer

    # The final pass, over the validation rows too
    final_steps_share: float = 0.4  # of the steps that validation found useful
    final_rate_share: float = 0.6

    # The shorter courses of `quick_with_weather` and `quick_for_fleet`
    is_quick: bool = True
    days_per_quick_step: float = 4.0
    fewest_quick_steps: int = 200
    sites_in_a_large_fleet: int = 8  # a smaller one takes no more windows in a step than one site does
    rows_per_quick_fleet_step: int = 1000
    fewest_quick_fleet_steps: int = 300
    fewest_quick_fleet_rows: int = 50_000

    # A fleet
    regresses_on_the_fleet: bool = True
    fleet_batch_factor: int = 2  # its windows share their weather, so a step takes more of them
    fleet_weather_decay_factor: float = 5.0  # many sites' forecasts together would identify the day
    influences: tuple[float, ...] = (1.0, 0.75, 0.5, 0.25, 0.0)  # of the neighbours, for validation to try
    useful_influence: float = 0.5  # below this, the final pass teaches the sites to do without them
    fleet_without_weather: WideSteps | None = WideSteps()

    # The share of a member that joins the networks
    share_prior_errors: float = 150.0  # independent errors that weigh as much as its usual share
    least_share: float = 0.1  # below this it is not worth its time

    # Going on from earlier weights, whose knowledge a few rows could undo
    pretrained_rate_share: float = 1 / 8
    update_rate_share: float = 0.05
    update_steps_per_day: float = 2.0  # of rows with power
    most_update_steps: int = 100

    # The trial of those weights, in rounds of at least a week
    most_rounds: int = 8  # in one update
    trial_windows: int = 1000  # in one round
    parts_of_a_round: int = 7  # whose errors count as independent
    fewest_parts_to_serve: int = 14  # one spell of weather can favour either side
    most_parts: int = 56  # that a verdict rests on
    evidence_to_serve: float = 3.2  # in standard errors; high, since it is asked anew every week
    evidence_to_go_back: float = 1.0

    def for_fleet(self, has_weather: bool, n_rows: int) -> Self:
        """The recipe for one network of several sites, which have `n_rows` between them."""
        fleet = replace(self, batch_size=self.batch_size * self.fleet_batch_factor)
        if has_weather:
            return replace(fleet, weight_decay=self.weight_decay * self.fleet_weather_decay_factor)
        if (wide := self.fleet_without_weather) is None:
            return fleet
        return replace(
            fleet,
            batch_size=fleet.batch_size * wide.batch_factor,
            rate_factor=wide.rate_factor,
            leads_per_step=wide.leads_per_step,
            most_steps=min(max(n_rows // wide.rows_per_further_step, wide.usual_steps), self.most_steps),
        )

    def quick_with_weather(self, n_days: float, n_sites: int) -> Self:
        """For new networks that read weather forecasts, at sites that each have `n_days` of rows.

        Forecasts for neighbouring hours are nearly alike, and Adam takes many steps to tell them apart.
        Muon, on the layers that read them, takes few.
        """
        # Sites share their weather, so they teach less than as many separate histories would.
        steps = max(round(n_days * n_sites**0.5 / self.days_per_quick_step), self.fewest_quick_steps)
        is_small_fleet = 1 < n_sites < self.sites_in_a_large_fleet
        how = self.augmentation
        return replace(
            self,
            max_steps=self.max_steps or min(steps, self.most_steps),
            batch_size=self.batch_size // (self.fleet_batch_factor if is_small_fleet else 1),
            leads_per_step_with_weather=8,
            alternates_past=True,
            augmentation=how and replace(how, past_hiding_chance=0, body_hiding_chance=0.75),
            orthogonal_layers=("head.per_lead", "head.hidden", "fleet.weather_mixer.merge"),
            orthogonal_gain=0.4,
            averaging=0.9,
            n_checks=2,
            validation_points=10_000,
        )

    def quick_for_fleet(self, n_rows: int) -> Self:
        """For the new networks of a fleet without weather forecasts.

        They would learn a short history by heart, and a very large one repays the long course.
        """
        steps = max(n_rows // self.rows_per_quick_fleet_step, self.fewest_quick_fleet_steps)
        if n_rows < self.fewest_quick_fleet_rows or max(steps, self.max_steps or 0) >= self.most_steps:
            return self
        return replace(
            self,
            most_steps=steps,
            rate_factor=2.2,
            steps_for_each_body_step=12,
            orthogonal_layers=("head.hidden", "fleet.mixer.merge"),
            averaging=0.95,
            n_checks=3,
            validation_points=15_000,
            final_steps_share=0.25,
        )

    def steps(self, n_rows: int, pretrained: bool) -> int:
        """How many steps to train for, before the final pass."""
        fewest = 1 if pretrained else self.fewest_steps
        return self.max_steps or min(max(n_rows // self.rows_per_step, fewest), self.most_steps)

    def steps_between_checks(self, steps: int) -> int:
        """How often a run of `steps` is validated."""
        interval = max(steps // self.n_checks, self.fewest_steps_between_checks)
        return min(interval, self.most_steps_between_checks)


RECIPES = {
    "tuned": Recipe(),
    # Adam at a constant rate, as in the papers.
    "plain": Recipe(
        augmentation=None,
        recency_exponent=1.0,
        steps_for_each_body_step=1,
        leads_per_step=12,
        one_cycle=False,
        weight_decay=0.0,
        averaging=0.0,
        tolerance=0.0,
        final_steps_share=0.0,
        regresses_on_the_fleet=False,
        fleet_without_weather=None,
        is_quick=False,
    ),
}
