"""Job events, and the tasks that they become."""
