"""Runs hubctl in this process, which is quick, for a person with a HOME of their own."""

import json
import shutil
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path

from typer.testing import CliRunner

from hubctl.main import app

GIT = shutil.which("git")


class Terminal:
    def __init__(self, root):
        self.home, self.folder, self.bin = (Path(root, name) for name in ("home", "project", "bin"))
        for folder in (self.home, self.folder, self.bin):
            folder.mkdir()
        (self.bin / "git").symlink_to(GIT)
        self.environment = {"HOME": str(self.home), "PATH": str(self.bin), "GIT_CONFIG_NOSYSTEM": "1"}
        self.logins = self.home / ".config/hubctl/logins.json"

    def __call__(self, *arguments, stdin=None, exits=0, **environment):
        result = CliRunner().invoke(app, list(map(str, arguments)), stdin, environment, catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refused(self, *arguments, exits=1, **options):
        """What it said on stderr."""
        return self(*arguments, exits=exits, **options).stderr

    def has_written(self, text):
        files = [file for folder in (self.home, self.folder) for file in folder.rglob("*") if file.is_file()]
        return any(text.encode() in file.read_bytes() for file in files)

    def install_harnesses(self):
        script = Path(__file__).with_name("fake_harness.py").read_text()
        for name in ("claude", "codex", "opencode"):
            (self.bin / name).write_text(f"#!{sys.executable} -IS\n{script}")
            (self.bin / name).chmod(0o755)

    def launch(self, *arguments, does="", **options):
        """Runs a command that starts a harness. `does` is Python for it to run, which may set seen["found"]."""
        self.install_harnesses()
        stderr = self(*arguments, FAKE_DOES=does, **options).stderr
        return Given(json.loads((self.home.parent / "seen.json").read_text()), stderr)

    def git(self, *arguments):
        subprocess.run([GIT, *arguments], cwd=self.folder, env=self.environment, check=True, capture_output=True)


class Given:
    """What a harness was given."""

    def __init__(self, seen, stderr):
        self.arguments, self.environment, self.files = seen["arguments"], seen["environment"], seen["files"]
        self.found, self.warnings = seen["found"], stderr.splitlines()

    def file(self, ending):
        [text] = [text for path, text in self.files.items() if path.endswith(ending)]
        return text

    def shows(self, text):
        """In an argument or a file."""
        return any(text in each for each in [*self.arguments, *self.files.values()])

    def claude_servers(self, plugin):
        return json.loads(self.file(f"/plugins/{plugin}/.mcp.json"))["mcpServers"]

    @property
    def codex_settings(self):
        return tomllib.loads(
            "\n".join(
                value for flag, value in pairwise(self.arguments) if flag == "-c" and "@" not in value.partition("=")[0]
            )
        )

    @property
    def opencode_servers(self):
        return json.loads(self.environment["OPENCODE_CONFIG_CONTENT"])["mcp"]
