"""The page of a real stream."""

import signal
from itertools import groupby

from playwright.sync_api import expect

from shadowatt.dashboard import health
from shadowatt.formats.run.status import Status, write_status
from shadowatt.live.kafka.broker import Broker
from support.served_twin import followed
from support.serving import eventually

WATCH = """() => {
  window.states = [];
  const note = ([{ target }]) => states.push(target.textContent.split(/ · | for \\d/)[0]);
  new MutationObserver(note).observe(document.querySelector("#state"), { childList: true });
}"""


def test_each_state_is_true_from_before_the_folder_until_a_killed_stream_is_back(
    kafka, topic_prefix, tmp_path, visit, monkeypatch
):
    with followed(Broker(kafka.address), topic_prefix, tmp_path, "--calibration", "off", start=False) as twin:
        opened = visit(twin.url)
        page, state = opened.page, opened.page.locator("#state")
        expect(page.locator("#trouble")).to_contain_text("Waiting for a run to begin")
        page.evaluate(WATCH)
        monkeypatch.setattr(health, "QUIET_SECONDS", 600)  # A busy machine may be slow to send a window.

        twin.start()
        expect(state).to_contain_text("Waiting for the first window")
        for windows in (1, 2):
            twin.close_windows()
            eventually(
                lambda n=windows: len(opened.lines("power").get("Predicted", {"x": []})["x"]) == 10 * n
            )
        expect(state).to_contain_text("Live · lag 0 s")

        page.evaluate("states.push('killed')")
        twin.stream.end(signal.SIGKILL)
        expect(state).to_contain_text("No sign of life")
        with monkeypatch.context() as impatient:
            impatient.setattr(health, "STALLED_SECONDS", 7)
            impatient.setattr(health, "QUIET_SECONDS", 7)
            expect(page.locator("#cap-form output")).to_contain_text("Nothing can be sent now")
            expect(page.locator("#verdict")).to_contain_text("Stalled, so this may be out of date")
            expect(page.locator("#cap-form button")).to_be_disabled()
            # So that it stays stalled once the server is patient again.
            write_status(str(twin.out), Status(state="following", updated_at="2025-01-01T00:00:00Z"))

        twin.start()
        expect(state).to_contain_text("Resuming")
        twin.close_windows()
        expect(state).to_contain_text("Live")
        expect(page.locator("#cap-form button")).to_be_enabled()
        monkeypatch.setattr(health, "QUIET_SECONDS", 0.1)
        monkeypatch.setattr(health, "QUIET_WINDOWS", 0)
        expect(page.locator("#trouble")).to_contain_text("gone quiet")
        assert twin.api.get("/health").status_code == 503

        states = page.evaluate("states")
        before, after = states[: states.index("killed")], states[states.index("killed") + 1 :]
        assert [name for name, _ in groupby(before)][-2:] == ["Waiting for the first window", "Live"]
        assert set(before[: before.index("Waiting for the first window")]) <= {"Waiting for the run"}
        after = [name for name, _ in groupby(after[after.index("No sign of life") :])]
        assert after == ["No sign of life", "Stalled", "Resuming", "Live", "Gone quiet"]
