"""The harness as a process: its terminal, signals and exit code, and the Session around it."""

import os
import pty
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hubctl.agent_run.process import Supervisor
from tests.harnesses.screen import take_terminal
from tests.hubctl.stand_in import SESSION_TOKEN
from tests.support.loopback import eventually
from tests.support.node import HUBCTL

RUN = ["run", "claude", "--workspace", "acme"]
COUNTS_SIGNALS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, wanted := {signal.SIGINT, signal.SIGTERM})
print("terminal" if os.isatty(0) else "pipe", flush=True)
while (got := signal.sigwaitinfo(wanted)).si_signo == signal.SIGINT:
    print("passed" if got.si_pid else "typed", flush=True)
sys.exit(7)
"""


def states(hub):
    return [session["state"] for session in hub.all("sessions/")]


@pytest.mark.parametrize(("does", "code"), [("sys.exit(3)", 3), ("os.kill(os.getpid(), 9)", 137)])
def test_the_exit_code_is_the_harnesss_and_the_session_ends(hubctl, hub, does, code):
    hubctl.install_harnesses()

    hubctl(*RUN, FAKE_DOES=does, exits=code)

    assert states(hub) == ["ended"]


def test_signals_are_passed_on(hubctl, hub):
    hubctl.install_harnesses()
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([HUBCTL, *RUN], env=os.environ | {"FAKE_DOES": COUNTS_SIGNALS}, **options) as running:
        assert running.stdout.readline() == "pipe\n"
        running.send_signal(signal.SIGINT)
        assert running.stdout.readline() == "passed\n"
        running.terminate()

    assert running.returncode == 7 and states(hub) == ["ended"]


def test_the_harness_has_the_terminal_and_gets_ctrl_c_once(hubctl):
    hubctl.install_harnesses()
    keyboard, tty = pty.openpty()
    options = {"stdin": tty, "stdout": subprocess.PIPE, "text": True, "preexec_fn": lambda: take_terminal(tty)}
    with subprocess.Popen([HUBCTL, *RUN], env=os.environ | {"FAKE_DOES": COUNTS_SIGNALS}, **options) as running:
        assert running.stdout.readline() == "terminal\n"
        os.write(keyboard, b"\x03")
        assert running.stdout.readline() == "typed\n"
        running.terminate()
        assert running.stdout.read() == ""
    os.close(keyboard)
    os.close(tty)


def test_a_signal_before_the_harness_starts_still_ends_the_session(terminal, stand_in):
    terminal.install_harnesses()
    stand_in.on["launch"] = lambda visit: visit.wait_until_the_caller_leaves()
    with subprocess.Popen([HUBCTL, *RUN]) as hubctl:
        eventually(lambda: stand_in.asked("launch"))
        hubctl.terminate()

    assert hubctl.returncode == 143 and stand_in.asked("end")


def test_heartbeats_go_on_through_an_outage_and_stop_with_a_warning_once_the_session_ends(
    terminal, stand_in, monkeypatch
):
    monkeypatch.setattr("hubctl.agent_run.heartbeat.EVERY_SECONDS", 0.01)
    statuses = [401, 204, 503, 204]

    def heartbeat(visit):
        visit.answer(statuses.pop())
        if not statuses:
            (terminal.folder / "ended").touch()

    stand_in.on["heartbeat"] = heartbeat
    waits = "import time\nwhile not os.path.exists('ended'): time.sleep(0.01)\ntime.sleep(0.3)"

    given = terminal.launch(*RUN, does=waits)

    assert [seen.headers["Authorization"] for seen in stand_in.asked("heartbeat")] == [f"Bearer {SESSION_TOKEN}"] * 4
    assert given.warnings == ["warning: The Session has ended, so the Gateway refuses its token."]


def test_a_refused_session_token_stops_the_start(terminal, stand_in):
    terminal.install_harnesses()
    stand_in.on["heartbeat"] = lambda visit: visit.answer(401)

    assert "The Session has ended" in terminal.refused(*RUN)


def test_a_hub_that_is_down_at_the_end_is_only_a_warning(terminal, stand_in):
    stand_in.on["end"] = lambda visit: visit.hang_up()

    assert "could not be ended" in terminal.launch(*RUN).warnings[0]


def test_a_missing_harness_starts_no_session(hubctl, hub):
    assert hubctl.refused(*RUN, exits=127) == "error: claude is not on PATH: install it first.\n"
    assert states(hub) == []


def test_a_signal_that_lands_on_another_thread_is_passed_on():
    def signal_this_thread():
        eventually(lambda: supervisor.harness_started)
        time.sleep(0.2)
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)

    with Supervisor() as supervisor, ThreadPoolExecutor(1) as thread:
        thread.submit(signal_this_thread)
        code = supervisor.run([sys.executable, "-c", "import time; time.sleep(20)"], {})

    assert code == 128 + signal.SIGUSR1
