"""Serves npm the registry's packages, without what would lead it elsewhere."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from aiohttp import web

from formats.hosted.locks import Lock
from formats.hosted.registries import npm_packages
from formats.hosted.registries.npm_locks import tarball_path
from formats.hosted.registries.npm_packages import Packument, Release
from formats.json_values import object_of
from formats.refusal import Refusal
from runner.builds.mirror import URL, Mirror, gone, hash_differs
from runner.builds.registry_client import RegistryClient

_STRONGEST_FIRST = ("sha512", "sha384", "sha256", "sha1")
# Over every version of every package in a tree, and not only those that it uses.
MAX_STAND_INS = 100_000


class NpmMirror(Mirror):
    def __init__(self, client: RegistryClient, max_packages: int) -> None:
        super().__init__(client, max_packages)
        # Once this is set, only its packages are served.
        self.lock: Lock | None = None
        self._packuments: dict[str, tuple[str, Packument]] = {}
        self._stand_ins: dict[str, tuple[str, str]] = {}

    async def packument(self, name: str) -> Packument | None:
        if name not in self._packuments:
            if not (found := await self.page(name, name.replace("/", "%2f"), "application/json")):
                return None
            packument = await asyncio.to_thread(npm_packages.read_packument, name, found[1])
            self.client.count_held(packument.size - len(found[1]))
            self._packuments[name] = found[0], packument
        return self._packuments[name][1]

    def release(self, name: str, version: str) -> Release | None:
        """As the registry described it earlier in this build."""
        return self._packuments[name][1].release(version) if name in self._packuments else None

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        name, _, filename = request.path[1:].partition("/-/")
        if name in self._stand_ins:
            raise npm_packages.foreign_dependency(*self._stand_ins[name])
        packument = await self.packument(name) if npm_packages.is_name(name) else None
        if filename:
            return await self._tarball(request, name, filename.removesuffix(".tgz"))
        if packument is None:
            return web.json_response({"error": "Not found"}, status=404)
        # Thousands of versions take long enough to hold up other servers' calls.
        body = await asyncio.to_thread(self._page_for_npm, name, packument)
        return web.Response(body=body, content_type="application/json")

    async def _tarball(self, request: web.BaseRequest, name: str, version: str) -> web.StreamResponse:
        label, release = f"{name} {version}", self.release(name, version)
        if release is None or not isinstance(link := object_of(release.dist).get("tarball"), str):
            raise gone(label)
        urls = self._places(name, link)
        if self.lock is None:
            return await self.pass_on(request, urls, label)
        locked = (each for each in self.lock.packages if (each.name, each.version) == (name, version))
        # A bundled copy of the same version is listed too, with the hash of the tarball that holds it.
        listed = [each.hashes for each in locked]
        if not listed:
            raise Refusal(f"npm asked for {label}, which the lock doesn't hold.")
        hashes = listed[0] if len(listed) == 1 else next((each for each in listed if _lists(release, each)), None)
        if hashes is None:
            raise hash_differs(label)
        by_name = dict(each.split("-") for each in hashes)
        strongest = min(by_name, key=_STRONGEST_FIRST.index)
        return await self.pass_on(request, urls, label, (strongest, _decoded(by_name[strongest])))

    def _places(self, name: str, link: str) -> Iterator[str]:
        """Some mirrors leave the public registry's links as they are, and npm then asks the mirror for that path."""
        page, source = self._packuments[name][0], self.client.sources.of(name)
        usual = re.fullmatch(rf"https?://[^/]+/({re.escape(name)}/-/[\w.+-]+)", link)
        if usual and not link.startswith(source.url):
            yield self.client.linked(source.url, usual[1])
        yield self.client.linked(page, link)

    def _page_for_npm(self, name: str, packument: Packument) -> bytes:
        encode = msgspec.json.encode
        versions = {each: msgspec.Raw(encode(self._rewritten(name, each, it))) for each, it in packument.releases()}
        return encode({"name": name, "dist-tags": packument.tags, "versions": versions})

    def _rewritten(self, name: str, version: str, release: Release) -> dict[str, Any]:
        """A Release has no `_hasShrinkwrap`, so npm follows no shrinkwrap, whose addresses would pass the mirror by."""
        data: dict[str, Any] = msgspec.to_builtins(release)
        hashes = {key: value for key, value in object_of(release.dist).items() if key in ("integrity", "shasum")}
        data |= {"name": name, "version": version, "dist": hashes | {"tarball": URL + tarball_path(name, version)}}
        listed = release.bundle_dependencies or release.bundled_dependencies
        bundled = npm_packages.bundled_names(listed, release.dependencies)
        for field in npm_packages.DEPENDENCY_FIELDS:
            for dependency, spec in object_of(data.get(field)).items():
                if not npm_packages.is_from_registry(spec) and dependency not in bundled:
                    data[field][dependency] = self._stand_in(f"{name} {version}", dependency)
        return data

    def _stand_in(self, dependent: str, dependency: str) -> str:
        """An alias in place of git, a URL or a file. npm asks for it only if the tree needs it, and is then refused."""
        alias = "not-in-a-registry-" + hashlib.sha256(ascii([dependent, dependency]).encode()).hexdigest()[:16]
        self._stand_ins[alias] = dependent, dependency
        if len(self._stand_ins) > MAX_STAND_INS:
            raise npm_packages.foreign_dependency(dependent, dependency)
        return f"npm:{alias}@0.0.0-{alias}"


def _lists(release: Release, hashes: tuple[str, ...]) -> bool:
    dist = object_of(release.dist)
    return hashes[0] in str(dist.get("integrity")) or _decoded(hashes[0].partition("-")[2]).hex() == dist.get("shasum")


def _decoded(digest: str) -> bytes:
    try:
        return base64.b64decode(digest + "==")
    except ValueError:
        return b""
