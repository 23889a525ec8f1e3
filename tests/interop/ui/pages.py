"""The pages, as a user meets them."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import Page, expect

from interop.ui.cluster import Cluster

NAME = "<script>"
MARKUP = """"'><img src=x onerror=alert(1)></pre></title><script>alert(2)</script>"""
TRACKER = "<b>ash&to=x"

# Fails once, then waits for the test.
MAPPER = """
read -r line
echo "reporter:counter:$line,$line,1" >&2
echo "said $line" >&2
if mkdir "$WORK/failed" 2> /dev/null; then exit 3; fi
until [ -e "$WORK/speak" ]; do sleep 0.05; done
echo "and then more" >&2
until [ -e "$WORK/finish" ]; do sleep 0.05; done
echo "$line"
cat
"""


def start_job(cluster: Cluster, name: str) -> str:
    cluster.write("in/0", f"{MARKUP}\n{MARKUP}\n{MARKUP}\ncold\n")
    cluster.write("map.sh", MAPPER)
    settings = ["-D", "mapreduce.job.maps=1", "-D", f"note={MARKUP}", "-D", "db.password=hunter2"]
    programs = ["-file", "map.sh", "-mapper", "sh map.sh", "-reducer", "cat"]
    rest = ["-numReduceTasks", "2", "-input", "in", "--report", "report.html"]
    return cluster.stream(name, *settings, *programs, "-cmdenv", f"WORK={cluster.site.work}", *rest)


def watch_for_trouble(page: Page) -> list[str]:
    """A list that grows with each dialog, script error and breach of the page's policy."""
    trouble: list[str] = []

    def on_dialog(dialog: Any) -> None:
        if dialog.type != "confirm":
            trouble.append(dialog.message)
        dialog.accept()

    page.on("dialog", on_dialog)
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("console", lambda it: trouble.append(it.text) if "Policy" in it.text else None)
    return trouble


def has_only_text(page: Page) -> None:
    expect(page.locator("main script, main img, main td b")).to_have_count(0)
    assert "hunter2" not in page.content()


def shows_the_finished_job(page: Page) -> None:
    expect(page.locator("h1")).to_have_text(f"{NAME} succeeded")
    expect(page).to_have_title(f"{NAME} \N{MIDDLE DOT} Millrun")
    expect(page.locator("#hot-keys tbody tr").first).to_contain_text(MARKUP)
    expect(page.locator("#partitions .columns a")).to_have_count(2)
    expect(page.locator("#timeline .row > a")).to_have_text([TRACKER])
    for kind, count in [("map.failed", 1), ("map.succeeded", 1), ("reduce.succeeded", 2)]:
        expect(page.locator(f"#timeline .lane .{kind}")).to_have_count(count)
    for part in ["#counters", "#settings", "#failures .log"]:
        expect(page.locator(part)).to_contain_text(MARKUP)
    has_only_text(page)


def a_job_named_script_is_followed_live_into_history(cluster: Cluster, page: Page) -> None:
    trouble = watch_for_trouble(page)
    page.goto(cluster.start_master())
    assert "token" not in page.url
    page.evaluate("window.neverReloaded = true")
    expect(page.locator("#active")).to_contain_text("No job is running")
    expect(page.locator("#queues")).to_contain_text("default")

    job = start_job(cluster, NAME)
    page.get_by_role("link", name=NAME).click()
    expect(page.locator("#reason")).to_contain_text("racker")
    cluster.start_tracker(TRACKER, "--slots=2")
    expect(page.locator("#failures .log")).to_contain_text(f"said {MARKUP}")
    page.locator("#failures summary .muted").click()

    page.locator("#timeline .map.running").wait_for()
    expect(page.locator("#failures .log")).to_be_hidden()
    page.locator("#timeline .map.running").click()
    expect(page.locator("#log")).to_contain_text(f"said {MARKUP}")
    cluster.write("speak", "")
    expect(page.locator("#log")).to_contain_text("and then more")
    has_only_text(page)
    page.go_back()
    cluster.write("finish", "")
    shows_the_finished_job(page)

    page.get_by_role("link", name=TRACKER).click()
    page.get_by_role("link", name="failed", exact=True).click()
    expect(page.locator("#attempts tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Jobs", exact=True).click()
    for text, rows in [("other", 0), ("<SCR", 1)]:
        page.get_by_label("Search").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text(f"Jobs {rows}")

    assert cluster.processes[job].wait() == 0
    cluster.kill("master")
    expect(page.get_by_role("alert")).to_be_visible()
    cluster.start_master()
    expect(page.get_by_role("alert")).to_be_hidden()
    page.get_by_role("link", name=NAME).click()
    shows_the_finished_job(page)
    assert page.evaluate("window.neverReloaded")

    page.goto((cluster.site.work / "report.html").as_uri())
    shows_the_finished_job(page)
    expect(page.locator("#logs")).to_contain_text("and then more")
    assert not trouble, trouble


def a_browser_needs_the_token_once(cluster: Cluster, page: Page) -> None:
    url = cluster.start_master().partition("?")[0]
    assert page.goto(f"{url}trackers").status == 401
    for token, heading in [("guess", "Sign in"), (cluster.ask("cluster", "ui", "--token"), "Tra")]:
        page.get_by_label("Token").fill(token)
        with page.expect_response(f"{url}trackers"):
            page.keyboard.press("Enter")
        expect(page.locator("h1")).to_contain_text(heading)
        if token == "guess":
            expect(page.locator("main")).to_contain_text("not one of this cluster's")

    tab = page.context.new_page()
    tab.goto(f"{url}jobs?token=stale")
    expect(tab.locator("h1")).to_have_text("Jobs 0")
    assert not page.context.cookies()
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.locator("h1")).to_have_text("Sign in")
    # The first tab, which is still open, must not sign in again behind the user's back.
    page.bring_to_front()
    expect(page.locator("h1")).to_have_text("Sign in")
    page.goto(url)
    expect(page.locator("h1")).to_have_text("Sign in")


