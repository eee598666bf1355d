"""What each part of the page shows, worked out from a run folder."""
