"""Drives a running Hub through its API, as people do."""

import subprocess
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.test import Client

from core.changes import change
from core.models import Job
from installations.upgrades.confirming import confirm
from installations.upgrades.previews import preview
from packages.drafts import draft_from_folder, read_draft
from tests.support.agent import Agent
from tests.support.loopback import eventually
from tests.support.node import web
from tests.support.packages import OAUTH, SERVER_ID, package, packed
from workspaces.models import Membership, User, Workspace
from workspaces.people.api_tokens import create_token

REPO = "acme/web"
SECRET = "lin_api_5d1c0b7e9a34f268"


class Person:
    """`get`, `post` and so on expect success and return the JSON; `refused` expects a refusal."""

    def __init__(self, url, user, scope="full"):
        self.url, self.user, self.name = url, user, user.username
        self.token = create_token(user, "tests", scope)[1]

    def request(self, method, path, body=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"} | options.pop("headers", {})
        url = path if path.startswith("http") else f"{self.url}/api/v1/{path}"
        return web().request(method, url, json=body, headers=headers, allow_redirects=False, timeout=60, **options)

    def _ok(self, method, path, body=None, **options):
        response = self.request(method, path, body, **options)
        assert response.status_code < 300, f"{method} {path}: {response.status_code} {response.text[:500]}"
        return response.json() if response.content else None

    def get(self, path):
        return self._ok("GET", path)

    def post(self, path, body=None, **options):
        return self._ok("POST", path, body, **options)

    def put(self, path, body):
        return self._ok("PUT", path, body)

    def patch(self, path, body):
        return self._ok("PATCH", path, body)

    def delete(self, path):
        return self._ok("DELETE", path)

    def all(self, path):
        return self.get(path)["results"]

    def refused(self, method, path, body=None, status=400, **options):
        """Its problems, one a line."""
        response = self.request(method, path, body, **options)
        assert response.status_code == status, f"{method} {path}: {response.status_code} {response.text[:500]}"
        return "\n".join(response.json()["problems"])

    def browser(self):
        """A requests session that is signed in to the pages and passes their CSRF check."""
        client, signed_in = web(), Client()
        signed_in.force_login(self.user)
        client.cookies.set(settings.SESSION_COOKIE_NAME, signed_in.session.session_key)
        client.cookies.set(settings.CSRF_COOKIE_NAME, "c" * 32)
        client.headers["X-CSRFToken"] = "c" * 32
        return client

    def settled(self, draft):
        return eventually(lambda: (now := self.get(f"drafts/{draft['id']}/"))["state"] != "reading" and now)

    def upload(self, files):
        return self.settled(self.post("drafts/", files={"archive": ("package.tgz", packed(files))}))

    def confirm(self, draft):
        assert draft["state"] == "ready", draft["problems"]
        return self.post(f"drafts/{draft['id']}/confirm/")

    def add(self, url, version="1.0.0", **fields):
        """Adds, or upgrades to, a package."""
        return self.confirm(self.upload(package(url, version, **fields)))

    def approve(self, origin, **fields):
        return self.post("endpoints/", {"origin": origin, "tier": "third-party", "release": ["server:*"]} | fields)

    def install(self, **fields):
        where = {} if "scope" in fields else {"repos": [REPO]}
        installation = self.post("installations/", {"server": SERVER_ID, "name": "Linear"} | where | fields)
        return installation | {"path": f"installations/{installation['id']}/"}

    def wait_until(self, installation, state="ready"):
        return eventually(lambda: (now := self.get(installation["path"]))["state"] == state and now)

    def start_session(self, **place):
        return Agent(self.url, self.post("sessions/", place or {"repo": REPO}))

    def log(self, repo=REPO):
        return [entry["text"] for entry in self.all(f"changelog/?repo={repo}")]

    def authorize(self, installation):
        """Signs in at the stand-in issuer. Returns the callback's URL, not yet visited."""
        authorize_url = self.post(installation["path"] + "connect/")["authorize_url"]
        return web().get(authorize_url, allow_redirects=False).headers["Location"]

    def connect(self, installation):
        self.get(self.authorize(installation))


class Hub(Person):
    """The operator of a Hub that has the Workspace acme and its Repo acme/web."""

    def __init__(self, node):
        super().__init__(node.url, User.objects.create(username="operator", is_operator=True))
        self.node = node
        # A test fails if the Hub logs an error that it did not expect.
        self.expects_errors = False
        Workspace.objects.create(name="acme").repos.create(name=REPO)

    def person(self, name, workspace="acme", maintainer=False, scope="full"):
        """Makes the Workspace too, if it is new."""
        user = User.objects.get_or_create(username=name)[0]
        if workspace:
            team = Workspace.objects.get_or_create(name=workspace)[0]
            Membership.objects.get_or_create(user=user, workspace=team, is_maintainer=maintainer)
        return Person(self.url, user, scope)

    def stock(self, url, version="1.0.0", **fields):
        """Like `add`, for tests about something else: it skips the requests, and the child process for the icon."""
        with change():
            draft = draft_from_folder(*package(url, version, **fields).values(), actor=self.user)
            read_draft(draft.pk)
            draft.refresh_from_db()
            confirm(draft, fingerprint=preview(draft, self.user).fingerprint, actor=self.user)
            Job.objects.filter(name__startswith="packages.", periodic=False).delete()

    def set_up(self, server, endpoint=None, **fields):
        """Adds, approves and installs a server that takes an API key. Returns the Installation once it is ready."""
        self.stock(server.url)
        self.endpoint = f"endpoints/{self.approve(server.origin, **endpoint or {})['id']}/"
        installation = self.install(**{"values": {"apiKey": SECRET}} | fields)
        self.wait_until(installation)
        return installation

    def set_up_oauth(self, server, auth=OAUTH, url=None, endpoint=None, **fields):
        """The same for a server that uses OAuth, up to the point of connecting."""
        self.stock(url or server.url, auth=auth)
        approved = self.approve(server.origin, **{"issuers": [server.issuer.url]} | (endpoint or {}))
        self.endpoint = f"endpoints/{approved['id']}/"
        return self.install(**fields)

    def has_written(self, text):
        """Whether it stands in clear in the database, the data folder or the log."""
        files = [file for file in Path(settings.HUB_DATA_DIR).iterdir() if file.is_file()]
        # Closing any handle on the database drops this process's SQLite locks, so another process reads it.
        found = subprocess.run(["grep", "-qsF", "--", text, *files])
        return found.returncode == 0 or text in self.node.log or _is_in_postgresql(text)


def _is_in_postgresql(text):
    if connection.vendor != "postgresql":
        return False
    with connection.cursor() as cursor:
        every_row = (f'SELECT each::text FROM "{table}" each' for table in connection.introspection.table_names())
        cursor.execute(" UNION ALL ".join(every_row))
        # Bytes are shown in hex.
        return any(text in row or text.encode().hex() in row for (row,) in cursor.fetchall())
