"""Predictions beside the meter: scores and alerts."""
