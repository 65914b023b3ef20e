"""Runs the rest of a program in a network namespace that has only loopback."""

import os
import shutil
import socket
import subprocess
import sys


def start_again_isolated(module):
    """With the same arguments, and --isolated."""
    if not (shutil.which("unshare") and shutil.which("ip")):
        sys.exit("This runs in a network namespace, which needs Linux with unshare and ip (iproute2).")
    again = [sys.executable, "-m", module, "--isolated", *sys.argv[1:]]
    os.execvp("unshare", [*_unshare(), *again])


def run_isolated(module, *arguments):
    """With loopback up, and then no capabilities: bubblewrap refuses an ordinary user who has some."""
    script = 'ip link set lo up && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
    subprocess.run([*_unshare(), "sh", "-c", script, "sh", sys.executable, "-m", module, *arguments], check=True)


def _unshare():
    # PostgreSQL runs only as another user than root, so everyone stays who they are.
    return ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"])]


def bring_up_loopback():
    require_only_loopback()
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def require_only_loopback():
    if [name for _, name in socket.if_nameindex() if name != "lo" and _is_up(name)]:
        sys.exit("This runs only where loopback is the one interface that is up.")


def _is_up(interface):
    return bool(subprocess.check_output(["ip", "link", "show", "up", "dev", interface]))
