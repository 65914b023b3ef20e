import asyncio
import os
import secrets
import shutil
import sys
from pathlib import Path

import pytest

from runner.sandbox import Limits, SandboxError, Spec
from runner.sandbox.runtimes import find_python
from tests.runner.sandbox.inside import finish, processes_with, python, run, sandbox_with
from tests.support.program import needs_program


def test_none_of_the_hubs_files_or_variables_are_inside(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("HUB_VAULT_KEYS", "the key")
    (tmp_path / "vault.key").write_text("the key")
    paths = [tmp_path / "vault.key", __file__, pytest.__file__, "/etc/shadow", "/var", "/sys", "/run/user"]

    source = "say([list(filter(os.path.exists, sys.argv[1:])), dict(os.environ), os.listdir('/home')])"
    found, environment, homes = run(sandbox, [*python(source), *map(str, paths)], env={"MINE": "é"}).said

    assert found == [] and "the key" not in environment.values() and environment["MINE"] == "é"
    assert "sandbox" in homes


def test_only_scratch_and_the_writable_folders_can_be_written(sandbox, tmp_path):
    code, out = tmp_path / "code", tmp_path / "out"
    for folder in (code, out):
        folder.mkdir()
    code.chmod(0o777)
    (out / "old").write_text("")
    source = """
        mounts = {line.split()[4] for line in open('/proc/self/mountinfo')}
        open('/out/old', 'w').write('new')
        open('/dev/stderr', 'w').write('logged')
        say(sorted(each for each in {*mounts, '/etc', '/run/sandbox'} if not fails(open, each + '/new', 'w')))
    """

    ran = run(sandbox, python(source), read_only={"/app": code, "/tmp/code": code}, writable={"/out": out})

    assert ran.said == ["/dev/shm", "/home/sandbox", "/out", "/tmp"] and ran.stderr == "logged"
    assert (out / "old").read_text() == "new" and not list(code.iterdir())


def test_a_server_has_no_privilege_and_can_gain_none(sandbox):
    source = """
        import ctypes
        libc = ctypes.CDLL(None)
        status = dict(line.split(':', 1) for line in open('/proc/self/status'))
        say({
            'capabilities': [int(value, 16) for name, value in status.items() if name.startswith('Cap')],
            'no new privileges': int(status['NoNewPrivs']),
            'new user namespace': libc.unshare(0x10000000),
            'own session': os.getsid(0) == os.getpid(),
            'descriptors': sorted(os.listdir('/proc/self/fd')),
            'first program': fails(open, '/proc/1/mem'),
            'vsock': fails(socket.socket, 40),
            'namespaces': [os.readlink(f'/proc/self/ns/{each}') for each in sys.argv[1:]],
        })
    """
    kinds = ["user", "pid", "ipc", "net", "uts", "mnt"]

    said = run(sandbox, python(source) + kinds).said

    assert not {*said.pop("namespaces")} & {str(Path("/proc/self/ns", each).readlink()) for each in kinds}
    assert said == {
        "capabilities": [0] * 5,
        "no new privileges": 1,
        "new user namespace": -1,
        "own session": True,
        "descriptors": ["0", "1", "2", "3"],
        "first program": "EACCES",
        "vsock": "EAFNOSUPPORT",
    }


def test_a_server_sees_no_other_is_not_root_and_alone_has_its_arguments_and_variables(sandbox):
    argument, value = secrets.token_hex(), secrets.token_hex()
    spec = Spec([*python("open('/tmp/mine', 'w'); say(1); input()"), argument], env={"TOKEN": value})
    look = python("say([sorted(filter(str.isdecimal, os.listdir('/proc'))), os.path.exists('/tmp/mine')])")

    async def scenario():
        async with await sandbox.start(spec) as process:
            await process.stdout.readline()
            [server] = processes_with(argument)
            assert processes_with(value, "environ") == [server] and not processes_with(value)
            assert server.stat().st_uid == (os.geteuid() or 65534)
            assert (await finish(sandbox, look)).said == [["1", "2"], False]

    asyncio.run(scenario())


def test_a_preloaded_library_acts_only_in_the_server(sandbox):
    ran = run(sandbox, ["true"], env={"LD_PRELOAD": "/missing.so", "PYTHONHOME": "/missing"})

    assert ran.exit.code == 0 and ran.stderr.count("/missing.so") == 1


def test_programs_find_a_user_a_home_and_time_zones(sandbox):
    source = """
        import pwd, zoneinfo
        say([pwd.getpwuid(os.getuid()).pw_dir, os.getcwd(), socket.gethostbyname(socket.gethostname()),
             zoneinfo.ZoneInfo('Asia/Tokyo').key])
    """

    assert run(sandbox, python(source)).said == ["/home/sandbox", "/home/sandbox", "127.0.0.1", "Asia/Tokyo"]


def test_the_hubs_files_stay_hidden_under_the_prefix_of_a_node_in_a_private_folder(sandbox, tmp_path):
    prefix = tmp_path / "private/node"
    for folder in ("bin", "lib/data", "lib/other", "share"):
        (prefix / folder).mkdir(parents=True)
    (tmp_path / "private").chmod(0o700)
    # This stands in for Node, whose copy would take 100 MB.
    (prefix / "bin/node").write_text(f"""#!/bin/sh\necho '["{prefix}/bin/node", "22.0.0", []]'""")
    (prefix / "bin/node").chmod(0o755)
    (tmp_path / "link").symlink_to(prefix / "lib/data")
    private = (tmp_path / "link", prefix / "lib/.env")
    made = sandbox_with(node=str(prefix / "bin/node"), private_paths=private, cache_dir=prefix / "lib/cache")
    (prefix / "lib/cache").mkdir()
    files = ["lib/data/vault.key", "lib/.env", "lib/cache/code", "share/notes", "lib/other/library"]
    for name in files:
        (prefix / name).write_text("text")

    source = "say([each for each in sys.argv[2:] if not fails(open, f'{sys.argv[1]}/{each}')])"

    assert (made.node.version, made.node.problem) == ("22.0.0", "")
    assert run(made, [*python(source), str(prefix), *files]).said == ["lib/other/library"]


def test_packages_installed_into_python_itself_are_not_inside(sandbox):
    source = "import site; say([os.listdir(each) for each in site.getsitepackages() if os.path.isdir(each)])"

    assert not any(run(sandbox, python(source)).said)


def test_a_setting_chooses_python_and_a_missing_node_is_explained(sandbox):
    other = shutil.which("python3", path=os.defpath) or sys.executable

    made = sandbox_with(python=other, node="/missing/node")

    assert run(made, python("say(os.path.realpath(sys.executable))")).said == find_python(other).path
    assert "can't find Node" in made.node.problem and "HUB_RUNNER_NODE" in made.node.problem and not made.problem


def test_npm_runs_inside(sandbox):
    needs_program("npm")

    assert run(sandbox, [sandbox.node.path, sandbox.npm, "--version"]).stdout[0].isdecimal()


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (Spec(["missing"]), "missing can't be run: No such file"),
        (Spec(["true", "hush\0"]), "NUL character"),
        (Spec(["true"], env={"A=": "hush"}), "equals sign"),
        (Spec(["true"], env={"A": "hush" * 500_000}), "Argument list too long"),
        (Spec(["true"], read_only={"/app": Path("/missing")}), "No such file"),
        (Spec(["true"], limits=Limits(scratch_mb=-1)), "mount"),
    ],
)
def test_a_start_that_fails_names_the_cause_and_no_value(sandbox, spec, cause):
    with pytest.raises(SandboxError, match=cause) as raised:
        asyncio.run(sandbox.start(spec))

    assert "hush" not in str(raised.value)
