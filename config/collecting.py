"""The `collect` section: where Slurm's and Prometheus's answers come from."""

from ..models.errors import Schema


class CollectSettings(Schema):
    prometheus: str | None = None
    """The URL of a Prometheus that has the nodes' power or load."""
