"""The files that every sandbox has: the parts of the system that programs need, less anything of the Hub's."""

from __future__ import annotations

import os
import re
import ssl
from collections.abc import Iterable
from pathlib import Path

import certifi

from runner.sandbox.spec import HOME

HOSTNAME = "sandbox"
TMP = "/tmp"  # noqa: S108
SCRATCH = [TMP, HOME, "/dev/shm"]  # noqa: S108
LINKS = "/run/sandbox/bin"
_ALL_ROOTS = "/etc/ssl/certs/ca-certificates.crt"
_ADDED_ROOTS = "/etc/ssl/certs/added.crt"
_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec")
_SYSTEM = [
    *(f"{prefix}/{name}" for prefix in ("/usr", "") for name in _PROGRAM_FOLDERS),
    *(f"/usr/share/{name}" for name in ("zoneinfo", "nodejs", "node_modules", "icu", "locale", "git-core", "fonts")),
    *(f"/etc/{name}" for name in ("alternatives", "ld.so.cache", "os-release", "protocols", "services", "mime.types")),
]
_SYSTEM_ROOTS = (_ALL_ROOTS, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem")


class SystemFiles:
    def __init__(self, needed: Iterable[Path], hidden: Iterable[Path], links: dict[str, str]) -> None:
        system = [path for path in map(Path, _SYSTEM) if path.exists()]
        # Where /lib is a link to /usr/lib it stays one, so that nothing hidden shows under a second name.
        aliases = {path: path.resolve() for path in system if path.is_symlink() and path.resolve() in system}
        self._links = {str(path): str(target) for path, target in aliases.items()} | links
        self._sources = {path: path.resolve() for path in {*system, *needed} - {*aliases}}
        self._covered = {
            path / each.relative_to(source)
            for each in map(Path.resolve, hidden)
            for path, source in self._sources.items()
            if source in each.parents
        }
        self.shown = [str(path) for path in self._sources]

    def arguments(self) -> list[str]:
        """For bubblewrap. The deepest entry above a path decides it, so a Python inside a hidden folder still shows."""
        arguments, last, visible = [], [], {Path("/"): False}
        # A folder to hide, such as the cache, may have been made since the last start.
        for path in sorted({*self._sources, *filter(os.path.exists, self._covered)}):
            is_shown = path in self._sources
            if is_shown == next(visible[each] for each in path.parents if each in visible):
                continue
            visible[path] = is_shown
            if is_shown:
                arguments += mount("--ro-bind", self._sources[path], path)
            elif path.is_dir():
                arguments += ["--tmpfs", str(path)]
                last += ["--remount-ro", str(path)]
            else:
                arguments += ["--ro-bind", os.devnull, str(path)]
        for link, target in self._links.items():
            arguments += ["--dir", str(Path(link).parent), "--symlink", target, link]
        return arguments + last


def etc_and_environment(ca_bundle: str, user: int) -> tuple[dict[str, str], dict[str, str]]:
    """The files that the first program writes, by path, and the variables that every program starts with."""
    added = _certificates(ca_bundle, os.environ.get("NODE_EXTRA_CA_CERTS"))
    candidates = (ssl.get_default_verify_paths().cafile, *_SYSTEM_ROOTS, certifi.where())
    texts = {
        "/etc/passwd": f"sandbox:x:{user}:{user}::{HOME}:/bin/sh\n",
        "/etc/group": f"sandbox:x:{user}:\n",
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
        "/etc/timezone": "Etc/UTC\n",
        _ALL_ROOTS: next(filter(None, map(_certificates, candidates))) + added,
    }
    env = {"PATH": f"{LINKS}:/usr/bin:/bin", "HOME": HOME, "USER": "sandbox", "TMPDIR": TMP, "LANG": "C.UTF-8"}
    env |= dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"), _ALL_ROOTS)
    # Node has the public roots built in, and would spend part of every start on reading them again.
    if added:
        texts[_ADDED_ROOTS], env["NODE_EXTRA_CA_CERTS"] = added, _ADDED_ROOTS
    return texts, env


def mount(option: str, source: Path, inside: Path) -> list[str]:
    # Left to itself, bubblewrap would make the folders above a mount private to root.
    return ["--dir", str(inside.parent), option, str(source.absolute()), str(inside)]


def _certificates(*paths: str | None) -> str:
    """Only the certificates, because such a file may also hold a private key."""
    text = "".join(Path(path).read_text("latin-1") for path in paths if path and Path(path).is_file())
    return "".join(
        f"{each}\n" for each in re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)
    )
