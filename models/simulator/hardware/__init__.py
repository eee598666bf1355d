"""The hosts as the kernels see them: their numbers, curves and frequency control."""
