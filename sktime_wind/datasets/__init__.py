"""Readers, loaders of public data sets and a simulated farm."""
