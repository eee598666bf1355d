"""Which host gets a task."""