def only_the_control_link_has_buttons(cluster: Cluster, page: Page) -> None:
    trouble = watch_for_trouble(page)
    page.goto(cluster.start_master())
    cluster.start_tracker(TRACKER)
    job = start_job(cluster, MARKUP)
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(f"{MARKUP} running")
    expect(page.get_by_role("button", name="Kill job")).to_be_hidden()

    page.goto(cluster.ask("cluster", "ui", "--control"))
    page.get_by_role("link", name=MARKUP).click()
    page.get_by_label("Set priority").select_option("LOW")
    expect(page.locator(".facts")).to_contain_text("Priority LOW")
    page.get_by_role("button", name="Kill job").click()
    expect(page.locator("h1")).to_have_text(f"{MARKUP} killed")
    assert cluster.processes[job].wait() == 1

    page.get_by_role("link", name="Trackers", exact=True).click()
    for button, state in [("Drain", "drained"), ("Put back to work", "healthy")]:
        page.get_by_role("button", name=button).click()
        expect(page.locator(".badge")).to_have_text(state)
    has_only_text(page)
    assert not trouble, trouble


@contextmanager
def serving(answer: Callable[[str], bytes]) -> Iterator[str]:
    """Yield the URL of a server that has a page for any path."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = answer(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def a_proxy_may_add_a_prefix_and_drop_headers(cluster: Cluster, page: Page) -> None:
    url, _, query = cluster.start_master().partition("?")
    direct = build_opener(ProxyHandler({}))

    def forward(path: str) -> bytes:
        with direct.open(url + path.removeprefix("/proxy/app/")) as answer:
            return bytes(answer.read())

    with serving(forward) as proxy:
        page.goto(f"{proxy}proxy/app/?{query}")
        start_job(cluster, NAME)
        page.get_by_role("link", name=NAME).click()
        expect(page.locator("h1")).to_have_text(f"{NAME} queued")
        assert page.url.startswith(f"{proxy}proxy/app/job?") and "token" not in page.url


def another_site_changes_nothing(cluster: Cluster, page: Page) -> None:
    """Not even one on the same host, open in a browser that is signed in."""
    url = cluster.start_master().partition("?")[0]
    job = start_job(cluster, NAME)
    page.goto(cluster.ask("cluster", "ui", "--control"))
    expect(page.locator("#active")).to_contain_text(job)
    kill = f"{url}api/jobs/{job}/kill"
    with serving(lambda _: b"<form method=post><button>Go</button></form>") as other_site:
        page.goto(other_site)
        assert page.evaluate("document.cookie + localStorage.length") == "0"
        with_token = """([url, token]) => fetch(url, {
            method: "POST", headers: {Authorization: `Bearer ${token}`},
        }).then(() => "sent", () => "blocked")"""
        token = cluster.ask("cluster", "ui", "--control", "--token")
        assert page.evaluate(with_token, [kill, token]) == "blocked"
        page.evaluate("url => document.forms[0].action = url", kill)
        with page.expect_response(kill) as posted:
            page.get_by_role("button").click()
        assert posted.value.status == 401
    assert json.loads(cluster.ask("job", "status", job, "--json"))["job"]["state"] == "queued"


CHECKS = [
    a_job_named_script_is_followed_live_into_history,
    a_browser_needs_the_token_once,
    only_the_control_link_has_buttons,
    a_proxy_may_add_a_prefix_and_drop_headers,
    another_site_changes_nothing,
]
