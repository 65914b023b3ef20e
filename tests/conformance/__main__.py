"""`make conformance`. For one part: python -m tests.conformance servers, or auth [SCENARIO ...]"""

import argparse
import os
import shutil
import socket
import subprocess
import sys

from rich.console import Console

from tests.conformance import suite, tools


def main():
    parser = argparse.ArgumentParser(description="Run the official MCP conformance suite against the Hub.")
    parser.add_argument("part", nargs="?", choices=["servers", "auth"])
    parser.add_argument("scenarios", nargs="*", help="Only these auth scenarios, such as scope-step-up.")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if not asked.isolated:
        return _fetch_then_isolate()
    if [name for _, name in socket.if_nameindex() if name != "lo" and _is_up(name)]:
        sys.exit("The suite listens on every interface, so it runs only where loopback is the one that is up.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    # Importing these makes a temporary folder, which the exec would have left behind.
    from tests.conformance import auth, servers

    shutil.rmtree(suite.RESULTS, ignore_errors=True)
    reports = [servers.run()] if asked.part != "auth" else []
    reports += [auth.run(asked.scenarios)] if asked.part != "servers" else []
    for table, _ in reports:
        Console(width=120).print(table)
    problems = [problem for _, found in reports for problem in found]
    print(*problems, f"Each scenario's checks are in {suite.RESULTS}", sep="\n")
    return sys.exit(1 if problems else 0)


def _fetch_then_isolate():
    if not (shutil.which("unshare") and shutil.which("ip")):
        sys.exit("The suite runs in a network namespace, which needs Linux with unshare and ip (iproute2).")
    tools.suite()
    tools.reference_server()
    again = [sys.executable, "-m", "tests.conformance", "--isolated", *sys.argv[1:]]
    os.execvp("unshare", ["unshare", "--net", "--map-root-user", *again])


def _is_up(interface):
    return bool(subprocess.check_output(["ip", "link", "show", "up", "dev", interface]))


main()
