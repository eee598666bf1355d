"""One site's twin, which joins simulation, calibration and scenarios."""
