"""Small packages to add."""

import io
import json
import tarfile

SERVER_ID = "@acme/linear-mcp"
API_KEY = {"key": "apiKey", "title": "API key", "header": "Authorization", "template": "Bearer {value}"}
NO_AUTH = {"type": "none"}
OAUTH = {"type": "oauth"}


def header_secrets(*headers):
    return {"type": "headers", "headers": list(headers)}


def manifest(url, **fields):
    return {"displayName": "Linear", "mcp": {"url": url}, "auth": header_secrets(API_KEY)} | fields


def package(url, version="1.0.0", name=SERVER_ID, **fields):
    """Its files, by name."""
    return {
        "package.json": json.dumps({"name": name, "version": version}).encode(),
        "kndl.json": json.dumps(manifest(url, **fields)).encode(),
    }


def packed(files):
    """As `npm pack` lays them out."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return archive.getvalue()
