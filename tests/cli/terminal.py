"""Runs hubctl in this process, which is quick, for a person with a HOME of their own."""

import json
import shutil
from pathlib import Path

from typer.testing import CliRunner

from hub.cli import app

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
