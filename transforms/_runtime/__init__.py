"""What the steps need from Beam: order, state, coders and metrics."""
