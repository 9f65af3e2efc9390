"""Wind power scores as sktime metrics, for `evaluate`, benchmarks and searches.

MSE, MAE, RMSE, pinball loss and coverage are in ``sktime.performance_metrics.forecasting``.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
