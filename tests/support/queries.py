"""The SQL that this process runs."""

from django.db import connection, reset_queries
from django.test.utils import CaptureQueriesContext


def captured_queries():
    """Django's log holds 9,000 queries. Once it is full a capture finds none, and any check of them would pass."""
    reset_queries()
    return CaptureQueriesContext(connection)
