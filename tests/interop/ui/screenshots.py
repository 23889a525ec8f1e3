"""Pictures of each page, for the README and for judging a change of style."""

from __future__ import annotations

import random
from pathlib import Path

from playwright.sync_api import Browser

from interop.ui.cluster import Cluster

PAGES = ["/", "/search", "/cart", "/login", "/checkout", "/help"]

QUEUES = """
[queues.default]
[queues.nightly]
guaranteed_share = 50
weight = 2
max_running_jobs = 4
"""

# Tasks sleep, so that a small input looks like a job worth watching.
MAPPER = """
echo "reading $mapreduce_map_input_file" >&2
sleep "$(shuf -n 1 -e 0.9 1.1 1.3 1.6 2.1)"
case $mapreduce_task_attempt_id in *_m_000013_0)
    echo "geoip: connection reset by peer" >&2
    exit 1
esac
cat
"""
REDUCER = """
cut -f 1 | uniq -c > counts
sleep "$(awk '{ records += $1 } END { print 0.5 + records / 100000 }' counts)"
cat counts
"""


def write_visits(cluster: Cluster) -> None:
    chance = random.Random(1)
    pages = [*PAGES, *(f"/item/{number}" for number in range(2_000))]
    weights = [600, 170, 90, 60, 40, 25, *[1] * 2_000]
    for hour in range(36):
        visited = chance.choices(pages, weights, k=25_000)
        lines = (f"{page}\t{chance.getrandbits(96):x}\n" for page in visited)
        cluster.write(f"visits/{hour:02}", "".join(lines))
    cluster.write("map.sh", MAPPER)
    cluster.write("reduce.sh", REDUCER)


def take(cluster: Cluster, browser: Browser, folder: Path) -> None:
    write_visits(cluster)
    cluster.write("master.toml", QUEUES)
    url = cluster.start_master("--config=master.toml").partition("?")[0]
    for name in ["ash", "birch", "cedar", "elm"]:
        cluster.start_tracker(name, "--slots=2")
    page = browser.new_page(viewport={"width": 1280, "height": 860})

    def shoot(name: str, address: str | None = None) -> None:
        if address is not None:
            page.goto(url + address)
        page.locator("h1:visible").wait_for()
        page.screenshot(path=folder / f"{name}.png", full_page=name != "ui")

    shoot("sign-in", "")
    page.goto(cluster.ask("cluster", "ui", "--control"))
    failed = cluster.stream("parse-agents", "-input", "visits/00", "-mapper", "awk {")
    cluster.processes[failed].wait()
    one_map_a_file = ["-D", "mapreduce.input.fileinputformat.split.maxsize=1200000"]
    programs = ["-files", "map.sh,reduce.sh", "-mapper", "sh map.sh", "-reducer", "sh reduce.sh"]
    work = [*one_map_a_file, *programs, "-input", "visits", "-numReduceTasks", "16"]
    job = cluster.stream("visits-by-page", *work)
    page.goto(f"{url}job?id={job}")
    page.locator("#failures").wait_for()
    shoot("running")
    shoot("overview", "")
    shoot("trackers", "trackers")
    cluster.processes[job].wait()
    shoot("ui", f"job?id={job}")
    shoot("job")
    shoot("failed", f"job?id={failed}")
    shoot("jobs", "jobs")
    shoot("attempts", f"attempts?id={job}&kind=reduce")
    shoot("attempt", f"attempt?id={job.replace('job', 'attempt')}_m_000013_0")
    line_by_line = ["-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"]
    cluster.write("numbers", "".join(f"{number}\n" for number in range(2_000)))
    work = [*line_by_line, "-input", "numbers", "-mapper", "cat", "-numReduceTasks", "300"]
    large = cluster.stream("sweep", *work)
    cluster.processes[large].wait()
    shoot("large", f"job?id={large}")
    page.emulate_media(color_scheme="dark")
    shoot("dark", f"job?id={job}")
    page.set_viewport_size({"width": 400, "height": 800})
    shoot("narrow")
