"""A meter's channels in watts or joules."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from ....config.inputs import InputSettings
from ....models.errors import InputError
from ...parsing.findings import listed
from ...parsing.numbers import units_beside
from .channels import Channel, ChannelReader, Place
from .headers import FACTORS, JOULES, WATTS, Header, unit_named
from .timed_table import TimedTable


class PowerChannels:
    def __init__(self, table: TimedTable, places: Sequence[Place], inputs: InputSettings) -> None:
        self._table, self._inputs = table, inputs
        self._places = {place.header.name: place for place in places}
        self._reader = ChannelReader(table, inputs.decimal)
        self._units_beside = cache(units_beside)

    def of(self, headers: Sequence[Header]) -> list[Channel]:
        """Their headers have the unit that they were read in."""
        channels = []
        for header in headers:
            place = self._places[header.name]
            unit = self._unit(header, self._units_beside(place.column))
            read_as = replace(header, unit=unit, quantity="power" if unit in WATTS else "energy")
            channels.append(self._reader.channel(place, read_as, partial(_relative, unit), FACTORS[unit]))
        return channels

    def _unit(self, header: Header, written_beside: list[str]) -> str:
        beside = next(filter(None, map(unit_named, written_beside)), None)
        if unit := self._inputs.power_unit or header.unit or beside:
            return unit
        counts = header.quantity != "power" and self._inputs.power_kind == "counter"
        return "J" if header.quantity == "energy" or counts else "W"

    def report(self, stated: Sequence[Header], channels: Sequence[Channel]) -> None:
        source, warnings, given = self._table.source, self._table.findings.warnings, self._inputs.power_unit
        self._reader.report_repeats()
        if len({channel.header.quantity for channel in channels}) > 1:
            raise InputError(
                f"{source}: it mixes power and energy, which cannot be summed; give --power-columns"
            )
        if overruled := [
            header.name for header in stated if header.unit and given not in (None, header.unit)
        ]:
            warnings.append(f"{source}: --power-unit {given} overrules {listed(overruled)}")
        if not given and stated[0].unit is None and channels[0].header.unit == "J":
            warnings.append(f"{source}: the energy has no unit, so it is taken as J; see --power-unit")


def _relative(unit: str, written: str) -> float | None:
    factor = (WATTS if unit in WATTS else JOULES).get(unit_named(written) or "")
    return factor and factor / FACTORS[unit]
