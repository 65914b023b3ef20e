"""An npm registry and a PyPI index on loopback, which the real npm and uv read."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from tests.support.loopback import LoopbackServer

PROBE_JS, PROBE_PY = (Path(__file__).with_name(name).read_text() for name in ("probe.js", "probe.py"))


def tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size, entry.mode = len(text.encode()), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def wheel(files, info_folder):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
        record = f"{info_folder}/RECORD"
        archive.writestr(record, "".join(f"{name},,\n" for name in [*files, record]))
    return buffer.getvalue()


class PackageRegistry(LoopbackServer):
    """It starts with `probe` 1.0.0 in both, which depends on `probe-part`. Give any other package a name of its own."""

    def __init__(self, **options):
        # `files` is by path, so that a test can swap one. While `is_down`, every request gets a 503.
        self.files, self.packuments, self.projects, self.is_down = {}, {}, {}, False
        super().__init__(self._answer, **options)
        self.npm_url, self.pypi_url = f"{self.origin}/npm/", f"{self.origin}/simple/"
        self.publish_npm("probe-part", files={"index.js": ""}, bin={})
        self.publish_npm("probe", dependencies={"probe-part": "^1.0.0"})
        self.publish_pypi("probe-part", commands=())
        self.publish_pypi("probe", requires=["probe-part"])

    @property
    def settings(self):
        return {"HUB_NPM_REGISTRY": self.npm_url, "HUB_PYPI_INDEX": self.pypi_url}

    def publish_npm(self, name, version="1.0.0", files=None, **fields):
        """`fields` go into package.json. Returns the tarball's path."""
        short = name.rpartition("/")[2]
        manifest = {"name": name, "version": version, "bin": {short: "index.js"}} | fields
        path = f"/npm/{name}/-/{short}-{version}.tgz"
        self.files[path] = tarball({"package.json": json.dumps(manifest)} | (files or {"index.js": PROBE_JS}))
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(self.files[path]).digest()).decode()
        packument = self.packuments.setdefault(name, {"name": name, "versions": {}})
        dist = {"tarball": self.origin + path, "integrity": integrity}
        packument["versions"][version] = manifest | {"dist": dist, "_npmUser": {"name": "probe-maker"}}
        packument["dist-tags"] = {"latest": version}
        return path

    def publish_pypi(self, name, version="1.0.0", code=PROBE_PY, commands=None, requires=(), python=">=3.9"):
        """Returns the wheel's path."""
        module = name.replace("-", "_")
        info = f"{module}-{version}.dist-info"
        metadata = [f"Name: {name}", f"Version: {version}", f"Requires-Python: {python}", "Author: Probe Maker"]
        metadata += [f"Requires-Dist: {each}" for each in requires]
        scripts = [f"{each} = {module}:main" for each in ([name] if commands is None else commands)]
        files = {
            f"{module}.py": code,
            f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *metadata, ""]),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": "\n".join(["[console_scripts]", *scripts, ""]),
        }
        return self.publish_file(name, f"{module}-{version}-py3-none-any.whl", wheel(files, info), python)

    def publish_file(self, project, filename, content, python=">=3.9"):
        path = f"/files/{filename}"
        self.files[path] = content
        link = f'href="{path}#sha256={hashlib.sha256(content).hexdigest()}"'
        needs = python.replace(">", "&gt;").replace("<", "&lt;")
        self.projects.setdefault(project, {})[filename] = f'<a {link} data-requires-python="{needs}">{filename}</a>'
        return path

    def _answer(self, visit):
        path = unquote(visit.path)
        if self.is_down:
            visit.answer(503)
        elif path in self.files:
            visit.answer(200, self.files[path])
        elif packument := self.packuments.get(path.removeprefix("/npm/")):
            visit.answer(200, packument)
        elif links := self.projects.get(path.removeprefix("/simple/").strip("/")):
            visit.answer(200, "\n".join(links.values()).encode(), {"Content-Type": "text/html"})
        else:
            visit.answer(404, {"error": "Not found"})


@cache
def shared_registry():
    """The one that the Hub of this test process is set to."""
    return PackageRegistry(poll_seconds=60)
