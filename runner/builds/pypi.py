"""Resolves and installs wheels with uv, into a virtual environment whose Python never runs during the build."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from email.parser import HeaderParser
from email.utils import getaddresses
from pathlib import Path

import uv
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import Version

from formats.hosted.locks import Lock, LockedPackage
from formats.hosted.program import Program
from formats.hosted.registries.npm_packages import foreign_dependency
from formats.hosted.registries.pypi_locks import read_pypi_lock
from formats.hosted.registries.pypi_projects import ProjectFile, newest
from formats.hosted.runner_api import Resolution
from formats.refusal import Refusal
from runner.builds import installer, mirror, trees, uv_failures
from runner.builds.installer import Build, Installer, named
from runner.builds.pypi_mirror import PypiMirror
from runner.builds.registry_client import RegistryClient
from runner.builds.workspace import PATH, SCRATCH, TREE, Outcome, Workspace, one_line
from runner.sandbox import Sandbox

_UV = "/run/uv"
_FROM_THE_MIRROR = ("--default-index", mirror.URL, "--only-binary", ":all:")
_SETTINGS = {
    "UV_CACHE_DIR": f"{SCRATCH}/cache",
    "UV_LINK_MODE": "copy",
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_HTTP_RETRIES": "0",
    # The runner's own request times out first, and knows better why.
    "UV_HTTP_TIMEOUT": "600",
    "UV_CONCURRENT_DOWNLOADS": "12",
    **dict.fromkeys(("UV_NO_CONFIG", "UV_NO_PROGRESS", "UV_NO_WRAP", "NO_COLOR"), "1"),
}
# Python holds back what it prints to a pipe, and a server that forgets to flush would never answer.
_FOR_SERVERS = {"VIRTUAL_ENV": TREE, "PYTHONUNBUFFERED": "1"}


class Pypi(Installer):
    def __init__(self, sandbox: Sandbox, client: RegistryClient, max_packages: int) -> None:
        self._python, self._mirror = sandbox.python, PypiMirror(client, max_packages)

    @staticmethod
    def problem(sandbox: Sandbox) -> str:
        return sandbox.python.problem

    @staticmethod
    def platform(sandbox: Sandbox) -> list[str]:
        return [sandbox.python.path, sandbox.python.version.rpartition(".")[0]]

    @staticmethod
    def read_lock(text: str, package: str) -> Lock:
        return read_pypi_lock(text, package)

    @staticmethod
    async def default_registry(sandbox: Sandbox, workspace: Workspace) -> str:
        arguments = ("pip", "compile", "-", "--emit-index-url", "--no-header", "--python", sandbox.python.path)
        return (await _uv(workspace, None, *arguments)).stdout.removeprefix("--index-url").strip()

    @staticmethod
    def build_for(sandbox: Sandbox, program: Program, tree: Path) -> Build:
        return Build(tree, TREE, [f"{TREE}/bin/{program.command}"], {"PATH": f"{TREE}/bin:{PATH}", **_FOR_SERVERS})

    async def latest(self, package: str) -> str:
        return str(newest(await self._files(package)))

    async def lock(self, program: Program, workspace: Workspace) -> Lock:
        files = await self._files(program.package)
        version = "" if program.version == "latest" else re.sub(r"^(?=v?\d)", "==", program.version)
        wanted = _requirement(program.package + version, "version")
        wanted.extras = _requirement(f"{program.package}[{','.join(program.extras)}]", "extras").extras
        self._check_choice(program, wanted, files)
        # Nor may a dependency that can't be had send uv back to an old version, unless other requirements ask for that.
        if not (wanted.specifier or program.requirements):
            wanted.specifier = SpecifierSet(f"=={newest(files)}")
        lines = [wanted, *(_requirement(each, "requirements") for each in program.requirements)]
        trees.write_new(workspace.scratch / "wanted.in", "".join(f"{each}\n" for each in lines))
        options = ("--generate-hashes", "--no-annotate", "--no-header", "--quiet", "--python", self._python.path)
        await self._uv(workspace, "pip", "compile", "wanted.in", "-o", "found.txt", *options, *_FROM_THE_MIRROR)
        # Some versions of uv list the hashes of source archives too, which are never installed.
        sources = {each.sha256 for files in self._mirror.projects.values() for each in files if not each.is_wheel}
        text = trees.read_inside(workspace.scratch, "found.txt").decode(errors="replace")
        text = re.sub(r"--hash=sha256:(\w+)", lambda found: "" if found[1] in sources else found[0], text)
        return read_pypi_lock(text, program.package)

    async def install(self, lock: Lock, workspace: Workspace) -> None:
        trees.write_new(workspace.scratch / "lock.txt", lock.text)
        await self._uv(workspace, "venv", TREE, "--no-project", "--python", self._python.path)
        options = ("--require-hashes", "--python", TREE, *_FROM_THE_MIRROR)
        await self._uv(workspace, "pip", "install", "--requirements", "lock.txt", *options)
        # uv would compile with the environment's Python, which runs .pth files. A file that doesn't compile is left.
        compile_all = ("-m", "compileall", "-qqf", "--invalidation-mode", "unchecked-hash", f"{TREE}/lib")
        await workspace.run([self._python.path, "-IS", *compile_all, "-j", "2"])

    def describe(self, program: Program, lock: Lock, tree: Path) -> Resolution:
        name = canonicalize_name(program.package)
        version = next(each.version for each in lock.packages if each.name == name)
        folders = (each for each in tree.glob("lib/*/site-packages/*.dist-info") if _project_of(each) == name)
        info = next((each.relative_to(tree) for each in folders), Path())
        text = trees.read_inside(tree, f"{info}/METADATA", 256 * 1024).decode(errors="replace")
        metadata = HeaderParser().parsestr(text)
        own = _own_commands(tree, info)
        usual = next((each for each in sorted(own) if canonicalize_name(each) == name), None)
        command = installer.choose_command(program, own, [each.name for each in tree.glob("bin/*")], usual)
        people = [str(metadata.get(field, "")) for field in ("Author", "Maintainer")]
        people += [who or address for who, address in getaddresses([str(metadata.get("Author-email", ""))[:500]])]
        extras = {canonicalize_name(str(each)) for each in metadata.get_all("Provides-Extra", [])}
        facts = {
            "Yanked by their publishers": [
                f"{each.name} {each.version}" for each in lock.packages if self._is_yanked(each)
            ],
            "The package has no such extra": [each for each in program.extras if canonicalize_name(each) not in extras],
        }
        return Resolution(
            replace(program, version=version, command=command, lock_sha256=lock.sha256),
            lock,
            description=one_line(str(metadata.get("Summary", "")), 500),
            publisher=installer.self_declared(next(filter(None, people), "")),
            notes=tuple(f"{fact}: {named(labels)}." for fact, labels in facts.items() if labels),
            commands=installer.offered(own, command),
        )

    def _is_yanked(self, package: LockedPackage) -> bool:
        files, version = self._mirror.projects.get(package.name, []), Version(package.version)
        return any(each.is_yanked for each in files if each.version == version)

    def _check_choice(self, program: Program, wanted: Requirement, files: list[ProjectFile]) -> None:
        """uv would silently go back to any old version that it can install, even if it was asked for the newest."""
        matching = [each for each in files if wanted.specifier.contains(each.version, prereleases=True)]
        if (best := newest(matching)) is None:
            raise installer.unknown_version(program, newest(files))
        choices = matching if wanted.specifier else [each for each in matching if each.version == best]
        usable = [each for each in files if each.is_wheel and each.runs_on(self._python.version)]
        if not {*choices}.isdisjoint(usable):
            return
        label = f"{program.package} {best}"
        if not (wheel := next((each for each in matching if each.is_wheel and each.version == best), None)):
            raise uv_failures.source_only(f"{label} is published only as source, with no wheel.")
        advice = f"version {newest(usable)}" if usable else "another package"
        raise installer.needs_newer(label, "Python", wheel.requires_python, self._python.version, advice)

    async def _files(self, package: str) -> list[ProjectFile]:
        with suppress(InvalidName):
            if files := await self._mirror.project(canonicalize_name(package, validate=True)):
                return files
        raise installer.unknown_package(package)

    async def _uv(self, workspace: Workspace, *arguments: str) -> None:
        outcome = await _uv(workspace, self._mirror, *arguments)
        if outcome.has_failed:
            raise uv_failures.explain(outcome.stderr, self._mirror.unknown, self._python.version)


async def _uv(workspace: Workspace, index: PypiMirror | None, *arguments: str) -> Outcome:
    return await workspace.run([_UV, *arguments], index, env=_SETTINGS, read_only={_UV: Path(uv.find_uv_bin())})


def _requirement(text: str, field: str) -> Requirement:
    try:
        # In a marker's string, an escape could stand for a line break, after which uv would read options.
        if "\\" in text:
            raise InvalidRequirement
        requirement = Requirement(text)
    except (InvalidRequirement, RecursionError):
        raise Refusal(f"{one_line(text)} is not a requirement such as name>=1.2.", field=field) from None
    if requirement.url:
        raise foreign_dependency("The server", requirement.name)
    return requirement


def _project_of(info_folder: Path) -> str:
    return canonicalize_name(info_folder.stem.rpartition("-")[0])


def _own_commands(tree: Path, info_folder: Path) -> set[str]:
    """RECORD lists entry points' scripts, and also the compiled programs that a wheel brings."""
    record = trees.read_inside(tree, f"{info_folder}/RECORD").decode(errors="replace")
    return set(re.findall(r"^(?:\.\./)+bin/([^/,\n]+),", record, re.MULTILINE))
