"""One HTML page of scores and plots, with nothing to fetch."""
