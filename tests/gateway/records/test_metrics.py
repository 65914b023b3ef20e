"""The counters that the metrics page reads."""

import asyncio

from django.db import OperationalError

from gateway.records import writer
from gateway.records.metrics import LATENCY_BOUNDS_SECONDS
from gateway.records.writer import Record, RecordWriter


def record(method, outcome, seconds):
    return Record(0, None, None, "linear", method, "", outcome, seconds)


def test_each_call_is_counted_once_however_often_its_write_fails(monkeypatch):
    def database_is_away(*_):
        raise OperationalError

    monkeypatch.setattr(writer, "_write", database_is_away)
    monkeypatch.setattr(writer, "MAX_WAITING", 3)
    kept = RecordWriter()

    for arrived in [
        [record("ping", "ok", 0.005), record("GET", "ok", 9000)],
        [record("tools/call", "tool_denied", 0.006), record("tools/call", "ok", 400)],
        [],
    ]:
        kept.waiting += arrived
        asyncio.run(kept.write(set()))

    by_bound = dict(zip(LATENCY_BOUNDS_SECONDS, kept.metrics.calls_by_latency, strict=True))
    assert kept.metrics.calls_by_outcome == {"ok": 3, "tool_denied": 1}
    assert {bound: calls for bound, calls in by_bound.items() if calls} == {0.005: 1, 0.01: 1, float("inf"): 1}
    assert (round(kept.metrics.latency_sum_seconds, 3), kept.metrics.records_dropped) == (400.011, 1)
