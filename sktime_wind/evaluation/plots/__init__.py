"""Plots, from the `plot` extra. Each draws on the axes given, or on a new figure, and returns them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
