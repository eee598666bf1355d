"""The tables that a run gives."""
