"""Pages and the API are served by a few threads, and the rest wait."""

import asyncio
import threading

from django.http import HttpResponse

from hub.django_app import MAX_AT_ONCE, _Handler
from tests.support.loopback import eventually


def test_requests_past_the_limit_wait_and_one_whose_caller_left_is_never_run(hub):
    handler, begun, may_end, answered = _Handler(), [], threading.Event(), []

    def view(request):
        begun.append(request.path)
        may_end.wait(60)
        return HttpResponse()

    async def request(path, *then):
        messages = asyncio.Queue()
        for kind in ["http.request", *then]:
            messages.put_nowait({"type": kind})

        async def send(message):
            if message["type"] == "http.response.start":
                answered.append(path)

        await handler({"type": "http", "method": "GET", "path": path, "headers": []}, messages.get, send)

    async def crowd():
        staying = asyncio.gather(*(request("/stays") for _ in range(MAX_AT_ONCE + 1)))
        await asyncio.to_thread(eventually, lambda: len(begun) >= MAX_AT_ONCE)
        await request("/leaves", "http.disconnect")
        at_once = len(begun)
        may_end.set()
        await staying
        return at_once

    handler.get_response = view

    assert asyncio.run(crowd()) == MAX_AT_ONCE
    assert begun == answered == ["/stays"] * (MAX_AT_ONCE + 1)
