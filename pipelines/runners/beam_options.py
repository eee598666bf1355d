"""What the options after `--` ask of Beam."""

from collections.abc import Sequence

from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from ...models.errors import InputError, suggestion
from .reporting import quiet_beam


def is_in_process(beam_options: Sequence[str]) -> bool:
    name = PipelineOptions(list(beam_options)).view_as(StandardOptions).runner or "DirectRunner"
    if name.lower().removesuffix("runner") not in ("direct", "fnapi"):
        return False
    refuse_unknown(beam_options)
    return True


def refuse_unknown(beam_options: Sequence[str], runners_own: Sequence[str] = ()) -> None:
    """Beam would drop a misspelt `--runner` and go on."""
    with quiet_beam():
        known = {*PipelineOptions([]).get_all_options(), *runners_own} if beam_options else set()
    for option in beam_options:
        name = option.removeprefix("--").partition("=")[0]
        if option.startswith("--") and not {name, name.removeprefix("no_"), f"{name}s"} & known:
            raise InputError(
                f"Beam has no option --{name} for this runner; {suggestion(name, sorted(known))}"
            )
