"""Running a pipeline in this process or on a cluster."""
