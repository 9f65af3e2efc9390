"""The documentation of the parameters that forecasters share, written once."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)

_WINDOW = """window_length : int, optional
        Rows that the network reads up to the cutoff, at most 4,096. The default shrinks to the history.
    known_future : tuple of str or "all", default=()
        Columns of X that are forecasts, and so are read over the horizon. Every other column is a
        measurement, and is never read after the cutoff.
    recipe : {"tuned", "plain"}, default="tuned"
        "tuned" puts the network under a head that knows persistence, the recent level and the time of
        day, and trains with a one-cycle rate, averaged weights, augmentation and a final pass over the
        validation rows. "plain" is a linear head under Adam at a constant rate, as in the papers."""

_TRAINING = """capacity : float, mapping or str, optional
        The largest possible power, in y's unit, for all sites or by site; or the column of X that holds
        the available capacity, known ahead, of which power is then learned as a share.
    limit : str, optional
        The column of X that holds a setpoint, known ahead, with NaN where there is none. The model learns
        possible power, and the limit caps its forecast.
    cut_out : float or None, default=25.0
        The wind speed at the hub, in m/s, at which turbines are presumed to stop until the training rows
        show otherwise. None presumes nothing.
    n_members : int
        Networks trained from different seeds and averaged. On a CPU they train at once, one to a core.
    max_steps : int, optional
        Training steps before the final pass; early stopping may end sooner. The default grows with the
        history, within limits.
    batch_size : int
        Windows in a step. One network for a fleet takes up to twice as many, or without weather
        forecasts, four times as many for fewer steps.
    learning_rate : float
        The peak rate.
    device : str, default="auto"
        "cpu", "cuda" or "cuda:N". "auto" takes CUDA where torch can use a card.
    random_state : int, optional
        The same seed gives the same forecast on the same machine.
    verbose : bool, default=True
        Show a progress bar, on a terminal or in a notebook only."""

_PER_SITE = """per_site : bool, default=False
        A panel, a hierarchy or a frame with a column for each site gives one network, in which sites read
        each other. True fits a separate network to each series instead.
    use_zero_shot : bool
        With the tuned recipe and no weather forecast, average the networks with `ZeroShotForecaster`'s
        pretrained one, as far as validation asks."""

_SHORTFALL = """use_shortfall : bool, default=True
        With the tuned recipe, add the member that reads how far power has fallen short of its expectation.
        It shares the forecast where there is weather, and takes over in an outage, a derate or a cap."""

_FITTED = """history_ : pd.DataFrame
        Training and validation loss by step, averaged over the members.
    n_skipped_ : int
        Training cutoffs left out for want of a weather forecast.
    trained_until_ : time stamp
        The last stamp whose power the networks may have learned."""

_WINDOW_FITTED = """window_length_, horizon_ : int
        The window in use, and the largest lead that `predict` takes."""


_BASELINE = """window_length : int, default=96
        Rows of power and X that a forecast reads.
    capacity : float, optional
        Upper limit of the forecast.
    known_future : tuple of str, default=()
        Columns of X that are weather forecasts, and so are read over the horizon."""


def with_shared_docs(cls: Class) -> Class:
    """Fill the slots, such as {training}, of a class's docstring."""
    slots = {
        "window": _WINDOW,
        "training": _TRAINING,
        "per_site": _PER_SITE,
        "shortfall": _SHORTFALL,
        "fitted": _FITTED,
        "baseline": _BASELINE,
        "window_fitted": _WINDOW_FITTED,
    }
    docstring = cls.__doc__ or ""
    # Python 3.13 strips a docstring's indentation when it compiles.
    indent = "\n    " if "\n    Parameters" in docstring else "\n"
    for name, text in slots.items():
        docstring = docstring.replace(f"{{{name}}}", text.replace("\n    ", indent))
    cls.__doc__ = docstring
    return cls
