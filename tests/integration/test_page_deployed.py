"""The page as sites deploy it: behind a TLS proxy, beside a broker that needs SASL, and in Firefox."""

import pytest
from integration.test_stream_security import credentials, secured, write_certificate  # noqa: F401
from playwright.sync_api import expect

from shadowatt.config.kafka import KafkaSettings
from shadowatt.dashboard import Access
from shadowatt.live.kafka.broker import Broker
from support.firefox import firefox
from support.live import write_config
from support.proxy import behind_nginx
from support.served_twin import followed
from support.serving import eventually, served


def test_a_metered_site_obeys_a_cap_that_came_through_a_proxy_and_a_secured_broker(secured, tmp_path, visit):  # noqa: F811
    address, security = secured
    write_certificate(tmp_path)
    broker, config = (
        Broker(address, KafkaSettings(security=security)),
        write_config(tmp_path / "config.yaml", kafka={"security": security}),
    )
    with (
        followed(broker, "", tmp_path, "--config", config, access=Access("secret")) as twin,
        behind_nginx(twin.url, tmp_path) as url,
    ):
        for watts in (600, 800):
            twin.send_window(watts)
        twin.close_windows(12, 1000)
        opened = visit(url.removesuffix("/"), ignore_https_errors=True)
        page = opened.page
        opened.submit("#sign-in", token="secret")
        assert "Measured" in opened.drawn().lines("power")
        opened.complaints.clear()  # Of the 401 that asks for the token.

        expect(opened.submit("#scenario-form", name="fewer", amount="75")).to_contain_text("next window")
        expect(opened.submit("#cap-form", amount="220")).to_contain_text("all hosts")
        twin.close_windows(6, 3 * 220 + 100)
        expect(page.locator("#answers")).to_contain_text("fewer")
        eventually(lambda: twin.run.summary["readings"] == 200)
        assert twin.run.summary["alerts"] == {}
        assert twin.run.samples["power_model"][-1].as_py() == pytest.approx(760, rel=0.02)
        expect(page.locator("#caps")).to_contain_text("A cap of 220.0 W")
        expect(page.locator("#verdict")).to_contain_text("No alert is open")
        opened.assert_clean(url.removesuffix("/"))


def test_the_apis_documentation_works_under_a_sub_path_and_needs_no_network(visit, run, tmp_path):
    write_certificate(tmp_path)
    with (
        served(run.folder, Access("secret", anonymous_read=True)) as inner,
        behind_nginx(inner, tmp_path) as url,
    ):
        opened = visit(f"{url}docs", ignore_https_errors=True)
        opened.page.click("[data-path='/api/status']")
        opened.page.click("text=Try it out")
        with opened.page.expect_response(f"{url}api/status") as response:
            opened.page.click("text=Execute")
        assert response.value.json()["state"] == "finished"
        opened.assert_clean(url)


def test_firefox_draws_the_page_and_follows_an_alert(cluster_run, tmp_path):
    def is_drawn():
        return browser.evaluate("document.querySelector('main').ariaBusy === 'false'")

    with served(cluster_run.folder) as url, firefox(tmp_path) as browser:
        browser.ask("WebDriver:Navigate", url=url)
        eventually(is_drawn)
        assert browser.evaluate("document.querySelectorAll('figure:has(path.js-line)').length") >= 11
        assert "physics" in browser.evaluate("document.querySelector('#bill').innerText")
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
        browser.evaluate(
            "[...document.querySelectorAll('button')].find(it => it.innerText === 'Silent node').click()"
        )
        eventually(lambda: browser.evaluate("document.querySelector('#node h3').innerText").startswith("c6"))
