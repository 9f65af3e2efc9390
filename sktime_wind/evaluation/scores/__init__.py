"""The formulas of the scores, and their tables."""
