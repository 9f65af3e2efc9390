"""The papers' comparison models, by name: `make_baseline(name)` for each name in `BASELINES`."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
