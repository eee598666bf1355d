"""Calibration that picks one host property from a grid of values."""
