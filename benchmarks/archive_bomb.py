"""Measures what `hubctl check` spends on refusing archives of at most 4 MiB that are made to be costly.

Run it with `.venv/bin/python benchmarks/archive_bomb.py`. Times and memory are those of the whole process, Python's
start included. It exits 1 if an archive is accepted, or costs 2 s or 100 MB.
"""

from __future__ import annotations

import gzip
import io
import multiprocessing
import os
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
import zlib
from pathlib import Path

MIB = 1024 * 1024
MAX_SECONDS, MAX_MEGABYTES = 2, 100
# Deflate's best is about 1,030 to 1.
ZEROS_MIB = 3900


def deflated(head: bytes, piece: bytes, times: int) -> bytes:
    """After a full flush the same input packs to the same bytes, so gigabytes take one piece's time to make."""
    packer = zlib.compressobj(9, wbits=-15)
    start, repeated = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (head, piece))
    return start + repeated * min(times, (4 * MIB - 4096 - len(start)) // len(repeated)) + packer.flush()


def tgz(head: bytes, piece: bytes = bytes(MIB)) -> bytes:
    return gzip.compress(b"")[:10] + deflated(head, piece, ZEROS_MIB) + bytes(8)


def tar_header(size: int, kind: bytes = tarfile.REGTYPE) -> bytes:
    header = tarfile.TarInfo("package/big")
    header.size, header.type = size, kind
    return header.tobuf(tarfile.GNU_FORMAT)


def zip_of(
    packed: bytes, stated_size: int, method: int = zipfile.ZIP_DEFLATED, entries: int = 1, extra: bytes = b""
) -> bytes:
    """Every entry points at the same bytes."""
    fields = struct.pack("<5H3I2H", 20, 0, method, 0, 33, 0, len(packed), stated_size, 1, len(extra))
    body = b"PK\3\4" + fields + b"a" + extra + packed
    directory = (b"PK\1\2\x14\0" + fields + bytes(14) + b"a" + extra) * entries
    count = min(entries, 0xFFFF)
    return body + directory + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, count, count, len(directory), len(body), 0)


def packed_with(method: int) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("a", bytes(128 * MIB))
    return file.getvalue()[31 : 31 + archive.infolist()[0].compress_size]


def write_archives(folder: Path) -> None:
    size, zeros = ZEROS_MIB * MIB, deflated(b"", bytes(MIB), ZEROS_MIB)
    tiny_records = tar_header(500_000, tarfile.XHDTYPE) + (b"5 a=\n" * 100_000).ljust(500_224, b"\0")
    archives = {
        "tar, one huge file": tgz(tar_header(size)),
        "tar, many 1 MiB files": tgz(b"", tar_header(MIB) + bytes(MIB)),
        "tar, millions of entries": tgz(b"", tar_header(0) * 2048),
        "tar, huge pax header": tgz(tar_header(size, tarfile.XHDTYPE)),
        "tar, endless pax headers": tgz(b"", tar_header(0, tarfile.XHDTYPE) * 2048),
        "tar, endless pax records": tgz(b"", tiny_records),
        "tar, huge long name": tgz(tar_header(size, tarfile.GNUTYPE_LONGNAME), b"a" * MIB),
        "tar, sparse file": tgz(tar_header(0, tarfile.GNUTYPE_SPARSE)),
        "tar, zeros after its end": tgz(tar_header(0)),
        "tar, endless gzip members": gzip.compress(b"") * (4 * MIB // 20),
        "zip, one huge file": zip_of(zeros, size),
        "zip, lying size": zip_of(zeros, 32 * MIB),
        "zip, overlapping entries": zip_of(deflated(b"", bytes(MIB), 3000), 1, entries=10_000),
        "zip, 89,000 entries": zip_of(deflated(b"", bytes(MIB), 1), MIB, entries=89_000),
        "zip, a million extra fields": zip_of(b"", MIB, entries=62, extra=b"\x99\x99\0\0" * 16_380),
        "zip, bzip2 with lying size": zip_of(packed_with(zipfile.ZIP_BZIP2), 1, zipfile.ZIP_BZIP2),
        "zip, LZMA with lying size": zip_of(packed_with(zipfile.ZIP_LZMA), 1, zipfile.ZIP_LZMA),
    }
    for name, content in archives.items():
        assert len(content) <= 4 * MIB, name
        (folder / name).write_bytes(content)


def measure(archive: Path) -> bool:
    command = [sys.executable, "-c", "from hubctl.main import main; main()", "check", str(archive)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as check:  # noqa: S603
        assert check.stdout
        answer = check.stdout.read()
        _, status, usage = os.wait4(check.pid, 0)
    seconds = time.perf_counter() - start
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(
        f"{archive.name:28}{archive.stat().st_size / MIB:4.1f} MiB {seconds:5.2f} s {megabytes:4.0f} MB  {answer}",
        end="",
    )
    refused = os.waitstatus_to_exitcode(status) == 1 and answer.startswith("The archive")
    return refused and seconds < MAX_SECONDS and megabytes < MAX_MEGABYTES


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, because a child's peak memory starts from its parent's.
        writer = multiprocessing.Process(target=write_archives, args=[Path(folder)])
        writer.start()
        writer.join()
        passed = [measure(archive) for archive in sorted(Path(folder).iterdir())]
    sys.exit(0 if writer.exitcode == 0 and all(passed) else 1)


if __name__ == "__main__":
    main()
