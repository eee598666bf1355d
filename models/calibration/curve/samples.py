"""Evidence that is no node meter's row: the GPUs' own meters, and Slurm's energy for a job."""

import numpy as np
from numpy.typing import NDArray

from ...metering.block import Block
from ..curve_model.model import CurveModel
from .evidence import EVIDENCE_MS
from .node_fitting import SAMPLE
from .uncertainty import NODE_LASTING_MS


def single_samples(block: Block, model: CurveModel) -> NDArray[np.void]:
    """SAMPLE records in order of time."""
    parts = [np.zeros(0, SAMPLE)]
    if (read := block.gpu_samples) is not None:
        read = read[model.gpu_kinds[read["host"]] >= 0]
        gpus = model.fleet.group_gpus[model.fleet.host_groups][read["host"]]
        parts.append(samples := np.zeros(len(read), SAMPLE))
        samples["time_ms"], samples["kind"] = read["time_ms"], model.gpu_kinds[read["host"]]
        samples["watts"], samples["weight"] = (
            read["watts"] / gpus,
            np.minimum(read["covered_ms"] / EVIDENCE_MS, 1),
        )
        samples["load"], samples["active"] = read["gpu_load"], read["active_gpus"] / gpus
    if (read := block.job_samples) is not None:
        read = read[model.host_kinds[read["host"]] >= 0]
        parts.append(samples := np.zeros(len(read), SAMPLE))
        for name in ("time_ms", "watts", "load", "active_gpus", "gpu_load"):
            samples[name] = read[name]
        samples["kind"], samples["active"] = model.host_kinds[read["host"]], 1
        samples["weight"] = np.minimum(read["covered_ms"], NODE_LASTING_MS) / EVIDENCE_MS
        samples["with_gpus"] = model.gpu_kinds[read["host"]] >= 0
    samples = np.concatenate(parts, dtype=SAMPLE)
    return samples[np.argsort(samples["time_ms"], kind="stable")]
