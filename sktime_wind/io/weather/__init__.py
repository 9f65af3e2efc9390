"""Weather runs: reading them from tables, grids and Open-Meteo, and aligning them."""
