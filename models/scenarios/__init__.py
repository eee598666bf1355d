"""What-if scenarios, run on the baseline's calibrated curves."""
