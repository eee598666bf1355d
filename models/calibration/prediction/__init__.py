"""The short-term correction and the interval around the calibrated model."""
