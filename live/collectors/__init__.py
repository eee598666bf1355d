"""Asking Slurm and Prometheus, and turning their answers into a site's messages."""
