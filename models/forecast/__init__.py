"""Forecasts of power, carbon and cost, and their scores."""
