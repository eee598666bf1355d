"""The page of a real stream."""

import signal
from itertools import groupby

import pytest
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


def test_the_forms_ask_a_question_report_a_cap_and_undo_it(kafka, topic_prefix, tmp_path, visit):
    with followed(Broker(kafka.address), topic_prefix, tmp_path, "--calibration", "off") as twin:
        opened = visit(twin.url).drawn()
        page = opened.page
        assert "what the real site did" in page.inner_text("#cap-form")
        # Before its first window, only the twin knows its hosts.
        receipt = opened.submit("#cap-form", node="nowhere", amount="250")
        expect(receipt).to_contain_text("next window")
        twin.close_windows(2)
        expect(receipt).to_contain_text("The twin refused it: there is no host 'nowhere'")

        expect(page.locator("#scenario-form [name=hosts]")).to_have_text("All groupsH")
        expect(opened.submit("#scenario-form", name="<b>", amount="75")).to_contain_text("not a plain name")
        assert len(opened.complaints) == 1 and "422" in opened.complaints.pop()
        expect(opened.submit("#scenario-form", name="smaller", amount="0,75")).to_contain_text("plain digits")
        expect(opened.submit("#scenario-form", amount="75")).to_contain_text("next window")
        receipt = opened.submit("#scenario-form", amount="50")
        expect(receipt).to_contain_text("next window")
        twin.close_windows()
        expect(receipt).to_contain_text("The twin refused it: a scenario named smaller is already running")
        # It kept the two tasks that were running, took the third, and has no idle host.
        lines = eventually(
            lambda: (lines := opened.lines("scenario")).keys() >= {"smaller", "Unchanged site"} and lines
        )
        assert (lines["smaller"]["y"][-1], lines["Unchanged site"]["y"][-1]) == (900, 1000)

        receipt = opened.submit("#cap-form", node="H", amount="10")
        expect(receipt).to_contain_text(
            "cap of 80 W applies to the group H from the next window, since 10 W is below"
        )
        twin.close_windows()
        expect(receipt).to_contain_text("The twin has taken it")
        assert opened.rows("#caps")[0][1] == "Group H"
        assert twin.run.table("simulator/nodes.parquet")["cap_watts"].to_pylist() == [80] * 4

        page.locator("#caps button:text-is('Undo')").press("Enter")
        expect(receipt).to_contain_text("own cap")
        twin.close_windows()
        expect(page.locator("#caps")).to_contain_text("Undone")
        expect(page.locator("#caps button:text-is('Undo')")).to_have_count(0)
        assert twin.run.samples["power_model"][-1].as_py() == pytest.approx(1000)
        opened.assert_clean(twin.url)


def test_the_twin_takes_each_policy_of_the_form_and_a_sweep(kafka, topic_prefix, tmp_path, visit):
    (tmp_path / "carbon.csv").write_text(
        "timestamp,carbon_intensity\n2025-03-03T00:00Z,300\n2025-03-03T01:00Z,100\n"
    )
    flags = "--calibration", "off", "--carbon", tmp_path / "carbon.csv"
    asked = {
        "power_down": (
            {"amount": "5"},
            "power_down",
            {"idle_minutes": 5, "sleep_watts": 10, "wake_seconds": 120},
        ),
        "limit_queue": (
            {"amount": "0.9", "during": "Mon 00:00-01:00"},
            "site_limit",
            {"watts": 900, "by": "queue"},
        ),
        "defer_carbon": ({"amount": "2"}, "defer", {"follow": "carbon", "max_hours": 2, "share": 0.5}),
        "load": ({"amount": "130"}, "load", 1.3),
        "easy": ({}, "queueing", "easy"),
        "price": ({"amount": "0.2"}, "price", 0.2),
        "pue": ({"amount": "1.2"}, "pue", 1.2),
    }
    with followed(Broker(kafka.address), topic_prefix, tmp_path, *flags) as twin:
        twin.close_windows()
        opened = visit(twin.url).drawn()
        for change, (fields, _, _) in (asked | {"cap": ({"amount": "200 250"}, None, None)}).items():
            expect(opened.submit("#scenario-form", name=change, change=change, **fields)).to_contain_text(
                f"{change} begins"
            )
        twin.close_windows()
        expect(opened.page.locator("#differences tbody tr")).to_have_count(len(asked) + 2)
        expect(opened.page.locator("#sweeps h3")).to_have_text("The sweep cap")
        scenarios = twin.run.summary["scenarios"]
        assert all(scenarios[name]["scenario"][key] == sent for name, (_, key, sent) in asked.items())
        opened.assert_clean(twin.url)
