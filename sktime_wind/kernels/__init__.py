"""Numeric routines on arrays: VMD and MIC."""
