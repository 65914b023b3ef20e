"""The runner's log: one JSON object a line, as the Hub's is."""

from __future__ import annotations

import json
import logging
import traceback
from datetime import UTC, datetime

from aiohttp.http import HttpProcessingError


class _JsonLines(logging.Formatter):
    """Keeps only what the code itself says. An exception's message or a library's may quote a secret or a server."""

    def format(self, record: logging.LogRecord) -> str:
        is_own = record.name.partition(".")[0] == "runner"
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage() if is_own else f"A problem was reported in {record.name}.",
        }
        if record.exc_info and (error := record.exc_info[1]):
            reason = f": {error.strerror}" if isinstance(error, OSError) and error.strerror else ""
            line["exception"] = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__ + reason
        return json.dumps(line)


def log_to_stderr(level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    # A stranger's malformed request is not the runner's error.
    handler.addFilter(lambda record: not (record.exc_info and _is_bad_http(record.exc_info[1])))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("runner").setLevel(level)
    logging.captureWarnings(True)


def _is_bad_http(error: BaseException | None) -> bool:
    return isinstance(error, HttpProcessingError)
