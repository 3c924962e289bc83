"""Runs a queue on real hardware, through the `Hardware` protocol."""
