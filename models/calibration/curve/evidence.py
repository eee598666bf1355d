"""What a reading is worth to the fit."""

from ...units import DAY_MS, HOUR_MS, MINUTE_MS

HALF_LIFE_MS = 2.0 * DAY_MS  # Of metered time: a silent meter makes the fit forget nothing.
# The model's errors last, so evidence is counted in time rather than in readings: each
# EVIDENCE_MS is worth one measurement with the fit's typical relative error, however often the meter reads.
EVIDENCE_MS = 10 * MINUTE_MS
LASTING_MS = 2 * HOUR_MS  # For ranges, errors are also averaged over this long.
# The fit's typical error is measured. It starts from a guess, which counts as this many measurements.
FIRST_NOISE, FIRST_NOISE_EVIDENCE = 0.01, 12.0
# A reading further than this share from the model is no noise: it weighs less the further it lies.
OUTLYING = 0.25
