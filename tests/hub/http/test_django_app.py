"""How pages and the API share their threads and memory. Django's views are replaced by the test's own."""

import asyncio
import threading

import pytest
from django.http import HttpResponse, StreamingHttpResponse

from core import network_waits
from hub.http import django_app
from hub.http.django_app import MAX_AT_ONCE, DjangoApp
from tests.support.loopback import eventually

pytestmark = pytest.mark.usefixtures("hub")
MORE = {"type": "http.request", "more_body": True}
END, LEAVE = {"type": "http.request"}, {"type": "http.disconnect"}


class Site:
    """/holds waits with its turn, /outside/<party> waits for that party, and /endless streams for ever."""

    def __init__(self):
        self.app, self.begun, self.may_end = DjangoApp(), [], threading.Event()
        self.app._django._middleware_chain = self._view

    def _view(self, request):
        if request.path.startswith("/outside/"):
            try:
                with network_waits.waiting_for(request.path), network_waits.waiting_for("nested"):
                    self.begun.append(request)
                    self.may_end.wait(60)
            except network_waits.TooManyWaiting:
                return HttpResponse(status=503)
            return HttpResponse()
        self.begun.append(request)
        if request.path == "/holds":
            self.may_end.wait(60)
        if request.path == "/endless":
            return StreamingHttpResponse(iter(lambda: b"row", None))
        return HttpResponse(request.body)

    def ask(self, path, *messages, headers=(), query=b"", address="10.0.0.1", reads=True):
        """A task whose result is the status. Its `incoming` takes further messages."""
        incoming, sent = asyncio.Queue(), []
        for message in messages or [END]:
            incoming.put_nowait(message)

        async def send(message):
            sent.append(message)
            if not reads:
                await asyncio.Event().wait()

        async def serve():
            scope = {"type": "http", "http_version": "1.1", "method": "POST", "path": path, "query_string": query}
            await self.app(scope | {"headers": list(headers), "client": (address, 1)}, incoming.get, send)
            return sent[0]["status"] if sent else None

        task = asyncio.create_task(asyncio.wait_for(serve(), 60))
        self.incoming = incoming
        return task

    async def has_begun(self, count):
        await asyncio.to_thread(eventually, lambda: len(self.begun) >= count)


@pytest.fixture
def site():
    yield (made := Site())
    made.may_end.set()


def test_requests_past_the_limit_wait_and_one_whose_caller_left_is_never_run(site):
    async def crowd():
        staying = [site.ask("/holds") for _ in range(MAX_AT_ONCE + 1)]
        leaving = site.ask("/leaves", END, LEAVE)
        await site.has_begun(MAX_AT_ONCE)
        assert len(site.begun) == MAX_AT_ONCE
        site.may_end.set()
        assert await asyncio.gather(*staying, leaving) == [200] * len(staying) + [None]

    asyncio.run(crowd())
    assert {request.path for request in site.begun} == {"/holds"}


def test_slow_uploads_and_clients_that_never_read_hold_no_thread(site):
    async def crowd():
        many = MAX_AT_ONCE + network_waits.MAX_WAITING + 1
        held = [site.ask("/", MORE) for _ in range(many)] + [site.ask("/", reads=False) for _ in range(many)]
        await site.has_begun(many)
        assert await site.ask("/") == 200
        assert not any(task.done() for task in held)

    asyncio.run(crowd())


def test_parties_that_hang_get_a_share_each_and_leave_room_for_others(site):
    async def crowd():
        share, waiting = network_waits.MAX_WAITING_FOR_ONE_PARTY, []
        for party, room in enumerate([share, share, *[network_waits.MAX_WAITING_FOR_ONE_PARTY_WHEN_BUSY] * 5]):
            waiting += [site.ask(f"/outside/{party}") for _ in range(room)]
            await site.has_begun(len(waiting))
            assert await site.ask(f"/outside/{party}") == 503
        assert await site.ask("/") == 200
        site.may_end.set()
        assert set(await asyncio.gather(*waiting)) == {200}
        assert await site.ask("/outside/0") == 200

    asyncio.run(crowd())
    assert site.app._turns._value == MAX_AT_ONCE


def test_large_bodies_share_a_budget_that_small_ones_and_other_addresses_do_not_feel(site, monkeypatch):
    large = MORE | {"body": b"x" * 100_000}
    monkeypatch.setattr(django_app, "MAX_BODY_BYTES_OF_ONE_ADDRESS", 150_000)
    monkeypatch.setattr(django_app, "MAX_BODY_BYTES_IN_ALL", 250_000)

    async def crowd():
        first, rest_of_first = site.ask("/", large), site.incoming
        assert await site.ask("/", large, END) == 503
        assert await site.ask("/", large, END, address="10.0.0.2") == 200
        site.ask("/", large, address="10.0.0.2")
        assert await site.ask("/", large, END, address="10.0.0.3") == 503
        assert await site.ask("/", END | {"body": b"small"}) == 200
        rest_of_first.put_nowait(LEAVE)
        await first
        assert await site.ask("/", large, END) == 200

    asyncio.run(crowd())


def test_a_body_in_chunks_arrives_whole_and_a_header_with_an_underscore_poses_as_no_other(site):
    async def ask():
        headers = [(b"x-forwarded-for", b"10.0.0.1"), (b"x_forwarded_for", b"10.6.6.6")]
        await site.ask("/", MORE | {"body": b"one "}, END | {"body": b"two"}, headers=headers)

    asyncio.run(ask())
    assert (site.begun[0].body, site.begun[0].headers["X-Forwarded-For"]) == (b"one two", "10.0.0.1")


@pytest.mark.parametrize("charset", [b"charset=rot13", b"charset*=unknown''%ff"])
def test_a_charset_that_django_fails_on_is_refused_and_gives_its_turn_back(site, charset):
    async def ask():
        return await site.ask("/", headers=[(b"content-type", b"text/plain; " + charset)], query=b"a=b")

    assert asyncio.run(ask()) == 400
    assert site.app._turns._value == MAX_AT_ONCE


def test_a_streamed_reply_stops_when_its_client_leaves(site):
    async def ask():
        asking = site.ask("/endless")
        await site.has_begun(1)
        site.incoming.put_nowait(LEAVE)
        assert await asking == 200

    asyncio.run(ask())
