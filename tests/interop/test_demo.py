"""`make demo`, as its own words tell a newcomer to use it."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import mechanicalsoup
import pytest

from tests.support.loopback import eventually
from tests.support.node import web
from tests.support.program import is_listening, needs_program

pytestmark = pytest.mark.slow


@contextmanager
def demo(folder):
    # Never reinstall the environment that the tests are running in.
    command = ["make", "--assume-old=install", f"BIN={Path(sys.executable).parent}", "demo"]
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | {"TMPDIR": str(folder)}, "text": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True, **options) as make:
        try:
            yield make
        finally:
            with suppress(ProcessLookupError):
                os.killpg(make.pid, signal.SIGKILL)


def test_the_printed_call_and_sign_in_work_and_sigterm_leaves_nothing_behind(tmp_path):
    needs_program("curl")
    with demo(tmp_path) as make:
        printed = ""
        while "Ctrl-C" not in printed:
            line = make.stdout.readline()
            assert line, printed
            printed += line
        page, _, server = re.findall(r"http://[^\s,]+", printed)

        answer = subprocess.check_output(re.search(r"^curl .*?\n\n", printed, re.M | re.S)[0], shell=True, timeout=60)
        assert json.loads(answer)["result"]["structuredContent"] == {"result": ["Releases go out on Tuesdays."]}
        session_token = re.search(r"Bearer \w+", printed)[0]
        assert web().post(server, json={}, headers={"Authorization": session_token}).status_code == 401

        browser = mechanicalsoup.StatefulBrowser(web(), {"features": "html.parser"})
        browser.open(page)
        form = browser.select_form("main form")
        form["login"], form["password"] = re.search(r"User name: (\S+)\s+Password: +(\S+)", printed).groups()
        browser.submit_selected()
        assert browser.url == page and "Notes" in browser.page.select_one("main").text

        make.terminate()
        make.wait(60)
        assert not any(is_listening(urlsplit(url).port) for url in (page, server))
        assert list(tmp_path.iterdir()) == []


def test_ctrl_c_while_it_starts_leaves_nothing_behind(tmp_path):
    with demo(tmp_path) as make:
        eventually(lambda: list(tmp_path.glob("*/data/secret.key")), 90)

        os.killpg(make.pid, signal.SIGINT)

        make.wait(60)
        assert list(tmp_path.iterdir()) == []
        with pytest.raises(ProcessLookupError):
            os.killpg(make.pid, 0)
