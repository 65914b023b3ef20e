"""/healthz, /readyz and /metrics. They skip Django, so they answer however busy it is, and to any Host."""

from __future__ import annotations

import asyncio
import hmac
import os
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from core import open_files
from core.tokens import bearer_digest, digest
from gateway.app import Gateway
from gateway.threads import Threads
from hub.monitoring import metrics

# With several processes on one port, a scrape reaches any one of them. So each leaves its metrics in this folder.
SHARED_FOLDER_VARIABLE = "HUB_SHARED_METRICS"
_SHARE_EVERY_SECONDS = 1
_GONE_AFTER_SECONDS = 15
_DATABASE_SECONDS = 3


class Monitoring:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._shared = Path(folder) if (folder := os.environ.get(SHARED_FOLDER_VARIABLE)) else None
        self._database_thread = Threads("metrics", 1)
        metrics.of_this_process.register(metrics.GatewayCollector(gateway))
        self.routes = [Route("/healthz", self._health), Route("/readyz", self._ready), Route("/metrics", self._metrics)]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        sharing = asyncio.create_task(self._share_metrics())
        try:
            yield
        finally:
            sharing.cancel()

    async def _health(self, _: Request) -> Response:
        return PlainTextResponse("ok")

    async def _ready(self, _: Request) -> Response:
        """Asks only about the database. Without Redis jobs wait, but every call and page is served."""
        if self._gateway.cache.is_trusted:
            return PlainTextResponse("ready")
        problem = open_files.OUT_OF_FILES if open_files.caused(None) else "This node can't reach its database."
        return PlainTextResponse(problem, 503)

    async def _metrics(self, request: Request) -> Response:
        if not settings.HUB_METRICS_TOKEN:
            return PlainTextResponse("Metrics are off until HUB_METRICS_TOKEN is set.", 404)
        sent = bearer_digest(request.headers.get("Authorization", ""))
        if not hmac.compare_digest(sent, digest(settings.HUB_METRICS_TOKEN)):
            return PlainTextResponse("Send HUB_METRICS_TOKEN as a bearer token.", 401, {"WWW-Authenticate": "Bearer"})
        if self._shared:
            families = await asyncio.to_thread(_read_shared_files, self._shared)
        else:
            families = list(metrics.of_this_process.collect())
        with suppress(TimeoutError):
            families += await asyncio.wait_for(self._database_thread.run(metrics.of_the_whole_hub), _DATABASE_SECONDS)
        return Response(generate_latest(_Collected(families)), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _share_metrics(self) -> None:
        while self._shared and settings.HUB_METRICS_TOKEN:
            await asyncio.to_thread(_write_shared_file, self._shared, generate_latest(metrics.of_this_process))
            await asyncio.sleep(_SHARE_EVERY_SECONDS)


@dataclass
class _Collected(Collector):
    families: Iterable[Metric]

    def collect(self) -> Iterator[Metric]:
        return iter(self.families)


def _write_shared_file(folder: Path, text: bytes) -> None:
    # On a full disk the series end, which a monitor notices.
    with suppress(OSError):
        (unfinished := folder / str(os.getpid())).write_bytes(text)
        unfinished.replace(unfinished.with_suffix(".prom"))


def _read_shared_files(folder: Path) -> list[Metric]:
    merged: dict[str, Metric] = {}
    for file in folder.glob("*.prom"):
        if abs(time.time() - file.stat().st_mtime) < _GONE_AFTER_SECONDS:
            for family in text_string_to_metric_families(file.read_text()):
                into = merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                into.samples += [each._replace(labels=each.labels | {"process": file.stem}) for each in family.samples]
    return list(merged.values())
