"""What the fit's evidence is worth to a range.

The fit counts ten minutes of readings as one measurement, which lets it follow the site. But a job's own
error lasts as long as the job, and all of its nodes share it, so a range must count fewer.
"""

import numpy as np

from ...jit import Array
from ...units import HOUR_MS
from .evidence import EVIDENCE_MS, LASTING_MS
from .fitting import Fit, site_variance
from .node_fitting import NodeTypes, add_node_equations, node_variance

# The errors of loads that the twin guessed never average out. All readings are then worth this many.
GUESSED_MEASUREMENTS = 2.0
NODE_LASTING_MS = 3 * HOUR_MS  # A node's readings over this long share the error of one job.


def lasting_equations(fit: Fit, types: NodeTypes, guessed_share: float) -> tuple[Array, Array]:
    """The normal equations, with each meter's noise raised by how long its errors last."""
    variance, evidence = site_variance(fit.noise), fit.noise[1]
    lasting = 2 * LASTING_MS / EVIDENCE_MS * fit.lasting[1] / (evidence or 1.0)
    variance = max(variance, lasting, variance * evidence * guessed_share / GUESSED_MEASUREMENTS)
    matrix, vector = fit.gram / variance, fit.moment / variance
    for kind in np.flatnonzero(types.products[:, 0, 0] > 0).tolist():
        shared = NODE_LASTING_MS / EVIDENCE_MS * np.sqrt(types.counts[kind])
        add_node_equations(types, kind, node_variance(types, fit.solution, kind) * shared, matrix, vector)
    return matrix, vector
