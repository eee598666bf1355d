"""Calibration that learns each host type's whole curve."""
