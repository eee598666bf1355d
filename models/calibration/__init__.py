"""Learning from the meter."""
