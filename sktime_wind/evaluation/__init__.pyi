from .backtesting import backtest as backtest
from .result import BacktestResult as BacktestResult
