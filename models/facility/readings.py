"""The two kinds of rows in a FACILITY table."""

import numpy as np
import pyarrow as pa


def meter_rows(facility: pa.Table) -> pa.Table:
    """The first of each time. A row without any value starts the interval of a mean."""
    rows = facility.filter(
        facility["facility_w"].is_valid().to_numpy() | facility["outside_c"].is_null().to_numpy()
    )
    return rows.filter(np.diff(rows["time_ms"].to_numpy(), prepend=-1) > 0)


def weather_rows(facility: pa.Table) -> pa.Table:
    return facility.filter(facility["outside_c"].is_valid())
