import gzip
import random
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.archives.reader import read_archive
from formats.manifests.reader import read_package
from formats.refusal import Refusal
from formats.text import is_one_line
from tests.formats.samples import package_files, problems, seeded, tgz, zipped
from tests.support.git_host import GitRepo
from tests.support.program import needs_program

MIB = 1024 * 1024
FILES = package_files()
PACKAGE = read_package(*FILES.values())
DAMAGED = ["The archive is damaged or cut short: make it again."]
either_format = pytest.mark.parametrize("pack", [tgz, zipped])


def tar_header(size, kind=tarfile.REGTYPE):
    header = tarfile.TarInfo("big")
    header.size, header.type = size, kind
    return header.tobuf(tarfile.GNU_FORMAT)


@either_format
@pytest.mark.parametrize("folder", ["", "./", "package/", "./linear-mcp-1.2.0/", "windows\\", "é" * 120 + "/"])
def test_the_files_are_found_at_the_root_or_in_the_one_folder(pack, folder):
    assert read_archive(pack(package_files(folder) | {f"{folder}node_modules/a/package.json": b"{}"})) == PACKAGE


@either_format
def test_what_macos_and_windows_leave_beside_the_folder_is_ignored(pack):
    litter = ["__MACOSX/p/._kndl.json", "__MACOSX/._p", "._p", ".DS_Store", "p/._kndl.json", "Thumbs.db"]

    assert read_archive(pack(dict.fromkeys(litter, b"\0\5") | package_files("p/"))) == PACKAGE


@pytest.mark.parametrize("kind", ["tar.gz", "zip", "tar"])
@pytest.mark.parametrize("prefix", ["", "linear-mcp-main/"])
def test_git_archive_reads(tmp_path, kind, prefix):
    repo = GitRepo(tmp_path / "repo", "")
    repo.commit(FILES)

    assert read_archive(repo.git("archive", f"--format={kind}", f"--prefix={prefix}", "main")) == PACKAGE


@pytest.mark.parametrize(
    "command",
    [
        "tar czf made p",
        "tar czf made -C p .",
        "tar czf made --format=pax p",
        "zip -qr - p > made",
        "zip -qr - p | cat > made",
        "zip -qr -fz made.zip p && mv made.zip made",
        "npm pack ./p --offline --no-update-notifier --cache cache && mv *.tgz made",
    ],
)
def test_what_real_tools_make_reads_with_its_icon(tmp_path, command):
    needs_program(command.split()[0])
    icon = f"{'long' * 30}/café.png"
    for name, content in (package_files(icon=icon) | {icon: b"picture"}).items():
        (tmp_path / "p" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "p" / name).write_bytes(content)
    subprocess.run(command, shell=True, cwd=tmp_path, check=True, capture_output=True)

    package = read_archive((tmp_path / "made").read_bytes())

    assert (package.name, package.icon_file) == (PACKAGE.name, b"picture")


def test_a_gzip_in_several_members_with_padding_reads():
    tar = tgz(FILES, mode="w")

    assert read_archive(gzip.compress(tar[:700]) + gzip.compress(tar[700:]) + bytes(5000)) == PACKAGE


@either_format
@pytest.mark.parametrize(
    "name", ["../x", "a/../b", "/etc/x", "C:\\x", "a\\..\\..\\x", "__MACOSX/../x", "a" * 200 + "/.."]
)
def test_an_entry_outside_the_archive_refuses_it(pack, name):
    [problem] = problems(read_archive, pack(FILES | {name: b""}))

    assert problem.startswith("The archive has an entry outside it")


@either_format
def test_dots_in_a_name_and_other_links_are_harmless(pack):
    assert read_archive(pack(FILES | {"a..b/..c": b"", "link": "../elsewhere"})) == PACKAGE


