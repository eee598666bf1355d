"""Event time: the grid of windows, and which records each window holds."""
