"""Machines that differ from this one: without the sandbox, or with a runner that is not root."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest

from runner.sandbox import SandboxError, Spec
from runner.sandbox.problems import explain_failure
from tests.runner.sandbox.inside import sandbox_with
from tests.support.program import needs_program

CHECKOUT = Path(__file__).parents[3]


def assert_nothing_runs(sandbox, tmp_path, *words):
    with pytest.raises(SandboxError) as raised:
        asyncio.run(sandbox.start(Spec(["touch", str(tmp_path / "ran")])))

    assert str(raised.value) == sandbox.problem and not (tmp_path / "ran").exists()
    assert all(each in sandbox.problem for each in (*words, "HUB_RUNNER_URL"))


def test_a_mac_is_told_to_attach_a_runner(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "platform", "darwin")

    assert_nothing_runs(sandbox_with(), tmp_path, "only on Linux", "hubctl runner")


def test_a_machine_without_bubblewrap_is_told_to_install_it(sandbox, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "defpath", str(tmp_path))

    assert_nothing_runs(sandbox_with(), tmp_path, "apt install bubblewrap")


def test_a_machine_that_forbids_namespaces_is_told_what_bubblewrap_said(sandbox, monkeypatch, tmp_path):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert_nothing_runs(sandbox_with(), tmp_path, "No permissions to create new namespace")


@pytest.mark.parametrize(
    ("path", "text", "cure"),
    [
        (".dockerenv", "", "seccomp=unconfined"),
        ("proc/sys/user/max_user_namespaces", "0\n", "user.max_user_namespaces"),
        ("proc/sys/kernel/unprivileged_userns_clone", "0\n", "kernel.unprivileged_userns_clone"),
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "AppArmor"),
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "0\n", "bubblewrap 0.6 or later"),
    ],
)
def test_the_advice_fits_the_machine(tmp_path, path, text, cure):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_text(text)

    assert cure in explain_failure("It failed.", tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="The other tests have run as an ordinary user.")
@pytest.mark.parametrize("tests", ["isolation", pytest.param("not machines and not memory", marks=pytest.mark.release)])
def test_the_sandbox_is_the_same_for_an_ordinary_user(sandbox, tests):
    # That user must reach Python and the checkout, so a mount namespace leaves out the private folders above them.
    needed = sorted({Path(sys.base_prefix), Path(sys.prefix), CHECKOUT, Path(sandbox.node.path or "/usr/bin/-").parent})
    private = {folder for each in needed for folder in each.parents if not folder.stat().st_mode & 0o001}
    command = [needs_program("bwrap"), "--dev-bind", "/", "/", "--cap-add", "ALL"]
    for folder in sorted(private):
        command += ["--tmpfs", folder]
    for folder in needed:
        command += ["--dir", folder.parent, "--ro-bind", folder, folder]
    command += [needs_program("setpriv"), "--reuid=4242", "--regid=4242", "--clear-groups", "--inh-caps=-all"]
    command += [sys.executable, "-B", "-m", "pytest", "-q", "--noconftest", "-o", "addopts=", "-p", "no:cacheprovider"]
    command += ["-p", "tests.support.hosted.sandbox", "tests/runner/sandbox", "-k", tests]
    env = {"PATH": os.environ["PATH"], "USER": "hub-tests", "CI": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    ran = subprocess.run(command, cwd=CHECKOUT, env=env, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stdout + ran.stderr
