"""How hosts and GPUs may really answer a cap. No meter has calibrated that, so ranges try other answers."""

import numpy as np
from numpy.typing import NDArray

from ..calibration.curve_model.plausible import MODELS
from .load_profile import RESPONSE

BETA_FACTORS = 0.75, 2.0  # On betaFreq. Power that is linear in the frequency has 1, and cubic power 3.
SENSITIVITY_FACTORS = 0.5, 1.0  # Jobs that wait for memory lose less than the setting says.
# On capExponent. Fitted to four GPU models it runs from 0.43 to 1.21, around a default of 0.55.
CAP_EXPONENT_FACTORS = 0.7, 2.3


def plausible_responses(governors: NDArray[np.void], is_gpu: NDArray[np.bool_]) -> NDArray[np.void]:
    """RESPONSE records by model and type. The first model is the one that was simulated."""
    responses, random = np.zeros((1 + MODELS, len(governors)), RESPONSE), np.random.default_rng(0)
    responses["min_frequency"], responses["of_gpus"] = governors["min_frequency"], is_gpu
    for name, given, (low, high) in [
        ("beta", governors["beta"], BETA_FACTORS),
        ("sensitivity", 1.0, SENSITIVITY_FACTORS),
        ("cap_exponent", governors["cap_exponent"], CAP_EXPONENT_FACTORS),
    ]:
        responses[name] = given * np.append(1, random.permutation(np.geomspace(low, high, MODELS)))[:, None]
    return responses
