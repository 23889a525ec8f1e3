"""TLS as OpenSSL and Chromium see it, and metrics as Prometheus's own parser does."""

from __future__ import annotations

import socket
import ssl
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Page, expect
from prometheus_client.openmetrics.parser import text_string_to_metric_families

import provision
from interop.ui.cluster import Cluster

EVERY_ADDRESS = "--http=0.0.0.0:0"


def port_of(cluster: Cluster, daemon: str) -> int:
    url = urlsplit((cluster.site.work / daemon / "http").read_text().strip())
    assert url.scheme == "https" and url.port, url
    return url.port


def certificate_of(cluster: Cluster, daemon: str) -> Path:
    return next((cluster.site.work / daemon / "tls").glob("*.crt"))


def scrape(port: int, certificate: Path, token: str) -> tuple[int, str]:
    trust = ssl.create_default_context(cafile=certificate)
    with closing(HTTPSConnection("localhost", port, context=trust)) as connection:
        connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {token}"})
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


def beyond_loopback_there_is_only_tls(cluster: Cluster, page: Page) -> None:
    cluster.start_master(EVERY_ADDRESS)
    cluster.start_tracker("ash", EVERY_ADDRESS, "--slots=3")
    token = cluster.ask("cluster", "ui", "--token")
    manual = (provision.ROOT / "docs/monitoring.md").read_text()
    for daemon, prefix in [("master", "millrun_jobtracker_"), ("ash", "millrun_tasktracker_")]:
        port, certificate = port_of(cluster, daemon), certificate_of(cluster, daemon)
        assert certificate.with_suffix(".key").stat().st_mode & 0o077 == 0
        with socket.create_connection(("127.0.0.1", port)) as plain:
            plain.sendall(f"GET /metrics?token={token} HTTP/1.1\r\n\r\n".encode())
            assert not plain.recv(100).startswith(b"HTTP")
        with socket.create_connection(("127.0.0.1", port)) as half_open:
            half_open.sendall(b"\x16\x03\x01")
            assert scrape(port, certificate, "wrong")[0] == 401
            families = text_string_to_metric_families(scrape(port, certificate, token)[1])
        values = {it.name: it.value for family in families for it in family.samples}
        assert values[f"{prefix}slots"] == 3, values
        assert not [name for name in values if f"`{name.removeprefix(prefix)}" not in manual]

    page.goto(f"https://localhost:{port_of(cluster, 'master')}/?token={token}")
    page.get_by_role("link", name="Trackers", exact=True).click()
    expect(page.locator(".badge")).to_have_text("healthy")


def a_certificate_lasts_and_may_be_given(cluster: Cluster, _: Page) -> None:
    cluster.start_master(EVERY_ADDRESS)
    token = cluster.ask("cluster", "ui", "--token")
    first = cluster.site.work / "first.crt"
    first.write_bytes(certificate_of(cluster, "master").read_bytes())
    cluster.kill("master")
    cluster.start_master(EVERY_ADDRESS)
    assert scrape(port_of(cluster, "master"), first, token)[0] == 200

    def given(key_of: str) -> list[str]:
        key = certificate_of(cluster, key_of).with_suffix(".key")
        return ["--http=127.0.0.1:0", f"--http-cert={first}", f"--http-key={key}"]

    cluster.start_tracker("ash", *given("master"))
    assert scrape(port_of(cluster, "ash"), first, token)[0] == 200
    cluster.start_tracker("birch", EVERY_ADDRESS)
    mismatch = ["tasktracker", "--dir=cedar", *given("birch")]
    refusal = cluster.site.run(cluster.millrun, *mismatch, succeeds=False).stderr
    assert "cannot use the certificate" in refusal, refusal


CHECKS = [beyond_loopback_there_is_only_tls, a_certificate_lasts_and_may_be_given]
