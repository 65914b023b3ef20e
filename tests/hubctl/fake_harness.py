"""Stands in for a harness. It writes down what it was given, then runs the Python in FAKE_DOES."""

import json
import os
import sys
from pathlib import Path

home = Path(os.environ["HOME"])
folders = [home / ".cache/hubctl/runs", home / ".codex"]
files = {str(file): file.read_text(errors="replace") for each in folders for file in each.rglob("*") if file.is_file()}
seen = {"arguments": sys.argv[1:], "environment": dict(os.environ), "files": files, "found": None}
try:
    exec(os.environ.get("FAKE_DOES", ""))
finally:
    (home.parent / "seen.json").write_text(json.dumps(seen))
