"""Watts and joules, from what the hosts were asked to do."""
