"""The curves that can be learned: their knots, their prior, and those that the evidence leaves plausible."""
