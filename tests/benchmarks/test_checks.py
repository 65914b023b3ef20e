"""The benchmark must not credit a proxy with work that it did not do."""

import os
import subprocess
import sys

import pytest

from benchmarks.gateway import payloads
from benchmarks.gateway.cases import download
from benchmarks.gateway.client import Reply, WrongReply
from benchmarks.gateway.processes import Server

PROGRESS = b'data: {"jsonrpc":"2.0","method":"notifications/progress","params":{}}\n\n'
ANSWER = b'data: {"jsonrpc":"2.0","id":1,"result":%s}\n\n' % payloads.result("rows", 1000)


@pytest.mark.parametrize(
    "spoiled",
    [ANSWER, PROGRESS, PROGRESS + ANSWER[:-20], PROGRESS + ANSWER * 2, PROGRESS + ANSWER.replace(b"100001", b"100002")],
    ids=["no progress", "no answer", "cut short", "answered twice", "one digit changed"],
)
def test_a_reply_that_differs_from_the_servers_is_wrong(spoiled):
    case = download("rows", 1000, "event", progress_events=1)
    case.check(Reply(200, True, "", PROGRESS + ANSWER))

    with pytest.raises(WrongReply):
        case.check(Reply(200, True, "", spoiled))


def test_the_cpu_of_a_child_process_counts_while_it_runs_and_after_it_ends():
    this_process = Server(os.getpid(), "")
    work = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\ninput()"
    before = this_process.cpu_seconds()

    with subprocess.Popen([sys.executable, "-c", work], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        while_running = this_process.cpu_seconds()
        child.communicate(b"\n")

    assert while_running - before > 0.17
    assert this_process.cpu_seconds() - before > 0.17
