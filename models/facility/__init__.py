"""Cooling and losses, learned from the building's meter and the weather."""
