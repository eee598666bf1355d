"""Meter exports, read into a READINGS table."""