@either_format
def test_either_file_twice_or_as_a_link_refuses_it(pack):
    assert problems(read_archive, pack([("package.json", "other"), ("kndl.json", b"{}"), ("./kndl.json", b"{}")])) == [
        "package.json: The file is a link: put the file itself in the archive.",
        "kndl.json: The file is in the archive more than once.",
    ]


def test_a_hard_link_is_a_link():
    link = tarfile.TarInfo("kndl.json")
    link.type, link.linkname = tarfile.LNKTYPE, "package.json"

    [problem] = problems(read_archive, link.tobuf() + tgz({"package.json": FILES["package.json"]}, mode="w"))

    assert problem.startswith("kndl.json: The file is a link")


@either_format
def test_a_missing_file_is_listed_with_the_other_files_problems(pack):
    assert problems(read_archive, pack({"p/package.json": b'{"name": "a"}', "p/deeper/kndl.json": b"{}"})) == [
        "package.json: version is missing.",
        "kndl.json: The file is missing from the archive's p/.",
    ]


@either_format
def test_two_top_level_folders_are_refused(pack):
    assert "2 top-level folders" in problems(read_archive, pack(package_files("a/") | {"b/x": b""}))[0]


def test_an_archive_may_be_4_mib_and_no_more():
    assert read_archive(tgz(FILES).ljust(4 * MIB, b"\0")) == PACKAGE
    assert problems(read_archive, tgz(FILES).ljust(4 * MIB + 1, b"\0")) == ["The archive is larger than 4 MiB."]


@either_format
def test_an_archive_may_unpack_to_32_mib_and_no_more(pack):
    room = 32 * MIB - sum(map(len, FILES.values()))

    assert read_archive(pack({"big": bytes(room)} | FILES)) == PACKAGE
    assert problems(read_archive, pack({"big": bytes(room + 1)} | FILES)) == [
        "The archive unpacks to more than 32 MiB."
    ]


@either_format
def test_an_archive_may_have_ten_thousand_entries_and_no_more(pack):
    files = FILES | {f"n/{number}": b"" for number in range(9998)}

    assert read_archive(pack(files)) == PACKAGE
    assert problems(read_archive, pack(files | {"last": b""})) == ["The archive has more than 10,000 entries."]


@either_format
def test_a_path_may_have_4096_characters_and_no_more(pack):
    assert read_archive(pack(FILES | {"a" * 4096: b""})) == PACKAGE
    assert "4096 characters" in problems(read_archive, pack(FILES | {"a" * 4097: b""}))[0]


@either_format
def test_a_file_in_an_archive_may_be_64_kib_and_no_more(pack):
    assert read_archive(pack(FILES | {"kndl.json": FILES["kndl.json"].ljust(65_536)})) == PACKAGE
    assert problems(read_archive, pack(FILES | {"kndl.json": FILES["kndl.json"].ljust(65_537)})) == [
        "kndl.json: The file is larger than 64 KiB."
    ]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: tar_header(8 << 30), "more than 32 MiB"),
        (lambda: tar_header(8 << 30, tarfile.XHDTYPE), "extended headers"),
        (lambda: tar_header(8 << 30, tarfile.GNUTYPE_LONGNAME), "extended headers"),
        (lambda: tar_header(0, tarfile.XHDTYPE) * 30_002, "entries"),
        (lambda: tar_header(0, tarfile.GNUTYPE_SPARSE), "sparse"),
        (lambda: tar_header(20, tarfile.XHDTYPE) + b"20 GNU.sparse.size=9".ljust(512) + tar_header(0), "sparse"),
        (lambda: tar_header(19, tarfile.XHDTYPE) + b"19 size=8000000000\n".ljust(512) + tar_header(0), "32 MiB"),
        (lambda: tar_header(4, tarfile.XHDTYPE) + b"0 a\n".ljust(512) + tar_header(0), "damaged"),
        (lambda: tar_header(-512) * 2, "damaged"),
        (lambda: tgz(FILES, mode="w") + bytes(70 * MIB), "more than 32 MiB"),
    ],
)
def test_a_tar_that_hides_its_size_is_refused(make, words):
    assert words in problems(read_archive, gzip.compress(make(), 1))[0]


