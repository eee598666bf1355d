from types import SimpleNamespace

import pytest

from shadowatt.config import Settings
from shadowatt.formats.run.status import read_status
from shadowatt.formats.storage import LOCAL
from shadowatt.live.intake.live_site import LiveSite
from shadowatt.live.intake.site_feed import SiteFeed
from shadowatt.models import Site
from shadowatt.models.units import to_datetime
from support.live import encoded, end_marker, heartbeat, task_message
from support.workloads import ms, topology


def status_after(folder, *sent):
    """`sent` holds workload messages, each with the wall second at which it went to Kafka."""
    feed = SiteFeed(LiveSite("site", str(folder), site=Site(topology())), Settings(), LOCAL)
    cursor = feed.intake.add_new_cursor("workload", 0, 0)
    for offset, (second, message) in enumerate(sent):
        record = SimpleNamespace(offset=offset, timestamp=1000 * second, value=encoded(message), headers=[])
        feed.intake.take(cursor, record)
    feed.intake.release(now=0)
    feed.report("following")
    return read_status(str(folder))


def test_the_status_has_the_pace_at_which_the_latest_heartbeats_were_sent(tmp_path):
    at_once = [(0, heartbeat(60 * minute)) for minute in range(100)]
    paced = [(6 * n, heartbeat(6000 + 60 * n)) for n in range(1, 11)]

    status = status_after(tmp_path, *at_once, *paced, (65, task_message(1, at=6650)))

    assert status.speed_factor == pytest.approx(10)


def test_heartbeats_sent_in_one_instant_have_no_pace(tmp_path):
    assert status_after(tmp_path, *[(1, heartbeat(60 * n)) for n in range(4)]).speed_factor is None


def test_a_finished_run_has_an_event_time_though_no_reading_closed_a_window(tmp_path):
    status = status_after(tmp_path, (0, heartbeat(0)), (0, heartbeat(300)), (0, end_marker(400)))

    assert (status.state, status.event_time) == ("finished", to_datetime(ms(400)))
