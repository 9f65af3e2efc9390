"""Series as arrays: the time grid, the role of each column, and the panel. No torch and no sktime."""
