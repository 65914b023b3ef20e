"""Lists a zip, having checked that each entry is no larger than it says."""

from __future__ import annotations

import copy
import io
import stat
import struct
import zipfile
import zlib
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

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800


def zip_entries(content: bytes) -> list[Entry]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = archive.infolist()
        if len(members) > MAX_ENTRIES:
            raise Refusal(TOO_MANY_ENTRIES, code="too_large")
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise Refusal(UNPACKS_TOO_LARGE, code="too_large")
        # Only entries that share their bytes can add up to more, and each would be inflated anew.
        if sum(member.compress_size for member in members) > len(content):
            raise Refusal(DAMAGED)
        for member in members:
            _check(archive, member)
    except (zipfile.BadZipFile, zlib.error, struct.error, ValueError, EOFError, NotImplementedError, OverflowError):
        raise Refusal(DAMAGED) from None
    return [Entry(_name(each), _kind(each), each.file_size, partial(_read, archive, each)) for each in members]


def _check(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> None:
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise Refusal("The archive is protected by a password: make it again without one.")
    # zipfile unpacks bzip2 and LZMA with no bound on the result.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Refusal("The archive is not compressed with Deflate throughout: make a standard zip.")
    # zipfile stops at the stated size, so let it find one byte more.
    longer = copy.copy(member)
    longer.file_size += 1
    with archive.open(longer) as file:
        if sum(map(len, iter(partial(file.read, 64 * 1024), b""))) != member.file_size:
            raise Refusal(DAMAGED)


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size)


def _name(member: zipfile.ZipInfo) -> str:
    if member.flag_bits & _UTF8_FLAG:
        return member.orig_filename
    # The zip of Linux and macOS writes UTF-8 without saying so.
    return member.orig_filename.encode("cp437").decode(errors="surrogateescape")


def _kind(member: zipfile.ZipInfo) -> Kind:
    if stat.S_ISLNK(member.external_attr >> 16):
        return "link"
    return "folder" if member.orig_filename.endswith(("/", "\\")) else "file"
