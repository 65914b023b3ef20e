"""Serves uv the index's wheels. Source archives are listed, so that uv can name a package that has nothing else."""

from __future__ import annotations

import asyncio
from typing import Any

from aiohttp import web
from packaging.utils import InvalidName, canonicalize_name

from formats.hosted.registries.pypi_projects import ProjectFile, read_project
from runner.builds.mirror import Mirror
from runner.builds.registry_client import RegistryClient

_JSON = "application/vnd.pypi.simple.v1+json"


class PypiMirror(Mirror):
    def __init__(self, client: RegistryClient, max_packages: int) -> None:
        super().__init__(client, max_packages)
        # Each project's files, by its name in the normal form.
        self.projects: dict[str, list[ProjectFile]] = {}
        self._page_urls: dict[str, str] = {}

    async def project(self, name: str) -> list[ProjectFile] | None:
        if name not in self.projects:
            if not (found := await self.page(name, f"{name}/", f"{_JSON}, text/html;q=0.1")):
                return None
            # A large page takes long enough to hold up other servers' calls.
            files = await asyncio.to_thread(read_project, name, found[1])
            self._page_urls[name], self.projects[name] = found[0], files
        return self.projects[name]

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        given, _, filename = request.path[1:].partition("/")
        try:
            name = canonicalize_name(given, validate=True)
        except InvalidName:
            return web.Response(status=404)
        if (files := await self.project(name)) is None:
            return web.Response(status=404)
        if not filename:
            page = {"meta": {"api-version": "1.0"}, "name": name, "files": list(map(_listed, files))}
            return web.json_response(page, content_type=_JSON)
        wheel_name = filename.removesuffix(".metadata")
        if not (wheel := next((each for each in files if each.filename == wheel_name and each.is_wheel), None)):
            return web.Response(status=404)
        # Without Accept-Ranges in this answer, uv reads the metadata from the wheel as it streams.
        if request.method == "HEAD":
            return web.Response()
        path, mark, query = self.client.linked(self._page_urls[name], wheel.link).partition("?")
        url = path + filename.removeprefix(wheel_name) + mark + query
        return await self.pass_on(request, [url], f"{name} {wheel.version}")


def _listed(file: ProjectFile) -> dict[str, Any]:
    return {
        "filename": file.filename,
        "url": file.filename,
        "hashes": {"sha256": file.sha256} if file.sha256 else {},
        "requires-python": file.requires_python or None,
        "yanked": file.is_yanked,
        "core-metadata": file.has_metadata and file.is_wheel,
    }
