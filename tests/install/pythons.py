"""Finds a version of Python, or fetches it into .cache/."""

import os
import shutil
import subprocess

from tests.support.npm import CACHE
from tests.support.program import lacking


def python(version):
    fetched = CACHE / f"python-{version}"
    for program in filter(None, [shutil.which(f"python{version}"), shutil.which("python", path=fetched / "bin")]):
        # pyenv's stand-in runs only the version that it is told to, and Debian's Python may lack ensurepip.
        asking = [program, "-c", "import ensurepip, sys; print(sys.executable)"]
        asked = subprocess.run(asking, env=os.environ | {"PYENV_VERSION": version}, capture_output=True, text=True)
        if asked.returncode == 0:
            return asked.stdout.strip()
    if not shutil.which("micromamba"):
        lacking(f"Neither python{version} nor micromamba, which would fetch it, is installed.")
    wanted = ["--override-channels", "--channel", "conda-forge", f"python={version}"]
    subprocess.run(["micromamba", "create", "--quiet", "--yes", "--prefix", fetched, *wanted], check=True)
    return str(fetched / "bin/python")
