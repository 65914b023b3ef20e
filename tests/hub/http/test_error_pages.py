"""What a page or the API says when an exception reaches the top."""

import errno

import pytest
from django.db import OperationalError
from django.test import RequestFactory

from hub.http.error_pages import server_error


@pytest.mark.parametrize("path", ["/api/v1/me/", "/mcp/"])
def test_running_out_of_files_is_not_blamed_on_the_database(path):
    try:
        raise OperationalError("connection failed") from OSError(errno.EMFILE, "Too many open files")
    except OperationalError:
        reply = server_error(RequestFactory().get(path))

    assert reply.status_code == 503 and b"run out of open files" in reply.content and b"database" not in reply.content
