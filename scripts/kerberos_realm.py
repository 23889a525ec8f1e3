"""A throwaway Kerberos realm on loopback, served by MIT's KDC."""

from __future__ import annotations

import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

REALM = "MILLRUN.TEST"
# No account of this machine, so that whatever works does so by Kerberos.
USER = "tester"
SERVER = f"hadoop/localhost@{REALM}"
START_SECONDS = 30


def tool(name: str) -> str:
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or sys.exit(f"{name} is needed: install krb5-kdc, krb5-admin-server and krb5-user")


def start(folder: Path, port: int) -> dict[str, str]:
    """Leave a KDC running as a child, and return the variables of a user who has logged in."""
    folder.mkdir()
    (folder / "krb5.conf").write_text(
        f"""
[libdefaults]
  default_realm = {REALM}
  dns_lookup_kdc = false
  dns_canonicalize_hostname = false
  udp_preference_limit = 1
[realms]
  {REALM} = {{
    kdc = 127.0.0.1:{port}
    kdc_listen = 127.0.0.1:{port}
    kdc_tcp_listen = 127.0.0.1:{port}
    database_name = {folder}/database
    key_stash_file = {folder}/stash
  }}
[logging]
  kdc = FILE:{folder}/log
"""
    )
    variables = {"KRB5_CONFIG": f"{folder}/krb5.conf", "KRB5CCNAME": f"FILE:{folder}/tickets"}
    environment = os.environ | variables | {"KRB5_KDC_PROFILE": variables["KRB5_CONFIG"]}

    def run(name: str, *args: str, check: bool = True) -> int:
        command = [tool(name), *args]
        return subprocess.run(command, env=environment, capture_output=True, check=check).returncode

    run("kdb5_util", "create", "-s", "-P", secrets.token_hex())
    for principal, keytab in ((SERVER, "server"), (USER, "user")):
        run("kadmin.local", "addprinc", "-randkey", principal)
        run("kadmin.local", "ktadd", "-k", f"{folder}/{keytab}.keytab", principal)
    subprocess.Popen([tool("krb5kdc"), "-n"], env=environment, stderr=subprocess.DEVNULL)
    deadline = time.monotonic() + START_SECONDS
    while run("kinit", "-kt", f"{folder}/user.keytab", USER, check=time.monotonic() > deadline):
        time.sleep(0.1)
    return variables


def hadoop_settings(folder: Path) -> dict[str, str]:
    """As on a production cluster: every call is authenticated, and all data is encrypted."""
    keytab = f"{folder}/server.keytab"
    settings = {
        "hadoop.security.authentication": "kerberos",
        "hadoop.security.authorization": "true",
        "hadoop.rpc.protection": "privacy",
        "dfs.block.access.token.enable": "true",
        "dfs.data.transfer.protection": "privacy",
        "dfs.encrypt.data.transfer.cipher.suites": "AES/CTR/NoPadding",
        # The web pages have no certificate.
        "ignore.secure.ports.for.testing": "true",
        "dfs.web.authentication.kerberos.principal": SERVER,
    }
    for server in ("dfs.namenode", "dfs.datanode"):
        settings |= {f"{server}.kerberos.principal": SERVER, f"{server}.keytab.file": keytab}
    for server in ("yarn.resourcemanager", "yarn.nodemanager"):
        settings |= {f"{server}.principal": SERVER, f"{server}.keytab": keytab}
    return settings
