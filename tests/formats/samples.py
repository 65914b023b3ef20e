"""Small packages, and ways to pack them, for the tests of the readers."""

import io
import json
import tarfile
import warnings
import zipfile

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from formats.refusal import Refusal

IDENTITY = {"name": "@acme/linear-mcp", "version": "1.2.0"}
HEADER = {"key": "apiKey", "title": "API key", "header": "Authorization", "template": "Bearer {value}"}
MANIFEST = {
    "displayName": "Linear",
    "description": "Issues and projects.",
    "mcp": {"url": "https://mcp.linear.example/mcp"},
    "auth": {"type": "headers", "headers": [HEADER]},
}

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
any_text = st.text(st.characters(exclude_categories=()), max_size=12)


def json_values(words):
    text = st.sampled_from(words) | any_text
    return st.recursive(
        st.none() | st.booleans() | st.integers() | text,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=4),
        max_leaves=6,
    )


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    for step, child in children:
        yield (*path, step)
        yield from places(child, (*path, step))


def replaced(document, path, value):
    copy = holder = json.loads(json.dumps(document))
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    return copy


def encoded(document):
    return json.dumps(document, indent=2).encode()


def package_files(folder="", **manifest):
    return {f"{folder}package.json": encoded(IDENTITY), f"{folder}kndl.json": encoded(MANIFEST | manifest)}


def problems(function, *arguments):
    with pytest.raises(Refusal) as refused:
        function(*arguments)
    return refused.value.problems


def tgz(files, *, mode="w:gz", **options):
    """`files` is a dict or pairs. Content that is text is a symlink's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode, **options) as tar:
        for name, content in files.items() if isinstance(files, dict) else files:
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content in files.items() if isinstance(files, dict) else files:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o120777 if isinstance(content, str) else 0o100644) << 16
            archive.writestr(entry, content, method)
    return packed.getvalue()
