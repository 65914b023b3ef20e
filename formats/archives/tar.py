"""Lists a tar, gzipped or not, in bounded time and memory.

`tarfile` decodes each header, but the walk is ours, because its own parses extended headers and sparse maps of any
size before a caller can refuse them. Even in stream mode, behind a cap on the bytes inflated, it takes over 800 MB for
a sparse map that packs to 29 KB (Python 3.11.7 and 3.13.0), and over 6 s for a pax header of 235 packed bytes (3.11.7).
"""

from __future__ import annotations

import tarfile
import zlib
from collections.abc import Iterator
from functools import partial

from formats.archives.entries import (
    DAMAGED,
    MAX_ENTRIES,
    MAX_UNPACKED_BYTES,
    TOO_MANY_ENTRIES,
    UNPACKS_TOO_LARGE,
    Entry,
    Kind,
)
from formats.refusal import Refusal

GZIP_MAGIC = b"\x1f\x8b"
MAX_EXTENDED_BYTES = 2 * 1024 * 1024

_BLOCK = tarfile.BLOCKSIZE
_PIECE = 16 * 1024
# An entry may follow a long name and a long link target.
_MAX_HEADERS = 3 * MAX_ENTRIES + 1
_MAX_TAR_BYTES = MAX_UNPACKED_BYTES + MAX_EXTENDED_BYTES + 2 * _BLOCK * _MAX_HEADERS
_PAX = (tarfile.XHDTYPE, tarfile.SOLARIS_XHDTYPE)
_EXTENDED = (*_PAX, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)


def is_plain_tar(content: bytes) -> bool:
    return content[257:262] == b"ustar"


def tar_entries(content: bytes) -> list[Entry]:
    try:
        return list(_walk(content))
    except (zlib.error, tarfile.HeaderError, ValueError, EOFError):
        raise Refusal(DAMAGED) from None


def _walk(content: bytes) -> Iterator[Entry]:
    tar = _Stream(content)
    extended: dict[bytes, bytes] = {}
    entries = headers = unpacked = extended_bytes = 0
    while (block := tar.read(_BLOCK)).strip(b"\0"):
        try:
            header = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
        except tarfile.HeaderError:
            if not headers:
                raise Refusal("The file is gzipped, but what it holds is not a tar archive.") from None
            raise
        headers += 1
        entries += header.type not in _EXTENDED
        if entries > MAX_ENTRIES or headers > _MAX_HEADERS:
            raise Refusal(TOO_MANY_ENTRIES, code="too_large")
        if header.type in _EXTENDED:
            extended_bytes += header.size
            if extended_bytes > MAX_EXTENDED_BYTES:
                raise Refusal("The archive's long names and extended headers take more than 2 MiB.", code="too_large")
            extended |= _extended_fields(header.type, tar.read(header.size))
            tar.skip(-header.size % _BLOCK)
            continue
        if header.type == tarfile.GNUTYPE_SPARSE or any(key.startswith(b"GNU.sparse.") for key in extended):
            raise Refusal("The archive holds a sparse file, which can unpack to any size: make it without that file.")
        kind = _kind(header)
        size = int(extended.get(b"size", header.size)) if kind in ("file", "other") else 0
        unpacked += size
        if unpacked > MAX_UNPACKED_BYTES:
            raise Refusal(UNPACKS_TOO_LARGE, code="too_large")
        name = extended.get(b"path", b"").decode(errors="surrogateescape") or header.name
        yield Entry(name, kind, size, partial(_read_at, content, tar.position, size))
        tar.skip(size)
        tar.skip(-size % _BLOCK)
        extended = {}
    tar.finish()


def _kind(header: tarfile.TarInfo) -> Kind:
    if header.issym() or header.islnk():
        return "link"
    return "folder" if header.isdir() else "file" if header.isreg() else "other"


def _extended_fields(header_type: bytes, body: bytes) -> dict[bytes, bytes]:
    if header_type == tarfile.GNUTYPE_LONGNAME:
        return {b"path": body.partition(b"\0")[0]}
    fields, start = {}, 0
    # Each record is "<length> <key>=<value>\n".
    while header_type in _PAX and start < len(body) and body[start]:
        space = body.index(b" ", start, start + 10)
        end = start + int(body[start:space])
        if not space < end <= len(body):
            raise ValueError
        key, _, value = body[space + 1 : end - 1].partition(b"=")
        fields[key] = value
        start = end
    return fields


def _read_at(content: bytes, position: int, size: int) -> bytes:
    tar = _Stream(content)
    tar.skip(position)
    return tar.read(size)


class _Stream:
    """The tar's bytes, forwards only, holding one piece at a time."""

    def __init__(self, content: bytes) -> None:
        self._pieces = _inflated(content) if content.startswith(GZIP_MAGIC) else iter([content])
        self._piece = memoryview(b"")
        self.position = 0

    def read(self, size: int) -> bytes:
        """Returns fewer bytes at the very end, without an error, since not every tar has an end marker."""
        return b"".join(self._take(size))

    def skip(self, size: int) -> None:
        if sum(map(len, self._take(size))) < size:
            raise EOFError

    def finish(self) -> None:
        """Reads to the end, so that the gzip's checksum is verified."""
        for _ in self._pieces:
            pass

    def _take(self, size: int) -> Iterator[memoryview]:
        if size < 0:
            raise ValueError
        while size:
            self._piece = self._piece or memoryview(next(self._pieces, b""))
            if not self._piece:
                return
            taken, self._piece = self._piece[:size], self._piece[size:]
            size -= len(taken)
            self.position += len(taken)
            yield taken


def _inflated(content: bytes) -> Iterator[bytes]:
    """Inflates a gzip in pieces. The `gzip` module would read a long file name, or padding, a byte at a time."""
    start = total = 0
    for _ in range(MAX_ENTRIES):
        member = zlib.decompressobj(wbits=31)
        while not member.eof:
            packed = content[start : start + _PIECE]
            piece = member.decompress(packed, _PIECE)
            if not (packed or piece):
                raise EOFError
            start += len(packed) - len(member.unused_data if member.eof else member.unconsumed_tail)
            total += len(piece)
            if total > _MAX_TAR_BYTES:
                raise Refusal(UNPACKS_TOO_LARGE, code="too_large")
            if piece:
                yield piece
        if not content.startswith(GZIP_MAGIC, start):
            return
    raise Refusal(TOO_MANY_ENTRIES, code="too_large")
