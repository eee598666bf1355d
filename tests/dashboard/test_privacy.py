"""No user's name reaches a report or an anonymous reader unless the operator asks."""

import re
import shutil
from pathlib import Path

import pytest

from shadowatt.dashboard import Access
from shadowatt.dashboard.privacy import WITHHELD, Redactor
from support.cli import shadowatt
from support.serving import client_of

EVERYONE = {
    "alice",
    "bob",
    "carol",
    "mallory",
}  # Bob's account has his name, and Mallory's line was rejected.


def names_in(text):
    return set(re.findall(rf"(?<![\w+/])(?:{'|'.join(EVERYONE)})(?![\w+/])", text))


def all_answers(client, **headers):
    paths = [path for path, methods in client.app.openapi()["paths"].items() if "get" in methods]
    paths += ["/api/overview", "/api/node-map"]
    paths += [
        f"/api/bill?by={by}&format={form}" for by in ("user", "account", "job") for form in ("json", "csv")
    ]
    return " ".join(client.get(path, headers=headers).text for path in paths)


@pytest.mark.parametrize(
    ("access", "token", "named"),
    [
        (Access(), "", set()),
        (Access("secret", anonymous_read=True), "guess", set()),
        (Access("secret", anonymous_read=True), "secret", EVERYONE),
        (Access(user_names=True), "", EVERYONE),
    ],
)
def test_who_gets_names_from_any_route(access, token, named, cluster_run):
    client = client_of(cluster_run.folder, access)
    assert names_in(all_answers(client, authorization=f"Bearer {token}")) == named


def test_a_bill_by_user_is_refused_with_the_way_to_get_it(cluster_run):
    response = client_of(cluster_run.folder).get("/api/bill?by=user")
    assert response.status_code == 403 and "--user-names" in response.text


def test_a_report_names_users_only_when_asked_to(cluster_run, tmp_path):
    folder = shutil.copytree(cluster_run.folder, tmp_path / "run")
    assert names_in(Path(folder, "report.html").read_text()) == set()
    assert shadowatt("report", folder, "--user-names").status == 0
    assert names_in(Path(folder, "report.html").read_text()) == EVERYONE


def test_sentences_lose_known_names_and_what_they_quote_of_a_log(cluster_run):
    meter, redact = cluster_run.metadata["inputs"]["power"], Redactor(cluster_run)
    record = {"source": "dc.workload", "reason": "it's 'eve', not a time", "payload": '{"user": "eve"}'}
    assert redact(record) == record | {"reason": "it's '…', not a time", "payload": WITHHELD}
    assert redact(record | {"source": meter}) == record | {"source": meter}
    told = {
        "warnings": ["log.txt: 1 record set aside, such as line 2, 'eve' is no number", "alice's jobs wait."]
    }
    assert redact(told)["warnings"] == [told["warnings"][0].replace("eve", "…"), "(a user)'s jobs wait."]
    assert redact({"defer": {"where": {"user": ["eve"]}}}) == {"defer": {"where": {"user": "(a user)"}}}
