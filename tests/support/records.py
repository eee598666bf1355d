"""A recorded site as the single records that PredictPower takes, and running that transform."""

import pickle
import uuid
from pathlib import Path

import apache_beam as beam
import pyarrow as pa
from apache_beam.testing.test_stream import TestStream
from apache_beam.utils.timestamp import Timestamp

from shadowatt.live import messages
from shadowatt.models import Consumption, WorkloadMessage
from shadowatt.models.inputs.tables import LOADS, READINGS

from .workloads import ms


def records_of(tasks, readings=READINGS.empty_table(), loads=LOADS.empty_table()):  # noqa: B008
    """In order of time, each stamped with it."""
    measured = [*messages.reading_messages(readings), *messages.load_messages(loads)]
    timed = [(time_ms, Consumption.model_validate_json(value)) for time_ms, value in measured]
    for time_ms, _, value in messages.task_messages(tasks, 1000.0):
        timed.append((time_ms, WorkloadMessage.model_validate_json(value).task))
    timed.sort(key=lambda each: each[0])
    return [beam.window.TimestampedValue(record, stamp(time_ms)) for time_ms, record in timed]


def stamp(time_ms):
    return Timestamp(micros=1000 * time_ms)


def stream_of(records, watermarks, late=None):
    """Before each watermark, in seconds from T0, come the records before it, newest first.

    `late` has, by watermark, further records to follow it.
    """
    stream, rest = TestStream(), list(records)
    for watermark in watermarks:
        due = [record for record in rest if record.timestamp < stamp(ms(watermark))]
        rest = rest[len(due) :]
        stream.add_elements(due[::-1]).advance_watermark_to(stamp(ms(watermark)))
        stream.add_elements((late or {}).get(watermark, []))
    return stream.add_elements(rest).advance_watermark_to_infinity()


class Keep(beam.DoFn):
    """Saves each element with its timestamp and window in a folder, wherever the step runs."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir()

    def process(self, element, time=beam.DoFn.TimestampParam, window=beam.DoFn.WindowParam):
        number = len(list(self.folder.iterdir()))
        path = self.folder / f"{number:06d}-{uuid.uuid4().hex}"
        path.write_bytes(pickle.dumps((time, window, element)))

    def kept(self):
        """In the order in which they came."""
        return [pickle.loads(path.read_bytes()) for path in sorted(self.folder.iterdir())]

    def table(self):
        return pa.concat_tables(table for _, _, table in sorted(self.kept(), key=lambda each: each[0]))
