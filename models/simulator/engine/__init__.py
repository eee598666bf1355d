"""How running tasks proceed."""
