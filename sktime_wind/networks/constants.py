"""The numbers that give a network's weights their meaning. Each model saves those that it was trained with,
so a change here alters only new fits."""

from dataclasses import dataclass

from ..schema import Part, Schema


@dataclass(frozen=True)
class Constants(Part):
    """Of the heads, the layers for a fleet, and the windows that they read."""

    head_width: int = 48
    linear_head_width: int = 12
    n_knots: int = 6  # a head's weights vary with the lead linearly between these, on a log scale
    n_lags: int = 8
    weather_reach: int = 6  # each lead reads the weather this many steps to either side
    centre_gain: float = 3.0  # so that a lead's own forecast is not lost among its neighbours'
    feature_gain: float = 0.3  # a deep network overfits sooner than the head, so it gains weight more slowly
    covariate_gain: float = 0.4  # so do many correlated sensors
    change_gain: float = 3.0  # step-to-step changes are small beside standardised levels
    spread: float = 0.8  # of the quantiles before training, in standard deviations
    spread_with_weather: float = 0.4

    site_channels: int = 12
    edge_width: int = 16
    edge_gain: float = 4.0  # so that a few hundred steps can make a graph sharp
    furthest: float = 6.0  # standard deviations; a site that outgrows its history must not mislead the others
    ridge_gain: float = 2.0  # the regression forecasts changes, which are small
    ridge_trust: float = 0.5  # at first; with weather forecasts, which it does not read, there is none
    n_weather_sums: int = 4
    fleet_weather_reach: int = 4
    curve_gain: float = 2.0

    trend_spans: tuple[int, ...] = (32, 64, 128, 256, 512)  # rows
    level_days: int = 21
    held_weight: float = 0.5  # how far power that a limit holds counts as observed

    schema = Schema(
        "network_constants",
        "head_width linear_head_width n_knots n_lags weather_reach centre_gain feature_gain covariate_gain "
        "change_gain spread spread_with_weather site_channels edge_width edge_gain furthest ridge_gain "
        "ridge_trust n_weather_sums fleet_weather_reach curve_gain trend_spans level_days held_weight",
    )


@dataclass(frozen=True)
class ZeroShotConstants(Part):
    """Of the pretrained network, and the summaries that it reads. Power is in shares of the site's scale."""

    level_gain: float = 3.0  # these two bring each kind of number to about 1
    cycle_gain: float = 10.0
    usual_load: float = 0.3  # stands in for the last reading where there is none
    least_change: float = 0.004  # in an hour
    widest_change: float = 0.3
    roughness: float = 0.7  # a change over k steps is about k to this power times one step's

    schema = Schema(
        "zero_shot_constants", "level_gain cycle_gain usual_load least_change widest_change roughness"
    )


@dataclass(frozen=True)
class ShortfallConstants(Part):
    """Of the shortfall member. Power is a load: a share of the site's peak."""

    width: int = 48
    n_networks: int = 2
    spans: tuple[int, ...] = (1, 3, 8, 24, 72, 168, 504)  # hours, over which load and expectation are summed
    highs: tuple[int, ...] = (2, 6, 24, 72, 168, 504)  # and over which their highest is taken
    levels: tuple[float, ...] = (0.01, 0.3, 0.5, 0.7, 0.85)  # of load, at which a cap is looked for
    rows_per_lag: int = 24  # an earlier row is read in every so many, by its distance from the cutoff
    weather_hours: int = 6  # to either side of a lead
    largest_load: float = 1.1  # a site that keeps above it has grown
    takeover: tuple[float, float] = (0.2, 0.6)  # the chances of an upset at which it begins, and is whole
    takeover_without_weather: tuple[float, float] = (0.45, 0.8)  # where it forecasts less well than the rest

    schema = Schema(
        "shortfall_constants",
        "width n_networks spans highs levels rows_per_lag weather_hours largest_load takeover "
        "takeover_without_weather",
    )


DEFAULTS, ZERO_SHOT_DEFAULTS = Constants(), ZeroShotConstants()
