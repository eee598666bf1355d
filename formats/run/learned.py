"""Reading what a run learned."""

from ...config.settings import Settings
from ...models.errors import InputError, validated
from ...models.outputs import results
from ...models.site.learned import Learned
from ...models.site.topology import Topology
from ..storage import LOCAL, Storage
from .reader import Run


def read_learned(settings: Settings, storage: Storage = LOCAL) -> Learned | None:
    if not (folder := settings.inputs.learned_from):
        return None
    if settings.calibration not in ("curve", "off"):
        raise InputError(f"--learned-from goes with calibration curve or off, not {settings.calibration}")
    try:
        run = Run(folder, storage)
    except InputError as error:
        raise InputError(f"--learned-from: {error}") from None
    calibrated = run.document(results.CALIBRATED_TOPOLOGY)
    if calibrated in (None, run.document(results.CONFIGURED_TOPOLOGY)):
        raise InputError(
            f"--learned-from: {folder} has learned nothing; name a run that had a meter and calibration"
        )
    topology = validated(Topology, calibrated, f"{folder}/{results.CALIBRATED_TOPOLOGY}")
    return Learned(folder, topology, run.table(results.PLAUSIBLE_CURVES))
