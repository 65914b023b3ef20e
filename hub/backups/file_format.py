"""A backup's file: gzip over JSON lines. A header, batches of rows, and a last line that counts them."""

from __future__ import annotations

import base64
import gzip
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from formats.refusal import Refusal

_MAX_HEADER_BYTES = 1024 * 1024


class Header(BaseModel):
    format: Literal["hub-backup-1"]
    made_at: datetime
    migrations: list[tuple[str, str]]
    # The keys' ids, never the keys.
    vault_keys: list[str]
    # For each table, the highest id ever given. The log and the call records go on naming ids of deleted rows.
    last_ids: dict[str, int]


class Batch(NamedTuple):
    table: str
    columns: list[str]
    rows: list[Any]


def write(path: Path, header: Header, batches: Iterable[Batch]) -> int:
    """The file appears whole or not at all. Returns the number of rows."""
    rows = 0
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        unfinished = Path(folder, path.name)
        unfinished.touch(0o600)
        with unfinished.open("wb") as raw:
            with gzip.open(raw, "wt", compresslevel=3, encoding="utf-8") as lines:
                lines.write(header.model_dump_json() + "\n")
                for batch in batches:
                    lines.write(json.dumps(batch._asdict(), default=_as_text, separators=(",", ":")) + "\n")
                    rows += len(batch.rows)
                lines.write(json.dumps({"all_rows": rows}) + "\n")
            raw.flush()
            os.fsync(raw.fileno())
        unfinished.replace(path)
    return rows


def read_header(path: Path) -> Header:
    try:
        with gzip.open(path) as lines:
            return Header.model_validate_json(lines.readline(_MAX_HEADER_BYTES))
    except (gzip.BadGzipFile, ValidationError):
        raise Refusal(f"{path} is not a file that `hubctl manage backup` wrote, or it has been unpacked.") from None
    except (EOFError, zlib.error):
        raise _damaged(path) from None


def read_batches(path: Path) -> Iterator[Batch]:
    """Yields the rows. Damage may be found, and raised, only at the end of the file."""
    rows = 0
    try:
        with gzip.open(path) as lines:
            lines.readline()
            while "all_rows" not in (line := json.loads(lines.readline())):
                yield (batch := Batch(**line))
                rows += len(batch.rows)
            # Reading past the last line is what checks gzip's checksum.
            if line["all_rows"] != rows or lines.read(1):
                raise _damaged(path)
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, TypeError):
        raise _damaged(path) from None


def _as_text(value: object) -> str:
    """Writes a value in the form that Django's fields read back. Django's own JSON encoder would drop microseconds."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _damaged(path: Path) -> Refusal:
    return Refusal(f"{path} is damaged or cut short: use another copy.")
