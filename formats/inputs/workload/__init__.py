"""One module for each source of tasks. All give a TASKS table."""