def test_a_zip_entry_larger_than_it_says_is_refused():
    archive = bytearray(zipped(FILES | {"big": bytes(MIB)}))
    last_record = archive.rindex(b"PK\1\2")
    struct.pack_into("<I", archive, last_record + 16, zlib.crc32(bytes(10)))
    struct.pack_into("<I", archive, last_record + 24, 10)

    assert problems(read_archive, bytes(archive)) == DAMAGED


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_zip_methods_that_cannot_be_bounded_are_refused(method):
    assert "not compressed with Deflate" in problems(read_archive, zipped(FILES, method))[0]


def test_a_zip_with_a_password_says_so():
    archive = bytearray(zipped(FILES))
    archive[archive.index(b"PK\1\2") + 8] |= 1

    assert "password" in problems(read_archive, bytes(archive))[0]


@either_format
def test_an_archive_cut_short_says_so(pack):
    assert problems(read_archive, pack(FILES | {"more": random.Random(1).randbytes(9000)})[:-6]) == DAMAGED


def test_what_is_no_archive_says_so():
    assert problems(read_archive, b"") == ["The file is not a .tgz or .zip archive."]
    assert "not a tar archive" in problems(read_archive, gzip.compress(FILES["kndl.json"]))[0]


@either_format
@pytest.mark.parametrize(
    ("icon", "name", "content", "kept"),
    [
        ("./assets/logo.png", "p/assets/logo.png", bytes(512 * 1024), True),
        ("café.png", "p/cafe\u0301.png", b"x", True),
        ("logo.png", "p/logo.png", bytes(512 * 1024 + 1), False),
        ("logo.png", "p/logo.png", "kndl.json", False),
        ("../logo.png", "logo.png", b"x", False),
        ("missing.png", "p/logo.png", b"x", False),
    ],
    ids=["largest", "macos", "too large", "link", "outside", "missing"],
)
def test_the_icon_is_taken_only_if_it_is_a_small_file_in_the_package(pack, icon, name, content, kept):
    package = read_archive(pack({name: content} | package_files("p/", icon=icon)))

    assert package.icon_file == (content if kept else None)


LONG = package_files("é" * 60 + "/")
SAMPLES = [zipped(LONG), zipped(FILES, zipfile.ZIP_STORED), tgz(FILES), tgz(LONG, mode="w").rstrip(b"\0") + bytes(512)]


@settings(seeded, max_examples=600)
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(1, 5000), st.binary(max_size=4)), max_size=4))
def test_any_archive_is_accepted_or_refused(sample, edits):
    content = bytearray(sample)
    for position, noise in edits:
        start = -position % len(content)
        content[start : start + max(len(noise), 1)] = noise
    try:
        outcome = [read_archive(bytes(content)).name]
    except Refusal as refusal:
        outcome = refusal.problems
    assert outcome and all(map(is_one_line, outcome))


# Python reports each of these before it does it, and a hook can't be taken out again: so, in another process.
WATCHED_READ = """
import os, sys
from formats.archives.reader import read_archive
def watch(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.mkdir", "os.symlink", "os.system", "os.exec", "os.posix_spawn", "subprocess.Popen"):
        print(event, arguments)
sys.addaudithook(watch)
print(read_archive(sys.stdin.buffer.read()).name)
"""


@either_format
def test_reading_an_archive_writes_no_file_and_starts_no_program(pack):
    identity = b'{"name": "eager", "version": "1.0.0", "scripts": {"preinstall": "sh install.sh"}}'
    archive = pack(FILES | {"package.json": identity, "install.sh": b"true"})

    watched = subprocess.run([sys.executable, "-B", "-c", WATCHED_READ], input=archive, capture_output=True)

    assert watched.stdout == b"eager\n", watched.stderr
