"""The steps of a backtest: reading its input, scheduling cutoffs, and replaying them to a forecaster."""
