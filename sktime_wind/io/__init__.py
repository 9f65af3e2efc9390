"""Reading measurements and weather runs."""
