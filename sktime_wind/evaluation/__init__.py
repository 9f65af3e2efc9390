"""Backtests, metrics, significance tests and plots."""
