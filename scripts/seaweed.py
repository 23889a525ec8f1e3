"""A throwaway S3 server on loopback: SeaweedFS, with an empty bucket named `test`."""

from __future__ import annotations

import json
import os
import random
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import provision

HOST = "127.0.0.1"
SERVICES = ("master", "volume", "filer", "s3")
# Each service also listens this much higher, for gRPC.
GRPC_OFFSET = 10_000
START_SECONDS = 120
# What the keys of each AWS profile may do.
PROFILES = {"default": ["Admin", "Read", "List", "Write"], "reader": ["Read", "List"]}


@contextmanager
def started() -> Iterator[dict[str, str]]:
    """Yield this process's environment, with its AWS variables replaced by the server's."""
    weed = provision.seaweedfs()
    ports = free_ports()
    keys = {name: (secrets.token_hex(10).upper(), secrets.token_hex(20)) for name in PROFILES}
    environment = {name: it for name, it in os.environ.items() if not name.startswith("AWS_")}
    for name in ("NO_PROXY", "no_proxy"):
        environment[name] = ",".join(filter(None, [environment.get(name), HOST]))

    # Unwinds, as Ctrl-C does, so that the server is stopped.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=weed.parents[2])))
        write_keys(folder, keys)
        log = stack.enter_context((folder / "log").open("w"))
        # In a session of its own, so that it outlasts a command that cleans up after Ctrl-C.
        server = subprocess.Popen(
            [weed, "server", *options(ports)],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        stack.callback(stop, server, ports)
        if not becomes_ready(server, ports):
            sys.exit(f"SeaweedFS did not start:\n{(folder / 'log').read_text()[-4000:]}")
        yield environment | {
            "AWS_ACCESS_KEY_ID": keys["default"][0],
            "AWS_SECRET_ACCESS_KEY": keys["default"][1],
            "AWS_ENDPOINT_URL": f"http://{HOST}:{ports['s3']}",
            "AWS_REGION": "us-east-1",
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "credentials"),
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def free_ports() -> dict[str, int]:
    """Below the range of outgoing connections, one of which could take a port meanwhile."""
    while True:
        ports = random.sample(range(12_000, 22_000), len(SERVICES))
        try:
            for port in ports + [port + GRPC_OFFSET for port in ports]:
                socket.create_server((HOST, port)).close()
        except OSError:
            continue
        return dict(zip(SERVICES, ports, strict=True))


def write_keys(folder: Path, keys: dict[str, tuple[str, str]]) -> None:
    identities, profiles = [], ""
    for name, (key, secret) in keys.items():
        credentials = [{"accessKey": key, "secretKey": secret}]
        identities.append({"name": name, "credentials": credentials, "actions": PROFILES[name]})
        profiles += f"[{name}]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n"
    (folder / "identities.json").write_text(json.dumps({"identities": identities}))
    (folder / "credentials").write_text(profiles)


def options(ports: dict[str, int]) -> list[str]:
    return [
        *(f"-{service}.port={port}" for service, port in ports.items()),
        *f"-dir=. -ip={HOST} -ip.bind={HOST} -master.telemetry=false -master.peers=none".split(),
        "-master.volumeSizeLimitMB=1024",
        "-volume.max=64",
        "-filer.localSocket=filer.sock",
        "-s3",
        "-s3.config=identities.json",
        "-s3.localSocket=s3.sock",
        "-s3.port.iceberg=0",
    ]


def becomes_ready(server: subprocess.Popen[bytes], ports: dict[str, int]) -> bool:
    """Creates the bucket, by storing a file in it and removing that again."""
    probe = f"http://{HOST}:{ports['filer']}/buckets/test/probe"
    requests = [
        urllib.request.Request(f"http://{HOST}:{ports['s3']}/status"),
        # The first write would otherwise wait for the bucket's volumes.
        urllib.request.Request(f"http://{HOST}:{ports['master']}/dir/assign?collection=test"),
        urllib.request.Request(probe, b"ready", {"Content-Type": "text/plain"}, method="PUT"),
        urllib.request.Request(probe, method="DELETE"),
    ]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            for request in requests:
                direct.open(request, timeout=START_SECONDS).close()
        except OSError:
            time.sleep(0.1)
        else:
            return True
    return False


def stop(server: subprocess.Popen[bytes], ports: dict[str, int]) -> None:
    # Its data is about to go, so there is nothing to wait for.
    server.kill()
    server.wait()
    for service, port in ports.items():
        Path(f"/tmp/seaweedfs-{service}-grpc-{port + GRPC_OFFSET}.sock").unlink(missing_ok=True)
