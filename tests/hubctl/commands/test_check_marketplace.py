import os
import subprocess
import sys

from formats.plugins.marketplaces.local_folders import folder_files
from formats.plugins.marketplaces.sources import Source
from formats.plugins.reader import read_plugin_files
from tests.formats.plugins.trees import Read
from tests.formats.samples import package_files
from tests.hubctl.commands.test_check_package import hubctl
from tests.support.git_host import Executable, Symlink
from tests.support.marketplace import MARKETPLACE_JSON, elsewhere, marketplace, plugin, remote, write_files
from tests.support.ports import free_port


def test_a_marketplace_passes_with_its_notes_though_another_repo_is_out_of_reach(tmp_path):
    linear = plugin(servers={"linear": remote(), "gmail": remote("")}, skills=["triage"])
    far = elsewhere("far", f"https://127.0.0.1:{free_port()}/a/b")
    write_files(tmp_path, marketplace({"linear": linear}, entries=[far]))

    results = [hubctl("check", tmp_path / path) for path in ["", ".claude-plugin", MARKETPLACE_JSON]]

    assert {(result.exit_code, result.output) for result in results} == {
        (
            0,
            "The marketplace acme is valid: 2 plugins, 1 of them in other repos and not fetched\n"
            "linear 0.1.0 is valid: 1 remote server, 1 skill\n"
            '  The server "gmail" was left out: its url is empty.\n',
        )
    }


def test_a_refused_marketplace_exits_1_with_one_problem_a_line(tmp_path):
    plugins = {"good": plugin(), "broken": plugin(files={".mcp.json": "// none"})}
    entries = [{"name": "a\nb", "source": "./good"}, {"name": "out", "source": "./out"}]
    write_files(tmp_path / "outside", plugin())
    write_files(tmp_path / "repo", marketplace(plugins, entries=entries) | {"out": Symlink("../outside")})

    result = hubctl("check", tmp_path / "repo")

    assert result.exit_code == 1
    assert result.output.splitlines() == [
        "broken: .mcp.json: Not valid JSON at line 1, column 1: JSON has no comments.",
        "a\\nb: name must be 1 to 64 letters, digits, hyphens or underscores, and start with a letter or digit.",
        "out: out leads through a link that leaves the repo, which the Hub doesn't follow.",
    ]


def test_a_folder_that_is_a_package_and_a_plugin_is_checked_as_both(tmp_path):
    write_files(tmp_path, plugin(commands=["ship"]) | package_files())

    package, single = hubctl("check", tmp_path).output.splitlines()

    assert package.startswith("@acme/linear-mcp 1.2.0 is valid") and single == "linear 0.1.0 is valid: 1 command"


def test_a_work_tree_reads_like_its_commit(tmp_path):
    files = plugin(skills=["a"], files={"bin/run": Executable("x"), "run": Symlink("bin/run")})
    write_files(tmp_path, files | {".git/HEAD": "x", "node_modules/a/index.js": "x"})
    os.mkfifo(tmp_path / "pipe")

    contents, bundle = read_plugin_files(folder_files(tmp_path), Source(""), "linear", {})

    assert (contents, bundle) == (Read(files).contents, Read(files).bundle)


def test_checking_a_marketplace_needs_no_django(tmp_path):
    write_files(tmp_path, marketplace({"linear": plugin()}))
    script = "import sys; sys.modules['django'] = None; from hubctl.main import main; main()"

    subprocess.run([sys.executable, "-c", script, "check", "."], cwd=tmp_path, env={"HOME": str(tmp_path)}, check=True)
